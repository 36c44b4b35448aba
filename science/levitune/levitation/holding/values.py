"""What a hold is asked for, and what it says. These load no numerical code."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from levitune.base.plausible import plausible
from levitune.base.values import Value
from levitune.bayes.contract import Estimate, Setting

POOLED_PROBES = 8
"""So many of the latest probes are reduced together."""
Sight = Literal["searching", "following", "unsure", "blind"]


class HoldSettings(Value):
    """The ``[hold]`` settings."""

    probe_share: float = Field(default=0.02, ge=0, le=0.5)
    """Of the time."""
    max_drop_um: Annotated[float, plausible(1, 1000, "µm", {"metres": 1e6})] = 30.0
    """How far a typical tracer may sink in a probe."""
    min_tracers: int = Field(default=3, ge=1)
    """A probe that measures fewer does not count."""
    thermometer: str | None = Field(default=None, pattern=r"^[\w.]+:[\w.]+$")
    """``module:function``, which returns °C or kelvins."""
    frames_mb: float = Field(default=1000.0, ge=0)
    """For the frames and tracks of the latest probes."""
    record_s: float = Field(default=10.0, ge=1, le=600)
    """The longest time between two rows of the record."""


class Target(Value):
    """One of the two."""

    energy_j_m3: PositiveFloat | None = None
    amplitude_vpp: PositiveFloat | None = None

    @model_validator(mode="after")
    def _just_one(self) -> Self:
        if (self.energy_j_m3 is None) == (self.amplitude_vpp is None):
            raise ValueError("give either an energy density or an amplitude")
        return self


class Goal(Value):
    """What a hold has been asked to do."""

    target: Target
    duration_s: float | None = Field(default=None, gt=0, le=1e8)
    frequency_hz: PositiveFloat | None = None
    """Drive this, with no calibration and no probes."""
    earlier_vpp: PositiveFloat | None = None
    earlier_at: float | None = None
    """The amplitude and the date of an earlier calibration that it starts from."""
    no_probes_until_s: float = 0.0


class Change(Value):
    """To a hold that is under way."""

    target: Target | None = None
    no_probes_s: float | None = Field(default=None, ge=0, le=1e8)


class Moment(Value):
    """All that the next step depends on, beside the state."""

    time_s: float
    target: Target
    max_amplitude_vpp: PositiveFloat
    driven_vpp: float
    """Since the step before. Zero is off."""
    may_probe: bool = True
    temperature_k: float | None = None
    """With any zero."""


class Expected(Value):
    """What a drive gives."""

    resonance_hz: Estimate
    energy_j_m3: Estimate
    energy_relative_sd: float
    """Without the materials' uncertainty, which is the same all through a hold."""


class Measured(Value):
    """What a probe showed."""

    tracers: int
    rate_per_s: float
    log_sd: float
    limit: int
    """1 if the rate is only a lower limit, and −1 if an upper one."""


class Steering(Value):
    frequency_hz: float
    amplitude_vpp: float
    needed_vpp: float
    """For the target, whatever the limits."""
    sight: Sight
    expected: Expected
    probe: Setting | None = None
    """One that is due now."""
