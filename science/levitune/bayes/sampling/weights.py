"""The passes over thousands of weights that every cycle makes, compiled."""

import math

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats, Indices

_NEGLIGIBLE = -40.0
_SQUARINGS = 8


def weigh_quickly(log_weights: Floats) -> tuple[Floats, float, float]:
    """As `target.weigh`, to ten digits. Weights under 1e-17 of the largest are zero."""
    top = float(log_weights.max())
    if top == -math.inf:
        return np.zeros(len(log_weights)), top, 0.0
    weights, total, squares = _exponentials(log_weights, top)
    return weights, top + math.log(total / len(weights)), total**2 / squares


@compiled
def _exponentials(logs: Floats, top: float) -> tuple[Floats, float, float]:
    """A series and repeated squaring vectorise, as the library's exponential does not."""
    weights, total, squares = np.empty(len(logs)), 0.0, 0.0
    for n in range(len(logs)):
        x, weight = max(logs[n] - top, _NEGLIGIBLE) / 2**_SQUARINGS, 1.0
        for order in range(8, 0, -1):
            weight = 1 + weight * x * (1 / order)
        for _ in range(_SQUARINGS):
            weight *= weight
        weights[n] = weight = weight if logs[n] - top > _NEGLIGIBLE else 0.0
        total += weight
        squares += weight * weight
    return weights, total, squares


@compiled
def shuffled_picks(weights: Floats, uniform: Floats) -> Indices:
    """Systematic resampling and a shuffle, in a fifth of the time that numpy takes."""
    count, total = len(uniform), 0.0
    for weight in weights:
        total += weight
    firsts, passed = np.zeros(count + 1, np.intp), 1 - uniform[0]
    for n in range(len(weights)):
        # Of the draws that begin just before one pick, the last is the one that it falls in.
        firsts[min(int(passed), count)] = n
        passed += weights[n] * (count / total)
    picks, picked = np.zeros(count, np.intp), 0
    for n in range(count):
        picked, place = max(picked, firsts[n]), int(uniform[n] * (n + 1))
        picks[n] = picks[place]
        picks[place] = picked
    return picks
