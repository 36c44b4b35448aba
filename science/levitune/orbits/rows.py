"""The pass over the data for each draw: its curves, jitters and bad rows, and the sums they give.

A first fit with guessed weights shows what jitter to expect, and how far each row lies from what
the others foretell. The second set of sums has the draw's own weights.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levitune.base.compiled import compiled, compiled_helper, compiled_inline
from levitune.base.values import Floats
from levitune.orbits.bad_points import choose_bad_rows
from levitune.orbits.jitter import JitterGuide, place_jitter
from levitune.orbits.kepler import fill_curves

Extents = NDArray[np.uint64]  # unsigned, since loops over signed indices do not vectorise

_MOST_REFITS = 2
_SUSPECT_SQUARE = 9.0  # of a row's miss, in variances
_SWAY_SQUARE = 2.0  # of how far it moves the fit, in the fit's own variances


class Rows(NamedTuple):
    """A series in order of group and time, as plain arrays."""

    time_d: Floats
    variance: Floats
    loading: Floats  # (axes, rows)
    velocity: bool
    columns: Floats  # (fixed, room for the planets, trend and data; rows)
    fixed: int
    extents: Extents  # (columns, 2): the rows outside which each is zero
    groups: Extents  # (groups, 2)
    nights: Extents  # (those with several rows, 2)
    weight: Floats  # of the first fit
    trial_variance: Floats  # each row's at the jitter of the first fit
    precision: Floats  # of the first fit's prior on each amplitude
    bad_shares: tuple[float, float]
    uniform: Floats


class Sums(NamedTuple):
    gram: Floats  # (columns, columns, draws), the upper triangle of the weighted products
    constant: Floats  # the log likelihood's other terms
    jitter: Floats  # (groups, draws)
    bad: Floats  # for each row, in how many draws it was


@compiled
def fill_sums(
    rows: Rows,
    guide: JitterGuide,
    orbits: Floats,
    distance: Floats,
    shared: Floats,
    places: NDArray[np.int64],
    sums: Sums,
) -> None:
    """`orbits` (3, planets, draws) are frequency, eccentricity and phase.

    `shared` is the part of the jitter's variance that a night's rows have in common.
    """
    columns, loading, time_d = rows.columns, rows.loading, rows.time_d
    size, count = columns.shape
    curves, whitened, gram = np.empty((2, count)), np.empty((size, count)), np.empty((size, size))
    miss, spread, variance = np.empty(count), np.empty(count), np.empty(count)
    work, weight, common = np.empty(count), np.empty(count), np.empty(count)
    for n in range(len(places)):
        column = rows.fixed
        for k in range(orbits.shape[1]):
            frequency, e, phase = orbits[0, k, n], orbits[1, k, n], orbits[2, k, n]
            fill_curves(time_d, frequency, e, phase, rows.velocity, curves)
            for a in range(2 * len(loading)):
                axis, curve = a // 2, a % 2
                for i in range(count):
                    columns[column, i] = loading[axis, i] * curves[curve, i]
                column += 1
        for i in range(count):
            weight[i] = rows.weight[i]
        for refits in range(_MOST_REFITS + 1):
            _products(columns, rows.extents, weight, work, gram)
            _whiten(columns, rows.extents, rows.precision, gram, whitened, spread)
            for i in range(count):
                left_out = 1 / max(1 - weight[i] * spread[i], 1e-9)
                miss[i], spread[i] = whitened[size - 1, i] * left_out, spread[i] * left_out
                work[i] = weight[i] * whitened[size - 1, i] * miss[i]
            if refits == _MOST_REFITS or not rows.bad_shares[0]:
                break
            if not _set_aside(
                work, gram[size - 1, size - 1], size, rows.variance, miss, spread, weight
            ):
                break

        constant = 0.0
        for group in range(len(rows.groups)):
            first, last, square = rows.groups[group, 0], rows.groups[group, 1], 0.0
            for i in range(first, last):
                square += weight[i] * whitened[size - 1, i] ** 2
            jitter, factor = place_jitter(guide, group, square, distance[group, n])
            sums.jitter[group, n] = jitter
            constant += factor
            for i in range(first, last):
                variance[i] = rows.variance[i] + jitter * jitter
                common[i] = shared[n] * jitter * jitter
        for i in range(count):
            spread[i] *= variance[i] / rows.trial_variance[i]
            work[i] = 1 / weight[i] - rows.trial_variance[i]
        _part_nights(rows.nights, common, work, variance, miss, spread)
        if rows.bad_shares[0] > 0:
            constant += choose_bad_rows(
                miss, spread, variance, rows.bad_shares, rows.uniform, places[n], work, sums.bad
            )

        for i in range(count):
            weight[i] = 1 / variance[i]
        _products(columns, rows.extents, weight, work, gram)
        log_volume = _integrate_nights(rows.nights, common, columns, weight, whitened, work, gram)
        log_volume += _log_product(variance, count) + count * math.log(math.tau)
        sums.constant[n] = constant - 0.5 * log_volume
        for a in range(size):
            for b in range(a, size):
                sums.gram[a, b, n] = gram[a, b]


@compiled_helper
def _set_aside(
    fall: Floats,
    square: float,
    columns: int,
    stated: Floats,
    miss: Floats,
    spread: Floats,
    weight: Floats,
) -> bool:
    """Lower the weight of the worst row if it sways the fit, which would make good rows seem bad.

    `fall` is how far χ², which is `square`, would fall without each row.
    """
    worst, most = 0, 0.0
    for i in range(len(fall)):
        if fall[i] > most:
            worst, most = i, fall[i]
    scale = max((square - most) / max(len(fall) - columns, 1), weight[worst] * stated[worst])
    sways = most * weight[worst] * spread[worst] > _SWAY_SQUARE * scale
    if sways and most > _SUSPECT_SQUARE * scale:
        weight[worst] = 1 / (1 / weight[worst] + miss[worst] ** 2)
        return True
    return False


@compiled_helper
def _part_nights(
    nights: Extents, common: Floats, doubt: Floats, variance: Floats, miss: Floats, spread: Floats
) -> None:
    """Move the `common` part out of each row's variance, and into what its night foretells.

    `doubt` is the variance that the first fit added to rows that seem bad.
    """
    for night in range(len(nights)):
        total = pull = 0.0
        for i in range(nights[night, 0], nights[night, 1]):
            variance[i] -= common[i]
            weight = 1 / (variance[i] + doubt[i])
            total, pull = total + weight, pull + weight * miss[i]
        for i in range(nights[night, 0], nights[night, 1]):
            weight = 1 / (variance[i] + doubt[i])
            left = common[i] / (1 + common[i] * (total - weight))
            miss[i] -= left * (pull - weight * miss[i])
            spread[i] += left


@compiled_inline
def _integrate_nights(
    nights: Extents,
    common: Floats,
    columns: Floats,
    weight: Floats,
    totals: Floats,
    volume: Floats,
    gram: Floats,
) -> float:
    """Integrate each night's own offset out of `gram`, and return Σ ln(volume)."""
    size, count = len(columns), len(nights)
    for night in range(count):
        first, last, total = nights[night, 0], nights[night, 1], 0.0
        for i in range(first, last):
            total += weight[i]
        volume[night] = 1 + common[first] * total
        scale = math.sqrt(common[first] / volume[night])
        for a in range(size):
            totals[a, night] = 0.0
        for i in range(first, last):
            for a in range(size):
                totals[a, night] += scale * weight[i] * columns[a, i]
    for a in range(size if count else 0):
        for b in range(a, size):
            total = 0.0
            for night in range(count):
                total += totals[a, night] * totals[b, night]
            gram[a, b] -= total
    return _log_product(volume, count)


@compiled_inline
def _products(
    columns: Floats, extents: Extents, weight: Floats, work: Floats, gram: Floats
) -> None:
    for a in range(len(columns)):
        for i in range(extents[a, 0], extents[a, 1]):
            work[i] = weight[i] * columns[a, i]
        for b in range(a, len(columns)):
            total = 0.0
            for i in range(max(extents[a, 0], extents[b, 0]), min(extents[a, 1], extents[b, 1])):
                total += work[i] * columns[b, i]
            gram[a, b] = total


@compiled_helper
def _whiten(
    columns: Floats,
    extents: Extents,
    precision: Floats,
    gram: Floats,
    whitened: Floats,
    spread: Floats,
) -> None:
    """Gram–Schmidt, by Cholesky's factor. The last row of `whitened` becomes the residuals.

    `spread` becomes the variance of the fit at each row.
    """
    size, count = columns.shape
    for i in range(count):
        spread[i] = 0.0
    for a in range(size):
        for i in range(count):
            whitened[a, i] = columns[a, i]
        for b in range(a):
            share = gram[b, a]
            if share != 0:
                for i in range(extents[b, 0], extents[b, 1]):
                    whitened[a, i] -= share * whitened[b, i]
                for c in range(a, size):
                    gram[a, c] -= share * gram[b, c]
        if a < size - 1:
            scale = 1 / math.sqrt(max(gram[a, a], 0.0) + precision[a])
            for c in range(a, size):
                gram[a, c] *= scale
            for i in range(extents[a, 0], extents[a, 1]):
                whitened[a, i] *= scale
                spread[i] += whitened[a, i] ** 2


@compiled_helper
def _log_product(values: Floats, count: int) -> float:
    """Of the first values, with few logarithms, which are slow."""
    total, product = 0.0, 1.0
    for i in range(count):
        product *= values[i]
        if not 1e-200 < product < 1e200:
            total += math.log(product)
            product = 1.0
    return total + math.log(product)
