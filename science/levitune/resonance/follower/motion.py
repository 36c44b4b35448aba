"""How the resonance moves: a change that settles, the drive's heat, a random walk, and rare jumps.

The scales are unknown. Each combination of them is a regime, whose weight the data decide.
"""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from levitune.base.values import Floats, Indices
from levitune.resonance.follower.mixture import (
    BEND,
    BY_THERMOMETER,
    HEAT_SPEED,
    HEATING,
    OFFSET,
    SHIFT,
    SIZE,
    SPEED,
    TILT,
    TOP,
    WIDTH,
    Mixture,
)

HOUR_S = 3600.0
# The two time constants; then the smooth change and the random walk, as sds after an hour.
_SETTLING_S, _HEATING_S, _SMOOTH, _WANDER = np.array(
    list(product((400.0, 1200.0, 3600.0), (50.0, 200.0), (0.2, 2.0), (0.1, 0.3, 0.9, 2.7)))
).T
REGIMES = len(_WANDER)
_REGIME_LASTS_S = 3 * HOUR_S
_WARM_UP, _HEAT_TO_COME = 8.0, 1.5  # sds of the shift that is still to come, at a start
_HEATING, _UNSEEN_BY_THERMOMETER = 3.0, 0.15
_SHAPE_IN_AN_HOUR = {TOP: 0.02, WIDTH: 0.01, TILT: 0.005, BEND: 0.001}
_OFFSET_LASTS_S = HOUR_S
_BETWEEN_JUMPS_S = 10 * HOUR_S  # a bubble, a knock, or more liquid
_JUMP_HALF_WIDTHS, _JUMP_SHAPE = 2.0, {TOP: 0.3, WIDTH: 0.15}


def in_every_regime(mixture: Mixture) -> Mixture:
    copies = mixture[np.repeat(np.arange(len(mixture)), REGIMES)].times(1 / REGIMES)
    return replace(copies, regime=np.tile(np.arange(REGIMES), len(mixture)))


def warming_up(mixture: Mixture, thermometer: bool) -> Mixture:
    """For a cell that may have just been filled or switched on.

    In the calm regimes a thermometer sees most of that. In the others it may be badly placed.
    """
    calm = _SMOOTH[mixture.regime] == _SMOOTH.min()
    unseen = np.where(calm & thermometer, _UNSEEN_BY_THERMOMETER, 1.0)
    return mixture.widened(
        {
            SPEED: unseen * _WARM_UP / _SETTLING_S[mixture.regime],
            HEAT_SPEED: unseen * _HEAT_TO_COME / _HEATING_S[mixture.regime],
            HEATING: unseen * _HEATING,
        }
    )


def advance(
    mixture: Mixture, duration_s: float, offset_sd: float, more_power: float, warmer_k: float
) -> Mixture:
    """The power changes first, by a share of the reference. `warmer_k` is a thermometer's step."""
    step, noise = _transition(duration_s, offset_sd)
    step[:, :, HEATING] += step[:, :, HEAT_SPEED] * (more_power / _HEATING_S)[:, None]
    step[:, SHIFT, BY_THERMOMETER] = warmer_k
    step, noise = step[mixture.regime], noise[mixture.regime]
    mean = np.einsum("cab,cb->ca", step, mixture.mean)
    return replace(mixture, mean=mean, covariance=step @ mixture.covariance @ step.mT + noise)


def later_shifts(
    states: Floats, regime: Indices, duration_s: float, rng: np.random.Generator
) -> Floats:
    """Where each of these draws may have gone by then."""
    step, noise = _transition(duration_s, 0.0)
    expected = (step[regime, SHIFT] * states).sum(axis=1)
    return np.asarray(rng.normal(expected, np.sqrt(noise[regime, SHIFT, SHIFT])))


def with_jumps(mixture: Mixture, unseen_s: float, half_width: float) -> Mixture:
    """Allowing for a jump in the time since the resonance was last measured."""
    chance = -math.expm1(-unseen_s / _BETWEEN_JUMPS_S)
    whole = mixture.merged(np.zeros(len(mixture), np.intp))
    whole = replace(whole, regime=mixture.regime[[mixture.weight.argmax()]])
    jumped = whole.widened({SHIFT: _JUMP_HALF_WIDTHS * half_width, **_JUMP_SHAPE})
    return Mixture.join(mixture.times(1 - chance), jumped.times(chance))


def with_new_regimes(mixture: Mixture, unseen_s: float, half_width: float) -> Mixture:
    """Allowing for scales that have changed in that time, so that none is ruled out for good."""
    chance = -math.expm1(-unseen_s / _REGIME_LASTS_S)
    changed = in_every_regime(mixture.reduced(half_width, by_regime=False))
    return Mixture.join(mixture.times(1 - chance), changed.times(chance)).reduced(half_width)


def _transition(duration_s: float, offset_sd: float) -> tuple[Floats, Floats]:
    """For each regime, the matrix that moves the state and the covariance that is added."""
    step, noise = np.tile(np.eye(SIZE), (REGIMES, 1, 1)), np.zeros((REGIMES, SIZE, SIZE))
    for speed, lasts_s in ((SPEED, _SETTLING_S), (HEAT_SPEED, _HEATING_S)):
        step[:, speed, speed] = np.exp(-duration_s / lasts_s)
        step[:, SHIFT, speed] = -lasts_s * np.expm1(-duration_s / lasts_s)

    # The speed is an Ornstein–Uhlenbeck process, and the shift its integral.
    smooth, lost = _SMOOTH**2 / HOUR_S, -np.expm1(-duration_s / _SETTLING_S)
    noise[:, SPEED, SPEED] = smooth * lost * (2 - lost) / (2 * _SETTLING_S)
    noise[:, SHIFT, SPEED] = noise[:, SPEED, SHIFT] = smooth * lost**2 / 2
    noise[:, SHIFT, SHIFT] = smooth * (duration_s - _SETTLING_S * lost * (1 + lost / 2))
    noise[:, SHIFT, SHIFT] += _WANDER**2 * duration_s / HOUR_S
    for unknown, sd in _SHAPE_IN_AN_HOUR.items():
        noise[:, unknown, unknown] = sd**2 * duration_s / HOUR_S
    step[:, OFFSET, OFFSET] = kept = math.exp(-duration_s / _OFFSET_LASTS_S)
    noise[:, OFFSET, OFFSET] = offset_sd**2 * (1 - kept**2)
    return step, noise
