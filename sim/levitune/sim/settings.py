"""The ``[simulation]`` settings: the truth, which the simulated rig alone reads."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from levitune.base.values import Value
from levitune.bayes.priors import Prior, Uniform
from levitune.sim.stack import Stack

Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=64, le=4096)]
BadKind = Literal["stuck", "slow", "doublet", "mislinked"]

PEAK_KEYS = ("peak_rate_per_s", "resonance_hz", "half_width_hz", "spread")
TEXTBOOK: dict[str, Any] = {
    "stack": None,
    "floor_share": 0.0,
    "drive_exponent": 0.0,
    "focus_shake_um": 0.0,
    "focus_wander_um": 0.0,
    "sinking_error": 0.0,
    "streaming_um": 0.0,
    "wall_drag": False,
}
"""Every departure from one Lorentzian with a fixed node, switched off."""
_WARMING_ONLY_SHIFTS = dict.fromkeys(("energy", "half_width", "viscosity", "force", "node_um"), 0.0)


class Peak(Value):
    peak_rate_per_s: PositiveFloat
    resonance_hz: float = Field(ge=1e3)
    half_width_hz: PositiveFloat


class PerKelvin(Value):
    """What a kelvin changes, in the logarithm. The defaults are typical of the stacks, in water."""

    resonance: float = Field(default=0.0014, ge=1e-4, le=0.1)
    energy: float = Field(default=-0.005, ge=-0.1, le=0.1)
    half_width: float = Field(default=0.004, ge=-0.1, le=0.1)
    viscosity: float = Field(default=-0.021, ge=-0.1, le=0.1)
    force: float = Field(default=-0.005, ge=-0.1, le=0.1)
    """At a given energy: the tracers' contrast, and the wavenumber."""
    node_um: float = Field(default=0.05, ge=-1, le=1)
    """Downwards, and not in the logarithm."""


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

    # Amplitude and time
    reference_vpp: PositiveFloat = 5.0
    """The amplitude at which `peak_rate_per_s` and `heating_hz` hold."""
    voltage_exponent: float = Field(default=2.0, ge=0.5, le=4)
    warm_up_hz: float = Field(default=0.0, ge=-1e6, le=1e6)
    """How far the resonance moves in the end, whatever the drive does."""
    warm_up_s: PositiveFloat = 1200.0
    heating_hz: float = Field(default=0.0, ge=-1e6, le=1e6)
    """How much further it moves if it is driven for long, on resonance at `reference_vpp`."""
    heating_s: PositiveFloat = 120.0
    wander_hz: float = Field(default=0.0, ge=0, le=1e6)
    """The standard deviation of a random walk after an hour. It is no change of temperature."""
    per_kelvin: PerKelvin = PerKelvin()

    # Departures from the textbook
    cell: Literal["layered", "textbook"] = "layered"
    """A textbook cell has only those departures that the settings name."""
    stack: Stack | None = Stack()
    floor_share: float = Field(default=0.01, ge=0, le=0.3)
    """Of the peak: what other modes add at every frequency."""
    drive_exponent: float = Field(default=-2.0, ge=-20, le=20)
    """The amplifier and the piezo's impedance tilt the rate by this power of the frequency."""
    focus_shake_um: float = Field(default=0.7, ge=0, le=20)
    """Root mean square."""
    focus_shake_hz: float = Field(default=35.0, ge=1, le=1000)
    focus_wander_um: float = Field(default=0.5, ge=0, le=20)
    """In one second."""
    sinking_error: float = Field(default=0.15, ge=-0.9, le=3)
    """The share by which tracers sink faster than `sinking_speed_um_s` says."""
    streaming_um: float = Field(default=1.0, ge=0, le=20)
    """The most that streaming shifts where a tracer settles."""
    wall_drag: bool = True

    # The tracers and the fluid
    tracers: int = Field(default=20, ge=0, le=2000)
    """How many are isolated at the start."""
    diameter_um: float = Field(default=15.0, ge=1, le=60)
    diameter_spread: float = Field(default=0.03, ge=0, le=0.15)
    sinking_speed_um_s: float = Field(default=6.1, gt=0, le=500)
    """Far from any wall."""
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
    pause_s: float = Field(default=0.0, ge=0, le=1e6)
    """Before each experiment but the first, with its hold already on."""

    @model_validator(mode="before")
    @classmethod
    def _textbook_defaults(cls, data: Any) -> Any:
        textbook = isinstance(data, dict) and data.get("cell") == "textbook"
        return TEXTBOOK | {"per_kelvin": _WARMING_ONLY_SHIFTS} | data if textbook else data

    def reported(self, setting: Mapping[str, float]) -> dict[str, float]:
        """What the analysis is told of an experiment's setting."""
        return {key: setting[key] for key in setting if key != "release_s" or self.report_release}


def draw_cell(
    rng: np.random.Generator,
    band_hz: tuple[float, float],
    priors: Mapping[str, Prior],
    base: Simulation | None = None,
) -> Simulation:
    """`base` with its resonance anywhere in the band and the rest of its peak from `priors`."""
    everywhere = {"resonance_hz": Uniform(low=band_hz[0], high=band_hz[1]), **priors}
    drawn = {
        name: float(everywhere[name].from_normal(rng.standard_normal(1))[0]) for name in PEAK_KEYS
    }
    return (base or Simulation()).model_copy(update=drawn)
