"""The set-up observations, which are all chosen before any is made."""

import math
from collections.abc import Callable

import numpy as np

from levitune.base.values import Floats
from levitune.bayes.information import normal_information
from levitune.orbits.settings import Schedule

_CANDIDATES = 400
_INNER, _OUTER = 2500, 250
_EXCHANGES = 250
_BELOW_CEILING = 2.0  # nats

Signals = Callable[[Floats, int, np.random.Generator], Floats]


def setup_times(schedule: Schedule, signals: Signals, *, known_offset: bool) -> Floats:
    """`signals(times, count, rng)` gives velocity curves from the prior: (times, count).

    The designed set starts from the even one and exchanges one time after another while the joint
    information rises. It depends on the settings alone, so every cycle finds the same set.
    """
    rng, count = np.random.default_rng(0), schedule.setup_observations
    even = np.linspace(*schedule.setup_d, count)
    if schedule.setup == "even" and not schedule.nights:
        return even
    times = _candidates(schedule, even, rng)
    chosen = np.abs(times - even[:, None]).argmin(axis=1)
    if schedule.setup == "even" or count < 2:
        return np.sort(times[chosen])
    curves = np.ascontiguousarray(signals(times, _INNER, rng).T)

    def information(design: np.ndarray, noise_m_s: float) -> float:
        seen = curves[:, design]
        seen = seen if known_offset else seen - seen.mean(axis=1, keepdims=True)
        # Noise-free data with the variance doubled average the likelihood over the noise exactly.
        sd = np.full(seen.shape, math.sqrt(2) * noise_m_s)
        return normal_information(seen, sd, np.zeros((_OUTER, count))).nats

    # Near its ceiling the estimate cannot tell designs apart, so they are compared in more noise.
    noise = max(min(each.noise_m_s for each in schedule.exposures), 0.02 * float(curves.std()))
    while (best := information(chosen, noise)) > math.log(_INNER) - _BELOW_CEILING:
        noise *= 1.2
    for step in range(_EXCHANGES):
        trial = chosen.copy()
        trial[step % count] = rng.integers(len(times))
        if len(set(trial)) >= len(set(chosen)) and (value := information(trial, noise)) > best:
            chosen, best = trial, value
    return np.sort(times[chosen])


def _candidates(schedule: Schedule, even: Floats, rng: np.random.Generator) -> Floats:
    """Random times, since a regular grid has aliases of its own; within the nights, if any."""
    low, high = schedule.setup_d
    if not schedule.nights:
        return np.concatenate([even, rng.uniform(low, high, _CANDIDATES)])
    spans = np.clip([(each.start_d, each.end_d) for each in schedule.setup_nights], low, high)
    return np.asarray(rng.uniform(*np.resize(rng.permutation(spans), (_CANDIDATES, 2)).T))
