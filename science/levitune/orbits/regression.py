"""Weighted regression on many trial orbits at once.

Orbits run along the last axis of every array, so the loops vectorise however few the data are.
The columns are the fixed ones, then the orbital ones, then the data.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levitune.base.compiled import compiled
from levitune.base.values import Floats
from levitune.bayes.linear import integrate_amplitude
from levitune.orbits.series import Series

_ROWS_PER_LOGARITHM = 8


def gram_matrix(series: Series, basis: Floats, jitter: Floats) -> tuple[Floats, Floats]:
    """The upper triangle of the weighted products of the columns, and Σ ln(2π variance).

    `basis` is (2, rows, orbits) and `jitter` is (groups, orbits).
    """
    size, count = series.fixed.shape[1] + series.amplitudes + 1, basis.shape[2]
    gram = np.zeros((size, size, count))
    products = np.ones((math.ceil(len(series.sd) / _ROWS_PER_LOGARITHM), count))
    rows = (series.value, series.sd**2, series.group, series.fixed, series.loading)
    _accumulate(*rows, basis, jitter**2, gram, products)
    return gram, np.log(products).sum(axis=0) + len(series.sd) * math.log(2 * math.pi)


def integrate(gram: Floats, variance: Floats) -> Floats:
    """Integrate out the first columns' amplitudes, in place, and return Σ ln(volume).

    `variance` (columns, orbits) is their prior's. What remains of `gram` is the regression on the
    other columns, and its last element is χ² with the prior's penalty.
    """
    volume = np.array(variance, dtype=float, order="C")
    _eliminate(gram, volume)
    return np.asarray(np.log(volume).sum(axis=0))


def solve(gram: Floats, variance: Floats, z: Floats | None = None) -> Floats:
    """The amplitudes' posterior mean (columns, orbits); or a draw, given standard normal `z`."""
    reduced = gram.copy()
    integrate(reduced, variance)
    amplitudes = np.zeros(variance.shape)
    for k in reversed(range(len(variance))):
        left = variance[k] / (1 + reduced[k, k] * variance[k])
        rest = reduced[k, -1] - np.einsum("jn,jn->n", reduced[k, k + 1 : -1], amplitudes[k + 1 :])
        amplitudes[k] = left * rest + (0 if z is None else np.sqrt(left) * z[k])
    return amplitudes


def residuals(series: Series, basis: Floats, amplitudes: Floats) -> Floats:
    """Shape (rows, orbits)."""
    result = np.empty(basis.shape[1:])
    _subtract(series.value, series.fixed, series.loading, basis, amplitudes, result)
    return result


@compiled
def _accumulate(
    value: Floats,
    variance: Floats,
    group: NDArray[np.int64],
    fixed: Floats,
    loading: Floats,
    basis: Floats,
    jitter_variance: Floats,
    gram: Floats,
    products: Floats,
) -> None:
    size, count, first = gram.shape[0], gram.shape[2], fixed.shape[1]
    factor, curve = np.empty(size), np.empty(size, np.int64)
    # The weight times 1, c, c², s, cs, (unused) and s², indexed by the sum of two columns' `curve`.
    terms = np.empty((7, count))
    for i in range(len(value)):
        for a in range(size):
            orbital = first <= a < size - 1
            curve[a] = 1 + 2 * ((a - first) % 2) if orbital else 0
            if orbital:
                factor[a] = loading[i, (a - first) // 2]
            else:
                factor[a] = fixed[i, a] if a < first else value[i]
        own, extra = variance[i], jitter_variance[group[i]]
        product = products[i // _ROWS_PER_LOGARITHM]
        weight, c, s = terms[0], basis[0, i], basis[1, i]
        for n in range(count):
            product[n] *= own + extra[n]
            weight[n] = 1 / (own + extra[n])
        for target, source, by in ((1, 0, c), (3, 0, s), (2, 1, c), (4, 1, s), (6, 3, s)):
            into, start = terms[target], terms[source]
            for n in range(count):
                into[n] = start[n] * by[n]
        for a in range(size):
            for b in range(a, size if factor[a] != 0 else a):
                both = factor[a] * factor[b]
                if both != 0:
                    into, term = gram[a, b], terms[curve[a] + curve[b]]
                    for n in range(count):
                        into[n] += both * term[n]


@compiled
def _eliminate(gram: Floats, volume: Floats) -> None:
    """`volume` arrives holding the prior variances."""
    size, count = gram.shape[0], gram.shape[2]
    left = np.empty(count)
    for k in range(len(volume)):
        own, projection, square, each = gram[k, k], gram[k, -1], gram[-1, -1], volume[k]
        for n in range(count):
            fall, grown = integrate_amplitude(own[n], projection[n], 0.0, each[n])
            square[n] -= fall
            left[n], each[n] = each[n] / grown, grown
        for i in range(k + 1, size - 1):
            for j in range(i, size):
                into, one, other = gram[i, j], gram[k, i], gram[k, j]
                for n in range(count):
                    into[n] -= left[n] * one[n] * other[n]


@compiled
def _subtract(
    value: Floats, fixed: Floats, loading: Floats, basis: Floats, amplitudes: Floats, out: Floats
) -> None:
    first, count = fixed.shape[1], out.shape[1]
    for i in range(len(value)):
        row, datum = out[i], value[i]
        for n in range(count):
            row[n] = datum
        for a in range(first):
            factor, amplitude = fixed[i, a], amplitudes[a]
            for n in range(count if factor != 0 else 0):
                row[n] -= factor * amplitude[n]
        for a in range(len(amplitudes) - first):
            factor, amplitude, curve = loading[i, a // 2], amplitudes[first + a], basis[a % 2, i]
            for n in range(count if factor != 0 else 0):
                row[n] -= factor * amplitude[n] * curve[n]
