"""Measurements and limits that are linear in standard normal unknowns, for n models at once."""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats, Indices

_BLOCK = 128  # models at a time, which keeps their covariances in the processor's cache


@dataclass(frozen=True)
class Filtered:
    log_likelihood: Floats  # (n,)
    deviance: Floats  # (E, n): each one's surprise, given those before it; χ² if measured
    mean: Floats  # (K, n), of the unknowns
    covariance: Floats  # (K, K, n); the lower triangle

    def draw(self, rng: np.random.Generator) -> Floats:
        """(n, K)."""
        size = len(self.mean)
        roots = np.linalg.cholesky(self.covariance.transpose(2, 0, 1) + 1e-10 * np.eye(size))
        noise = rng.standard_normal(self.mean.T.shape)
        return np.asarray(self.mean.T + np.einsum("nab,nb->na", roots, noise))


def integrate(
    residual: Floats,
    variance: Floats,
    loadings: Floats,
    kind: Indices,
    keep: bool = False,
    age: Floats | None = None,
) -> Filtered:
    """residual (E, n) = loadings (E, K, n) · unknowns + noise of this variance (E, n).

    Where `kind` is 1 the right side is only known to be above the residual, and where it is -1,
    below. Measurements are exact Kalman updates. Limits come after them, and match two moments.
    The posterior of the unknowns is returned only with `keep`.

    With `age` (E,), the last unknown is a random walk, whose variance is each one's age. All are
    then taken from the youngest to the oldest, and the walk's posterior is that at the oldest.
    """
    order = np.argsort(kind != 0 if age is None else age, kind="stable")
    variances = np.ones(len(order)) if age is None else age[order]
    growth = np.diff(variances, prepend=0.0)
    return Filtered(*_filter(residual, variance, loadings, kind, order, growth, keep))


@compiled_helper
def _limit(score: float) -> tuple[float, float]:
    """ln Φ and its derivative."""
    if score < -20:
        return -0.5 * score * score - math.log(-score * math.sqrt(2 * math.pi)), -score - 1 / score
    chance = 0.5 * math.erfc(-score / math.sqrt(2))
    return math.log(chance), math.exp(-0.5 * score * score) / math.sqrt(2 * math.pi) / chance


@compiled
def _filter(
    residual: Floats,
    variance: Floats,
    loadings: Floats,
    kind: Indices,
    order: Indices,
    growth: Floats,
    keep: bool,
) -> tuple[Floats, Floats, Floats, Floats]:
    count, size = residual.shape[1], loadings.shape[1]
    total, deviance = np.zeros(count), np.empty(residual.shape)
    means, covariances = np.zeros((size, count * keep)), np.zeros((size, size, count * keep))
    for first in range(0, count, _BLOCK):
        last = min(first + _BLOCK, count)
        width = last - first
        mean, covariance = np.zeros((size, width)), np.zeros((size, size, width))
        gain, surprise, spread = np.empty((size, width)), np.empty(width), np.empty(width)
        pull, shrink, volume = np.empty(width), np.empty(width), np.ones(width)
        for a in range(size - 1):
            for n in range(width):
                covariance[a, a, n] = 1.0
        for step in range(len(order)):
            e = order[step]
            for n in range(width):
                covariance[size - 1, size - 1, n] += growth[step]
                surprise[n], spread[n] = residual[e, first + n], variance[e, first + n]
            for a in range(size):
                row = gain[a]
                for n in range(width):
                    row[n] = 0.0
                for b in range(size):
                    entry, load = covariance[max(a, b), min(a, b)], loadings[e, b, first:last]
                    for n in range(width):
                        row[n] += entry[n] * load[n]
                load, centre = loadings[e, a, first:last], mean[a]
                for n in range(width):
                    spread[n] += row[n] * load[n]
                    surprise[n] -= centre[n] * load[n]
            each = deviance[e, first:last]
            if kind[e] == 0:
                for n in range(width):
                    shrink[n] = 1 / spread[n]
                    pull[n] = surprise[n] * shrink[n]
                    each[n] = surprise[n] * pull[n]
                    volume[n] *= 2 * math.pi * spread[n]
            else:
                for n in range(width):
                    sd = math.sqrt(spread[n])
                    score = -kind[e] * surprise[n] / sd
                    log_chance, slope = _limit(score)
                    each[n], pull[n] = -2 * log_chance, kind[e] * slope / sd
                    shrink[n] = slope * (slope + score) / spread[n]
            for n in range(width):
                total[first + n] -= 0.5 * each[n]
            for a in range(size):
                row, centre = gain[a], mean[a]
                for n in range(width):
                    centre[n] += row[n] * pull[n]
                for b in range(a + 1):
                    entry, other = covariance[a, b], gain[b]
                    for n in range(width):
                        entry[n] -= row[n] * other[n] * shrink[n]
            if step % 32 == 31 or step == len(order) - 1:
                for n in range(width):
                    total[first + n] -= 0.5 * math.log(volume[n])
                    volume[n] = 1.0
        for a in range(size * keep):
            for n in range(width):
                means[a, first + n] = mean[a, n]
                for b in range(a + 1):
                    covariances[a, b, first + n] = covariance[a, b, n]
    return total, deviance, means, covariances
