"""Learning from one measured rate.

The rate is far from linear in the shift and nearly linear in all else. So each component is cut
into slices of known shift, each slice takes a Kalman step, and the slices are merged again.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr

from levitune.base.values import Floats
from levitune.resonance.follower.curve import Origin, tail_sd
from levitune.resonance.follower.mixture import SHIFT, Mixture
from levitune.resonance.measurements import MEASURED

_REACH = 5.0  # standard deviations
_FEWEST_SLICES, _MOST_SLICES = 17, 401
_FINEST_SD = 0.03  # of ln λ, which on a flank is also one of the shift in half widths
_WILD_CHANCE, _WILD_DENSITY = 0.02, 0.2  # a probe that says nothing of the cell; per unit of ln λ


@dataclass(frozen=True)
class Reading:
    """What one probe says of the tracers' mean ln λ."""

    frequency_hz: float
    amplitude_vpp: float
    kind: int
    """`MEASURED`, or which way the value is a limit."""
    log_rate: float
    variance: float


def update(mixture: Mixture, origin: Origin, reading: Reading) -> tuple[Mixture, float]:
    """The posterior, and the chance that the reading is a wild one."""
    half_width = origin.half_width(mixture)
    slices = _sliced(mixture, half_width * max(math.sqrt(reading.variance), _FINEST_SD))
    drive = reading.frequency_hz, reading.amplitude_vpp
    slopes = origin.slopes(slices.mean, *drive)
    along = np.einsum("nab,nb->na", slices.covariance, slopes)
    variance = (along * slopes).sum(axis=1) + reading.variance
    variance += tail_sd(origin.detuning(slices.mean, reading.frequency_hz)) ** 2
    excess = origin.log_rate(slices.mean, *drive) - reading.log_rate
    likelihood, pull, gain = _likelihood(excess, variance, reading.kind)
    informed = Mixture(
        slices.weight * likelihood * (1 - _WILD_CHANCE),
        slices.regime,
        slices.mean + along * pull[:, None],
        slices.covariance - along[:, :, None] * (along * gain[:, None])[:, None],
    )
    wild = _WILD_CHANCE * (_WILD_DENSITY if reading.kind == MEASURED else 0.5)
    both = Mixture.join(informed, mixture.times(wild))
    return both.reduced(half_width), wild / float(both.weight.sum())


def _sliced(mixture: Mixture, spacing: float) -> Mixture:
    sd = mixture.shift_sd
    counts = np.clip(2 * _REACH * sd / spacing, _FEWEST_SLICES, _MOST_SLICES).astype(np.intp)
    parent = np.repeat(np.arange(len(mixture)), counts)
    place = np.arange(len(parent)) - (counts.cumsum() - counts)[parent]
    score = _REACH * (2 * place / (counts[parent] - 1) - 1)
    share = np.exp(-0.5 * score**2)
    along = mixture.covariance[:, SHIFT] / sd[:, None]
    given = replace(mixture, covariance=mixture.covariance - along[:, :, None] * along[:, None])
    slices = given[parent].times(share / np.bincount(parent, share)[parent])
    return replace(slices, mean=slices.mean + along[parent] * score[:, None])


def _likelihood(excess: Floats, variance: Floats, kind: int) -> tuple[Floats, Floats, Floats]:
    """With the first and, negated, the second derivative of its logarithm by the predicted ln λ."""
    sd = np.sqrt(variance)
    log_density = -0.5 * (excess**2 / variance + math.log(2 * math.pi))
    if kind == MEASURED:
        return np.exp(log_density) / sd, -excess / variance, 1 / variance
    score = kind * excess / sd
    log_chance = log_ndtr(score)
    ratio = np.exp(log_density - log_chance)
    return np.exp(log_chance), kind * ratio / sd, ratio * (ratio + score) / variance
