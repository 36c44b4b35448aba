"""The probes that the limits allow, and which of them would save the most field."""

import math
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import Self

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Floats
from levitune.levitation.geometry import Geometry
from levitune.levitation.planning.precision import precisions
from levitune.levitation.posterior import Rig
from levitune.levitation.settings import CellSettings
from levitune.resonance.design.scores import LOG_RATES
from levitune.resonance.follower.curve import Origin, tail_sd

_RELEASES = (0.45, 0.7, 1.0)  # of the longest
_TIME_CONSTANTS = (3.0, 6.0)  # filmed, of the rise on a flank
_FEWEST_FRAMES, _SHORTEST_RELEASE_S = 10, 0.3
_USABLE_SHARE = 0.8
_Z95 = 1.645
_MEAN_ERROR = math.sqrt(2 / math.pi)  # of a normal variable, in standard deviations


@dataclass(frozen=True)
class Filming:
    """The way of making a probe that measures a flank best for the time that it takes."""

    release_s: float
    frame_rate_hz: float
    frames: int
    variance: Floats
    """Of the measured mean ln λ, on `LOG_RATES`."""
    made_for: Floats
    """The logarithms of the top rate, the sinking speed and the number of tracers."""

    @classmethod
    def undecided(cls) -> Self:
        return cls(0.0, 1.0, 0, np.empty(0), np.full(3, np.inf))

    @classmethod
    def best(
        cls,
        settings: CellSettings,
        rig: Rig,
        max_drop_um: float,
        fresh_spread: float,
        made_for: Floats,
    ) -> Self:
        geometry, search = Geometry.of(settings), settings.search
        kappa, flank = geometry.kappa_per_hz * fmean(search.band_hz), made_for[0] - math.log(2)
        whole_s, options = longest_probe_s(settings, max_drop_um), []
        for share, count in product(_RELEASES, _TIME_CONSTANTS):
            filming_s = min(count / math.exp(flank), whole_s / 3)
            rate_hz = float(np.clip(search.frames / filming_s, *search.frame_rate_hz))
            frames = min(max(int(filming_s * rate_hz), _FEWEST_FRAMES), search.frames)
            release_s = max(share * (whole_s - frames / rate_hz), _SHORTEST_RELEASE_S)
            variance = precisions(rig, geometry, kappa, frames, rate_hz, release_s)[0]
            variance += fresh_spread**2 / rig.tracers
            options.append(cls(release_s, rate_hz, frames, variance, made_for))
        return min(options, key=lambda each: each.duration_s * float(each.noise(np.array(flank))))

    @property
    def duration_s(self) -> float:
        return self.release_s + self.frames / self.frame_rate_hz

    def noise(self, log_rate: Floats) -> Floats:
        return np.exp(np.interp(log_rate, LOG_RATES, np.log(self.variance)))


def longest_probe_s(settings: CellSettings, max_drop_um: float) -> float:
    """Even if the tracers sink faster than expected, and the probe's field does not stop them."""
    geometry = Geometry.of(settings)
    drop_s = max_drop_um * geometry.s_per_um * math.exp(-_Z95 * geometry.speed_log_sd)
    return min(drop_s, _USABLE_SHARE * geometry.usable_depth_s)


def require_room(settings: CellSettings, max_drop_um: float) -> None:
    needed_s = _SHORTEST_RELEASE_S + _FEWEST_FRAMES / settings.search.frame_rate_hz[1]
    if (allowed_s := longest_probe_s(settings, max_drop_um)) < needed_s:
        raise InputError(
            f"hold.max_drop_um ({max_drop_um:g}) leaves {allowed_s:.2g} s for a probe, and the "
            f"shortest takes {needed_s:.2g} s; raise it, or use a faster camera or slower tracers"
        )


def savings(
    origin: Origin,
    states: Floats,
    error: Floats,
    frequencies_hz: Floats,
    amplitude_vpp: float,
    filming: Filming,
    for_energy: bool,
) -> Floats:
    """The share of the field that a probe at each frequency is expected to win back.

    `error` is each draw's coming detuning x, as x / √(1 + x²), whose square is the field lost. The
    saving is what a straight line through the probe's outcome would explain of it.
    """
    log_rate = origin.log_rate(states, frequencies_hz[:, None], amplitude_vpp)
    apart = log_rate - log_rate.mean(axis=1, keepdims=True)
    doubt = tail_sd(origin.detuning(states, frequencies_hz[:, None])) ** 2
    spread = (apart**2 + doubt).mean(axis=1)
    total = spread + 1 / (1 / filming.noise(log_rate)).mean(axis=1)
    saved: Floats = (apart @ error / len(states)) ** 2 / total
    if for_energy:  # an error in the top is then one in the field, whichever way it lies
        top = origin.log_top(states, amplitude_vpp)
        left = np.maximum(top.var() - (apart @ top / len(states)) ** 2 / total, 0)
        saved += _MEAN_ERROR * (top.std() - np.sqrt(left))
    return saved
