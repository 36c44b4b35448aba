"""All that a hold remembers. Its size does not grow with the hours."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.errors import InputError
from levitune.base.flatten import flatten, unflatten
from levitune.base.values import Arrays, Floats
from levitune.levitation.geometry import Geometry
from levitune.levitation.holding.probes import Filming
from levitune.levitation.holding.values import HoldSettings
from levitune.levitation.pooling import pool
from levitune.levitation.posterior import Detail, Rig
from levitune.levitation.settings import CellSettings
from levitune.resonance.follower.curve import Origin
from levitune.resonance.follower.mixture import Mixture
from levitune.resonance.follower.motion import warming_up
from levitune.resonance.follower.start import aged, first_belief

_USUAL_LASTING_SHARE = 0.5
_CALIBRATING_POWER = 0.4  # the output is off in each fall, and off resonance in each probe
_FIRST_ALLOWANCE_S = 1800.0  # the probes of this much time may be made at once


@dataclass(frozen=True)
class Calibration:
    """What stays as it was calibrated."""

    origin: Origin
    log_energy_per_rate: float
    energy_log_sd: float
    """From the materials."""
    fresh_spread: float
    lasting_spread: float

    @classmethod
    def of(cls, samples: Arrays, amplitude_vpp: float) -> Self:
        ratio = np.log(samples["energy_density_j_m3"] / samples["peak_rate_per_s"])
        share = float(np.mean(samples.get("lasting_share", _USUAL_LASTING_SHARE)))
        spread = float(np.median(samples["spread"]))
        return cls(
            Origin(float(np.median(samples["resonance_hz"])), amplitude_vpp),
            float(np.median(ratio)),
            float(ratio.std()),
            spread * math.sqrt(1 - share),
            spread * math.sqrt(share),
        )


@dataclass(frozen=True)
class Allowance:
    """The time that probes may take. Over the whole duration it comes to the user's share."""

    left_s: float
    most_s: float
    gain: float
    """In each second."""

    @classmethod
    def of(cls, share: float, duration_s: float | None) -> Self:
        duration_s = duration_s or math.inf
        advance_s = min(_FIRST_ALLOWANCE_S, duration_s / 2)
        return cls(share * advance_s, share * advance_s, share * (1 - advance_s / duration_s))

    def after(self, held_s: float = 0.0, spent_s: float = 0.0) -> Self:
        left_s = min(self.left_s + self.gain * held_s, self.most_s) - spent_s
        return type(self)(left_s, self.most_s, self.gain)


@dataclass(frozen=True)
class HoldState:
    calibration: Calibration
    rig: Rig
    mixture: Mixture
    filming: Filming
    allowance: Allowance
    time_s: float
    measured_s: float
    """When a probe last counted."""
    probed_s: float
    """When one was last tried."""
    weighed_s: float
    """When one was last considered."""
    frequency_hz: float
    amplitude_vpp: float
    """Both as last chosen."""
    power: float
    """As last driven, over that at the calibration's amplitude."""
    temperature_k: Floats
    """The latest reading, unless there has been a step without one since."""
    flank: int = 0
    """The side of the resonance that was last probed."""
    failures: int = 0
    """Probes in a row that did not count."""
    searching: int = 1
    """The number of the next probe in a search for the resonance; zero once it has been found."""

    @classmethod
    def start(
        cls,
        settings: CellSettings,
        limits: HoldSettings,
        samples: Arrays,
        detail: Arrays,
        amplitude_vpp: float,
        duration_s: float | None,
        time_s: float,
        age_s: float | None,
    ) -> Self:
        """From a posterior at this amplitude. It has an age unless it has just been measured."""
        if "energy_density_j_m3" not in samples:
            raise InputError("the calibration found no resonance, so there is none to hold")
        try:
            found = Detail.read(detail)
            belief, rig = found.belief, found.rig
        except KeyError:  # the published method's, or an earlier version's
            geometry = Geometry.of(settings)
            belief, rig = None, Rig.of([], pool([], settings, geometry), geometry)
        calibration = Calibration.of(samples, amplitude_vpp)
        mixture = first_belief(calibration.origin, samples, belief, settings.tracer, settings.fluid)
        mixture = warming_up(mixture, thermometer=limits.thermometer is not None)
        if age_s is not None:
            mixture = aged(mixture, calibration.origin, age_s, settings.search.band_hz)
        return cls(
            calibration=calibration,
            rig=rig,
            mixture=mixture,
            filming=Filming.undecided(),
            allowance=Allowance.of(limits.probe_share, duration_s),
            time_s=time_s,
            measured_s=time_s,
            probed_s=time_s,
            weighed_s=time_s,
            frequency_hz=calibration.origin.frequency_hz,
            amplitude_vpp=amplitude_vpp,
            power=_CALIBRATING_POWER * (age_s is None),
            temperature_k=np.empty(0),
        )

    def arrays(self) -> Arrays:
        return flatten(self, "hold")

    @classmethod
    def read(cls, arrays: Arrays) -> Self:
        return unflatten(cls, arrays, "hold")
