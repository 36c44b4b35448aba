"""Amplitudes integrated out of many regressions at once.

A `gram` (columns, columns, regressions) holds the upper triangle of the weighted products of the
columns, the last of which is the data. The regressions run along the last axis, so the loops
vectorise however few the columns are.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats, Indices
from levitune.bayes.linear import integrate_amplitude

_NEGLIGIBLE = 80.0  # nats, just within single precision


def integrate(gram: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Integrate out the first amplitudes, whose prior `variance` is (columns, regressions or 1).

    Gives the regression on the other columns, whose last element is χ² with the prior's penalty,
    and the volume factor of each amplitude.
    """
    reduced, volume = _reduced(gram, variance)
    return np.ascontiguousarray(reduced[len(volume) :, len(volume) :]), volume


def reordered(gram: Floats, order: Indices) -> Floats:
    return gram[np.minimum.outer(order, order), np.maximum.outer(order, order)]


def by_option(gram: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The marginal likelihood under each of several priors on all amplitudes (columns, options).

    It comes as ratios (options, regressions), and the log of the factor that they share.
    """
    ratio = np.empty((variances.shape[1], gram.shape[2]))
    penalty, least = np.empty(ratio.shape, dtype=np.float32), np.full(gram.shape[2], np.inf)
    _try_options(gram, np.ascontiguousarray(variances), ratio, penalty, least)
    ratio *= np.exp(penalty)
    return ratio, -0.5 * least


def draw_amplitudes(gram: Floats, variance: Floats, rng: np.random.Generator) -> Floats:
    """From their posterior, in shape (columns, regressions)."""
    reduced, volume = _reduced(gram, variance)
    amplitudes, left = np.zeros(volume.shape), variance / volume
    for k in reversed(range(len(variance))):
        rest = reduced[k, -1] - np.einsum("jn,jn->n", reduced[k, k + 1 : -1], amplitudes[k + 1 :])
        amplitudes[k] = rng.normal(left[k] * rest, np.sqrt(left[k]))
    return amplitudes


def _reduced(gram: Floats, variance: Floats) -> tuple[Floats, Floats]:
    reduced, volume = gram.copy(), np.empty((len(variance), gram.shape[2]))
    volume[:] = variance
    _reduce(reduced, volume)
    return reduced, volume


@compiled
def _reduce(gram: Floats, volume: Floats) -> None:
    _eliminate(gram, volume, np.empty(gram.shape[2]))


@compiled_helper
def _eliminate(gram: Floats, volume: Floats, left: Floats) -> None:
    """`volume` arrives holding the prior variances."""
    size, count = gram.shape[0], gram.shape[2]
    for k in range(len(volume)):
        own, projection, square, each = gram[k, k], gram[k, -1], gram[-1, -1], volume[k]
        for n in range(count):
            # Rounding can leave a column that the earlier ones span with a negative square.
            fall, grown = integrate_amplitude(max(own[n], 0.0), projection[n], 0.0, each[n])
            square[n] -= fall
            left[n], each[n] = each[n] / grown, grown
        for i in range(k + 1, size - 1):
            for j in range(i, size):
                into, one, other = gram[i, j], gram[k, i], gram[k, j]
                for n in range(count):
                    into[n] -= left[n] * one[n] * other[n]


@compiled
def _try_options(
    gram: Floats, variances: Floats, ratio: Floats, penalty: NDArray[np.float32], least: Floats
) -> None:
    size, count = gram.shape[0], gram.shape[2]
    reduced, volume, left = np.empty(gram.shape), np.empty((size - 1, count)), np.empty(count)
    squares = np.empty(ratio.shape)
    for option in range(len(ratio)):
        for a in range(size):
            for b in range(a, size):
                for n in range(count):
                    reduced[a, b, n] = gram[a, b, n]
        for a in range(size - 1):
            variance = variances[a, option]
            for n in range(count):
                volume[a, n] = variance
        _eliminate(reduced, volume, left)
        for a in range(1, size - 1):
            for n in range(count):
                volume[0, n] *= volume[a, n]
        for n in range(count):
            ratio[option, n] = 1 / math.sqrt(volume[0, n])
            squares[option, n] = reduced[size - 1, size - 1, n]
            least[n] = min(least[n], squares[option, n])
    for option in range(len(ratio)):
        for n in range(count):
            penalty[option, n] = max(0.5 * (least[n] - squares[option, n]), -_NEGLIGIBLE)
