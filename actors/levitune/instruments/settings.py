"""The ``[generator]`` and ``[camera]`` sections of the settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from levitune.base.values import Value


def _load(value: Any) -> Any:
    spelling = str(value).lower().replace(" ", "").replace("-", "").replace("_", "")
    if spelling in ("50", "50.0", "50ohm", "50ohms"):
        return "50"
    return "high-z" if spelling in ("highz", "hiz", "inf") else value


Load = Annotated[Literal["50", "high-z"], BeforeValidator(_load)]


class GeneratorSettings(Value):
    driver: str = "scpi"
    """Or a class of your own, as ``module:Class``."""
    resource: str | None = None
    amplitude_vpp: PositiveFloat
    max_amplitude_vpp: PositiveFloat
    load: Load
    """What the generator takes its load to be. Both amplitudes are stated in these terms."""
    channel: int = Field(default=1, ge=1, le=4)
    max_on_s: PositiveFloat = Field(default=60.0, le=3600)
    """The longest that the output stays on without a break."""
    timeout_s: PositiveFloat = Field(default=1.0, le=30)
    options: dict[str, JsonValue] = {}
    """For a class of your own."""

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if self.amplitude_vpp > self.max_amplitude_vpp:
            raise ValueError(
                f"amplitude_vpp ({self.amplitude_vpp:g}) is above "
                f"max_amplitude_vpp ({self.max_amplitude_vpp:g})"
            )
        return self


class CameraSettings(Value):
    driver: str
    """``micromanager``, ``pylon``, ``replay``, or a class of your own as ``module:Class``."""
    path: str | None = None
    """The footage to replay, or Micro-Manager's configuration file."""
    exposure_ms: PositiveFloat | None = None
    """Without it the camera keeps the exposure that it has."""
    region_px: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """Left, top, width and height."""
    options: dict[str, JsonValue] = {}
    """For a class of your own."""
