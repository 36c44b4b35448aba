"""The information in one measurement of μ, by quadrature over its outcome.

In the coordinate φ = ∫ dμ / sd(μ), the measurement has unit normal noise. Where an experiment could
only bound the rate, φ is flat, and all such cells look alike, as they should.
"""

import math

import numpy as np

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats

_STEP = 0.5
_REACH = 8
_SCORES = np.arange(-_REACH, _REACH + 1) * _STEP
# Sharing each draw between two bins adds the rest of the unit variance.
_KERNEL = np.exp(-0.5 * _SCORES**2 / (1 - _STEP**2 / 6))
_KERNEL /= _KERNEL.sum()
_NOISE_ENTROPY = 0.5 * math.log(2 * math.pi * math.e) - math.log(_STEP)


@compiled
def outcomes(phi: Floats, weighted: Floats) -> Floats:
    """For each outcome bin, the sums of the columns of `weighted` (n, C) that lead to it."""
    return _outcomes(phi, weighted)


@compiled_helper
def _outcomes(phi: Floats, weighted: Floats) -> Floats:
    count, columns = weighted.shape
    low = high = phi[0]
    for n in range(count):
        low, high = min(low, phi[n]), max(high, phi[n])
    bins = int((high - low) / _STEP) + 2
    sharp, blurred = np.zeros((bins, columns)), np.zeros((columns, bins + len(_KERNEL)))
    for n in range(count):
        place = (phi[n] - low) / _STEP
        below = int(place)
        for c in range(columns):
            sharp[below, c] += weighted[n, c] * (1 - place + below)
            sharp[below + 1, c] += weighted[n, c] * (place - below)
    for c in range(columns):
        for b in range(bins):
            mass = sharp[b, c]
            if mass != 0:
                for k in range(len(_KERNEL)):
                    blurred[c, b + k] += mass * _KERNEL[k]
    return blurred


@compiled
def entropy(probability: Floats) -> float:
    return _entropy(probability)


@compiled_helper
def _entropy(probability: Floats) -> float:
    total = 0.0
    for p in probability:
        if p > 1e-12:
            total -= p * math.log(p)
    return total


def total_nats(probability: Floats) -> float:
    """The mutual information of outcome and μ."""
    return max(entropy(probability) - _NOISE_ENTROPY, 0.0)


def totals_nats(phi: Floats, weight: Floats) -> Floats:
    """`total_nats` for each row of `phi` (designs, n)."""
    return np.maximum(_entropies(phi, weight[:, None].copy()) - _NOISE_ENTROPY, 0.0)


@compiled
def _entropies(phi: Floats, weighted: Floats) -> Floats:
    result = np.empty(len(phi))
    for row in range(len(phi)):
        result[row] = _entropy(_outcomes(phi[row], weighted)[0])
    return result


@compiled
def marginal_nats(mass: Floats, first: Floats, second: Floats) -> float:
    """The expected fall in the log standard deviation of a quantity of unit variance.

    The arguments are its moments of order 0, 1 and 2, summed by outcome.
    """
    total = weight = 0.0
    for b in range(len(mass)):
        if mass[b] > 1e-9:
            variance = second[b] / mass[b] - (first[b] / mass[b]) ** 2
            total -= 0.5 * mass[b] * math.log(max(variance, 1e-3))
            weight += mass[b]
    return total / max(weight, 1e-9)
