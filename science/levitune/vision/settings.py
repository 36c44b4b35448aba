"""The ``[tracking]`` section of the settings, and the limits on footage."""

from typing import Literal, Self

from pydantic import Field

from levitune.base.values import Value

MIN_DIAMETER_PX = 3
MAX_DIAMETER_PX = 500
MAX_FRAME_PIXELS = 8192 * 8192
MAX_FRAMES = 1_000_000
MAX_SIGHTINGS = 20_000_000


class Tracking(Value):
    """How tracers are found and measured."""

    diameter_px: float | None = Field(default=None, ge=MIN_DIAMETER_PX, le=MAX_DIAMETER_PX)
    """Of a tracer's image. Without it, the first frame that shows tracers gives an estimate."""
    pixel_um: float | None = Field(default=None, gt=0)
    """For scale bars. No result depends on it."""
    size: Literal["profile", "trackpy"] = "profile"
    """The measure of size: from the whole radial profile, or trackpy's radius of gyration."""
    isolation_diameters: float = Field(default=1.5, ge=1, le=10)
    """A tracer with a neighbour nearer than this, centre to centre, is not measured."""

    def for_method(self, method: str) -> Self:
        """The published method is defined on trackpy's size."""
        return self.model_copy(update={"size": "trackpy"}) if method == "published" else self
