"""The ``[simulation]`` settings: the truth, which the simulated rig alone reads."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from levitune.base.values import Value
from levitune.bayes.priors import Prior, Uniform

Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=64, le=4096)]
BadKind = Literal["stuck", "slow", "doublet", "mislinked"]


class Peak(Value):
    peak_rate_per_s: PositiveFloat
    resonance_hz: float = Field(ge=1e3)
    half_width_hz: PositiveFloat


class Optics(Value):
    """The microscope and the camera's sensor."""

    pixel_um: float = Field(default=2.14, ge=0.1, le=20)
    appearance: Literal["dark", "bright", "ringed"] = "dark"
    """An opaque bead, a glowing one on a dim ground, or a clear one that acts as a lens."""
    numerical_aperture: float = Field(default=0.3, ge=0.05, le=0.6)
    coherence: float = Field(default=0.9, ge=0, le=1)
    """The condenser's aperture over the objective's. Zero is a plane wave."""
    wavelength_um: float = Field(default=0.55, ge=0.3, le=1.1)
    background: float = Field(default=0.6, gt=0, le=2)
    """The mean brightness, as a share of the sensor's range."""
    stray_light: float = Field(default=0.35, ge=0, lt=1)
    """The share of the light that carries no image, having been scattered by glass and walls."""
    full_scale_electrons: PositiveFloat = 1000.0
    """Few, because short exposures need a high gain."""
    read_noise_electrons: NonNegativeFloat = 3.0
    bits: Literal[8, 10, 12, 16] = 8
    uneven_light: float = Field(default=0.15, ge=0, le=0.9)
    """The share of the light that is lost from the brightest point to the dimmest."""
    exposure_s: PositiveFloat = 5e-4


class Simulation(Peak):
    """The defaults are the reference rig."""

    # The cell
    peak_rate_per_s: PositiveFloat = 30.0
    """The geometric mean over the field of view."""
    resonance_hz: float = Field(default=3.72e6, ge=1e3)
    half_width_hz: PositiveFloat = 20e3
    spread: float = Field(default=0.25, ge=0, le=5)
    """The total standard deviation of ln rate between tracers."""
    lasting_share: Share = 0.5
    """The share of that variance that stays with a tracer: its size and its place in the field."""
    second_peak: Peak | None = None
    drift_hz_per_experiment: float = 0.0
    hold_on_resonance: bool = False
    """A second source lifts the tracers during each hold, whatever the generator drives."""
    onset_delay_s: float = Field(default=0.012, ge=0, le=1)
    onset_jitter_s: float = Field(default=0.004, ge=0, le=1)

    # The tracers and the fluid
    tracers: int = Field(default=20, ge=0, le=2000)
    """How many are isolated at the start."""
    diameter_um: float = Field(default=15.0, ge=1, le=60)
    diameter_spread: float = Field(default=0.03, ge=0, le=0.15)
    sinking_speed_um_s: float = Field(default=6.1, gt=0, le=500)
    sideways_speed_um_s: NonNegativeFloat = 0.3
    start_depth_um: NonNegativeFloat = 0.0
    """Below the node, where the operator left them after focusing. The floor is the limit."""
    sound_speed_m_s: PositiveFloat = 1482.0
    viscosity_pa_s: PositiveFloat = 1e-3
    temperature_k: NonNegativeFloat = 293.15
    clumping: bool = True
    clumping_half_life_s: PositiveFloat = 400.0
    """The rig time in which half of the isolated tracers are lost."""
    bad_share: Share = 0.0
    bad_kinds: tuple[BadKind, ...] = Field(
        default=("stuck", "slow", "doublet", "mislinked"), min_length=1
    )
    debris: bool = True
    """Frames show a few clumps and specks of dirt from the start."""

    # The recording
    frame_px: tuple[Side, Side] = (512, 512)
    """Width and height."""
    focus_um: float = Field(default=15.0, ge=-200, le=200)
    """The height of the focal plane above the node."""
    optics: Optics = Optics()

    # Studies alone: sizes drawn without frames, and recordings that lack something
    noise_px: NonNegativeFloat = 0.1
    gain_px_per_um: float = 1 / 18
    film_fall: bool = True
    report_release: bool = True

    def reported(self, setting: Mapping[str, float]) -> dict[str, float]:
        """What the analysis is told of an experiment's setting."""
        return {key: setting[key] for key in setting if key != "release_s" or self.report_release}

    def truth(self, experiments: int = 1) -> dict[str, float]:
        """The strongest peak, as it was during the last of so many experiments."""
        peaks = [self, self.second_peak or self]
        peak = max(peaks, key=lambda peak: peak.peak_rate_per_s)
        drift_hz = self.drift_hz_per_experiment * max(experiments - 1, 0)
        return {
            "peak_rate_per_s": peak.peak_rate_per_s,
            "resonance_hz": peak.resonance_hz + drift_hz,
            "half_width_hz": peak.half_width_hz,
            "spread": self.spread,
        }


def draw_cell(
    rng: np.random.Generator,
    band_hz: tuple[float, float],
    priors: Mapping[str, Prior],
    base: Simulation | None = None,
) -> Simulation:
    """`base` with its resonance anywhere in the band and its other parameters from `priors`."""
    everywhere = {"resonance_hz": Uniform(low=band_hz[0], high=band_hz[1]), **priors}
    base = base or Simulation()
    drawn = {
        name: float(everywhere[name].from_normal(rng.standard_normal(1))[0])
        for name in base.truth()
    }
    return base.model_copy(update=drawn)
