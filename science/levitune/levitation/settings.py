"""The settings that inference and design of a levitation cell depend on."""

from itertools import pairwise
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from levitune.base.plausible import plausible
from levitune.base.quantities import Ultrasound, require_half_width
from levitune.base.values import Value
from levitune.resonance.earlier import Earlier
from levitune.resonance.materials import Fluid, Tracer
from levitune.resonance.settings import (
    REFERENCE_BAND_HZ,
    Band,
    CellPrior,
    Parameter,
    ascending,
    default_half_width_hz,
)

FrameRate = Annotated[float, plausible(0.01, 1e7, "frames/s")]
Release = Annotated[float, plausible(0.005, 600, "s", {"milliseconds": 1e-3})]
Amplitude = Annotated[float, plausible(1e-3, 500, "Vpp", {"millivolts": 1e-3})]
Energy = Annotated[float, plausible(1e-4, 1e5, "J/m³")]


class Search(Value):
    band_hz: Band = REFERENCE_BAND_HZ
    frame_rate_hz: Annotated[tuple[FrameRate, FrameRate], AfterValidator(ascending)] = (
        10.0,
        1000.0,
    )
    frames: int = Field(default=100, ge=10, le=10_000)
    release_s: Release | None = None
    """Fixes the release. Without it the designer chooses."""
    hold_frequency_hz: Ultrasound | None = None
    aim: tuple[Parameter, ...] = Field(
        default=("peak_rate_per_s", "resonance_hz", "half_width_hz"), min_length=1
    )
    """The parameters that the designer tries to pin down."""
    per_second: bool = False
    """Weigh information against rig time, rather than by the experiment."""
    amplitude_vpp: Annotated[tuple[Amplitude, Amplitude], AfterValidator(ascending)] | None = None
    """Lets the designer choose each probe's amplitude."""
    wanted_energy_j_m3: Energy | None = None
    """The result then gives the amplitude for it."""

    @model_validator(mode="after")
    def _hold_inside_band(self) -> Self:
        low, high = self.band_hz
        if self.hold_frequency_hz is not None and not low <= self.hold_frequency_hz <= high:
            raise ValueError(
                f"hold_frequency_hz ({self.hold_frequency_hz:g}) is outside band_hz "
                f"({low:g} to {high:g}), and the generator never leaves the band"
            )
        return self


class Response(Value):
    """Size against depth, as ``levitune calibrate`` measures it from a long fall.

    Depth is given as the time that a typical tracer takes to fall there from the node. The last
    point is the end of the usable range.
    """

    fall_s: tuple[float, ...] = Field(min_length=2, max_length=1000)
    size_px: tuple[float, ...]
    relative_sd: float = Field(default=0.02, ge=0, le=1)
    """The uncertainty of the curve's shape, as a share of the change in size."""
    diameter_px: PositiveFloat | None = None
    """The tracking diameter that it was measured with."""

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if len(self.fall_s) != len(self.size_px):
            raise ValueError("fall_s and size_px must have the same length")
        if self.fall_s[0] < 0 or any(a >= b for a, b in pairwise(self.fall_s)):
            raise ValueError("fall_s must increase from zero or more")
        if self.size_px[0] == self.size_px[-1]:
            raise ValueError("size_px must change with depth")
        return self


class CellSettings(Value):
    """Each field is a top-level key or section of the settings file."""

    method: Literal["fall-and-probe", "published"] = "fall-and-probe"
    search: Search = Search()
    prior: CellPrior = CellPrior()
    tracer: Tracer = Tracer()
    fluid: Fluid = Fluid()
    response: Response | None = None
    earlier: Earlier | None = None

    @property
    def reference_vpp(self) -> float | None:
        """The amplitude of the holds and of the results, if the settings imply one."""
        return self.search.amplitude_vpp[1] if self.search.amplitude_vpp else None

    @model_validator(mode="after")
    def _published_method_is_plain(self) -> Self:
        if self.method == "published" and (self.earlier or self.search.amplitude_vpp):
            raise ValueError("the published method takes neither --from nor search.amplitude_vpp")
        return self

    @model_validator(mode="after")
    def _tracers_sink(self) -> Self:
        neutral = abs(self.tracer.density_kg_m3 - self.fluid.density_kg_m3) < 0.1
        if neutral and not self.tracer.sinking_speed_um_s:
            raise ValueError("the tracers are as dense as the fluid, so they would never sink")
        return self

    @model_validator(mode="after")
    def _fit_the_band(self) -> Self:
        centre_hz = fmean(self.search.band_hz)
        try:
            require_half_width(self.prior.half_width_hz.median, centre_hz)
        except ValueError as error:
            raise ValueError(f"the median of prior.half_width_hz: {error}") from None
        depth_um = self.fluid.depth_um or 0.5e6 * self.fluid.sound_speed_m_s / centre_hz
        if self.tracer.diameter_um > depth_um / 2:
            raise ValueError(
                f"tracers of {self.tracer.diameter_um:g} µm have no room to fall in a cell that is "
                f"{depth_um:.3g} µm deep; check tracer.diameter_um, search.band_hz and "
                "fluid.depth_um"
            )
        return self

    @model_validator(mode="before")
    @classmethod
    def _scale_default_half_width(cls, data: Any) -> Any:
        try:
            centre_hz = fmean(dict(data["search"])["band_hz"])
            prior = {"half_width_hz": default_half_width_hz(centre_hz), **data.get("prior", {})}
        except (KeyError, TypeError, ValueError):
            return data  # there is no band, or validation will name the fault
        return {**data, "prior": prior}
