"""The deviations that stay with tracers, integrated across experiments jointly.

With ln λ = μ + u + e, where u stays with a tracer and e is fresh, normal approximations to the
tracers' likelihoods make the model linear. Differences between tracers then speak of the two
spreads alone, and the experiments' means are normal about μ with an error that they largely share:
the mean u of these particular tracers. Both parts are tabulated over the two spreads.
"""

import math
from collections.abc import Sequence

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats, Indices
from levitune.levitation.summary import Summary
from levitune.levitation.surfaces import cubic_weights

MAX_TRACERS = 1000
_LEAST_SPREAD, _LOG_STEP = 0.01, 0.25
_SPREADS = _LEAST_SPREAD * np.exp(_LOG_STEP * np.arange(22))


def coupled_experiments(summaries: Sequence[Summary], labels: Sequence[Indices]) -> list[int]:
    """The experiments that measured a rate, if they have tracers in common; otherwise none."""
    chosen: list[int] = []
    seen: set[int] = set()
    tracks = 0
    for index in reversed(range(len(summaries))):
        good = labels[index][np.isfinite(summaries[index].tracers["site_variance"])]
        if summaries[index].level.resolved and len(good):
            seen.update(good.tolist())
            if len(seen) > MAX_TRACERS:
                break
            chosen.append(index)
            tracks += len(good)
    return chosen[::-1] if len(chosen) > 1 and tracks > min(len(seen), MAX_TRACERS) else []


class Lasting:
    def __init__(self, summaries: Sequence[Summary], labels: Sequence[Indices]) -> None:
        good = [np.isfinite(summary.tracers["site_variance"]) for summary in summaries]
        names = np.unique(np.concatenate([a[keep] for a, keep in zip(labels, good, strict=True)]))
        mean = np.zeros((len(summaries), len(names)))
        variance = np.full(mean.shape, np.inf)
        for row, (summary, label, keep) in enumerate(zip(summaries, labels, good, strict=True)):
            column = np.searchsorted(names, label[keep])
            mean[row, column] = summary.tracers["site_mean"][keep]
            variance[row, column] = summary.tracers["site_variance"][keep]

        # Each experiment alone must give what its exact table gives: the same mean, the same
        # error (which includes what its tracers share, such as the onset) and the same integral.
        level, sd, spread = np.array(
            [(s.level.mean, s.level.sd, s.level.spread) for s in summaries]
        ).T
        _, total, average, scatter = _alone(mean, variance, spread[:, None])
        mean += (level - average)[:, None]
        shared_variance = np.maximum(sd**2 - 1 / total, 0)
        self.log_mass = np.array([s.level.log_mass for s in summaries])
        self.log_mass[:, 0] -= scatter + 0.5 * math.log(2 * math.pi)
        self._shift = np.array([s.level.shift for s in summaries])
        self._table = np.array([_tabulate(mean, variance, shared_variance, s) for s in _SPREADS])

    def evaluate(self, level: Floats, curvature: Floats, fresh: Floats, lasting: Floats) -> Floats:
        """Rows: log likelihood less `log_mass`; the means' χ²; the tracers' mean deviation.

        `level` and `curvature` are (n, E), and the two spreads (n,).
        """
        places = (np.log(np.maximum(s, 1e-9) / _LEAST_SPREAD) / _LOG_STEP for s in (fresh, lasting))
        return _evaluate(self._table, level - self._shift * curvature, *places)


def _alone(mean: Floats, variance: Floats, spread: float | Floats) -> tuple[Floats, ...]:
    """Weights, their sums, each experiment's mean, and the log likelihood of the scatter."""
    weight = 1 / (variance + np.square(spread))
    total = weight.sum(axis=1)
    average = (weight * mean).sum(axis=1) / total
    terms = np.log(np.where(weight > 0, weight, 1)) - weight * (mean - average[:, None]) ** 2
    return weight, total, average, 0.5 * (terms.sum(axis=1) - np.log(total))


def _tabulate(mean: Floats, variance: Floats, shared_variance: Floats, fresh: float) -> Floats:
    """For each lasting spread: the scatter's log likelihood, then the means, their own variances
    and their loadings on the common error."""
    weight, total, average, scatter = _alone(mean, variance, fresh)
    share = weight / total[:, None]
    information, axes = np.linalg.eigh(np.diag(weight.sum(axis=0)) - weight.T @ share)
    information = np.maximum(information, 0)
    score = (weight * (mean - average[:, None])).sum(axis=0) @ axes
    posterior = 1 / (information + _SPREADS[:, None] ** -2.0)  # variances of u along the axes
    volume = np.log1p(information * _SPREADS[:, None] ** 2).sum(axis=1)
    log_scatter = scatter.sum() + 0.5 * (posterior @ score**2 - volume)

    # The means' covariance through u is close to rank one. The rest goes on the diagonal.
    reach = share @ axes
    direction = np.ones((len(_SPREADS), len(mean)))
    for _ in range(3):
        image = (direction @ reach * posterior) @ reach.T
        loading = image / np.sqrt((image * direction).sum(axis=1, keepdims=True))
        direction = loading / loading.max(axis=1, keepdims=True)
    own = 1 / total + shared_variance + np.maximum(posterior @ reach.T**2 - loading**2, 0)
    return np.column_stack([log_scatter, average - (posterior * score) @ reach.T, own, loading])


@compiled
def _evaluate(table: Floats, level: Floats, rows: Floats, columns: Floats) -> Floats:
    count, size = level.shape
    result, at = np.empty((3, count)), np.empty(table.shape[2])
    for n in range(count):
        row, down = cubic_weights(rows[n], table.shape[0])
        column, across = cubic_weights(columns[n], table.shape[1])
        for c in range(len(at)):
            at[c] = 0.0
        for a in range(4):
            for b in range(4 if columns[n] > 0 else 1):
                weight, node = down[a] * across[b], table[row + a, column + b]
                for c in range(len(at)):
                    at[c] += weight * node[c]
        square = cross = loading = log_volume = 0.0
        common = volume = 1.0
        for e in range(size):
            residual, own, load = at[1 + e] - level[n, e], at[1 + size + e], at[1 + 2 * size + e]
            square += residual * residual / own
            cross += residual * load / own
            common += load * load / own
            loading += load / size
            volume *= own
            if volume < 1e-200:
                log_volume += math.log(volume)
                volume = 1.0
        square -= cross * cross / common
        result[0, n] = at[0] - 0.5 * (square + log_volume + math.log(volume * common))
        result[1, n], result[2, n] = square, loading * cross / common
    return result
