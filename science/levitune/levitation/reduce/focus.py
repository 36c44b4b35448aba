"""The covariance of the focus's motion, which all tracers share: it shakes, and it wanders."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats
from levitune.levitation.reduce.bins import Bins

SHAKES_HZ = np.geomspace(8, 180, 40)
SHAKES_UM = np.geomspace(0.03, 8, 12)
WANDERS_UM = np.geomspace(0.04, 10, 13)
"""In one second."""
_SHAKE_QUALITY = 12.0
_LOG_SD = 1.5


@dataclass(frozen=True)
class Focus:
    """The defaults are the medians of the priors."""

    shake_um: float = 0.3
    shake_hz: float = 30.0
    wander_um: float = 0.3

    def covariance_um2(self, bins: Bins) -> Floats:
        return self.shake_um**2 * shake(bins, self.shake_hz) + self.wander_um**2 * wander(bins)


def log_prior(size_um: Floats) -> Floats:
    """Of the shake or the wander, on its grid."""
    return np.asarray(-0.5 * (np.log(size_um / Focus.wander_um) / _LOG_SD) ** 2)


def wander(bins: Bins) -> Floats:
    """A random walk of unit variance in a second."""
    return np.asarray(np.minimum.outer(bins.time_s, bins.time_s) - bins.time_s[0])


def shake(bins: Bins, frequency_hz: float) -> Floats:
    """A damped oscillator of unit variance that is kicked at random, averaged over each bin."""
    exponent = 2 * math.pi * frequency_hz * complex(-0.5 / _SHAKE_QUALITY, 1)
    return _averaged(bins.time_s, bins.frames, bins.step_s, exponent)


@compiled
def _averaged(time_s: Floats, frames: Floats, step_s: Floats, exponent: complex) -> Floats:
    """Re exp(exponent × |lag|) factorises between bins, so each needs only its own mean."""
    count = len(time_s)
    covariance, carried = np.empty((count, count)), np.zeros(count, np.complex128)
    end_s = time_s[0]
    for b in range(count):
        ratio, term, mean, own = cmath.exp(exponent * step_s[b]), 1 + 0j, 0j, -1.0
        for k in range(int(frames[b])):
            mean += term / frames[b]
            own += 2 * (1 - k / frames[b]) * term.real
            term *= ratio
        covariance[b, b] = own / frames[b]
        half_s = (frames[b] - 1) * step_s[b] / 2
        gap = cmath.exp(exponent * max(time_s[b] - half_s - end_s, 0.0))
        across, end_s = gap * cmath.exp(exponent * 2 * half_s), time_s[b] + half_s
        for a in range(b):
            covariance[a, b] = covariance[b, a] = (carried[a] * gap * mean).real
            # Letting it reach zero spares the processor from subnormal numbers.
            carried[a] = carried[a] * across if abs(carried[a].real) > 1e-30 else 0j
        carried[b] = mean
    return covariance
