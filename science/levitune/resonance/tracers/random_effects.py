"""The tracers' deviations from the mean rate, integrated out across experiments jointly.

With ln λ = μ + u + e, where u stays with a tracer and e is fresh, the model is linear. Differences
between tracers speak of the two spreads alone, and the experiments' means are normal about μ with
an error that they largely share: the mean u of these particular tracers. Both parts are tabulated
over the two spreads.
"""

from dataclasses import dataclass

import numpy as np

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats
from levitune.resonance.measurements import Deviations, Measurements

MAX_TRACERS = 1000
_LEAST_SPREAD, _LOG_STEP = 0.01, 0.25
SPREADS = _LEAST_SPREAD * np.exp(_LOG_STEP * np.arange(22))


@dataclass(frozen=True)
class Effects:
    """For n pairs of spreads. All but the first are (E, n)."""

    log_likelihood: Floats
    """Of the differences between tracers."""
    shift: Floats
    """To add to each experiment's mean."""
    variance: Floats
    loading: Floats
    """On the standard normal error that the experiments share."""


class RandomEffects:
    def __init__(self, measurements: Measurements) -> None:
        count, followed = len(measurements), _followed(measurements)
        self.lasting = bool(followed)
        """Whether any tracer was seen twice, so that the two spreads can be told apart."""
        # By fresh and lasting spread: the log likelihood; the shifts, variances and loadings.
        table = np.zeros((len(SPREADS), len(SPREADS), 1 + 3 * count))
        total = np.hypot.outer(SPREADS, SPREADS) if followed else SPREADS[:, None]
        for index, tracers in enumerate(measurements.deviations):
            if tracers.informative and index not in followed:
                _, weight, average, scatter = alone(tracers, total)
                table[..., 0] += scatter
                table[..., 1 + index], table[..., 1 + count + index] = average, 1 / weight
        if followed:
            value, variance = _by_tracer(measurements, followed)
            columns = np.r_[0, 1 + np.add.outer(count * np.arange(3), followed).ravel()]
            table[..., columns] += [_tabulate(value, variance, fresh) for fresh in SPREADS]
        for index, tracers in enumerate(measurements.deviations):
            if tracers.averaged:
                table[..., 1 + count + index] = total**2 / tracers.averaged
            if tracers.averaged and followed:
                loading = _loading_of_a_mean(measurements, index, followed)
                table[..., 1 + count + index] -= loading**2
                table[..., 1 + 2 * count + index] = loading
        self._table = table
        sizes = [measurements.deviations[index] for index in followed]
        self._size_variance = max((each.size_sd**2 for each in sizes), default=0.0)
        self._size_effect = max(sum(each.size_effect for each in sizes) / (len(sizes) or 1), 0.0)

    def __call__(self, spread: Floats, lasting_share: Floats) -> Effects:
        fresh, lasting = spread**2 * (1 - lasting_share), spread**2 * lasting_share
        # Size lasts. If less lasts than size was to explain, correcting for it widened the rest.
        fresh += 2 * self._size_effect * np.maximum(self._size_variance - lasting, 0)
        rows, columns = (
            np.log(np.maximum(np.sqrt(variance), 1e-9) / _LEAST_SPREAD) / _LOG_STEP
            for variance in (fresh, lasting)
        )
        at = _interpolate(self._table, rows, columns)
        return Effects(at[0], *at[1:].reshape(3, -1, len(spread)))


def alone(tracers: Deviations, spread: Floats) -> tuple[Floats, ...]:
    """For an experiment by itself, at spreads of any shape; see `_weigh`."""
    return _weigh(tracers.value, tracers.variance + np.square(spread)[..., None])


def _weigh(value: Floats, variance: Floats) -> tuple[Floats, ...]:
    """Along the last axis: weights, their sum, the mean, and the scatter's log likelihood."""
    weight = 1 / variance
    total = weight.sum(axis=-1)
    average = (weight * value).sum(axis=-1) / total
    terms = np.log(np.where(weight > 0, weight / (2 * np.pi), 1))
    terms -= weight * (value - average[..., None]) ** 2
    return weight, total, average, 0.5 * (terms.sum(axis=-1) - np.log(total / (2 * np.pi)))


def _followed(measurements: Measurements) -> list[int]:
    """The latest informative experiments, if they have tracers in common; otherwise none."""
    chosen: list[int] = []
    seen: set[int] = set()
    repeats = 0
    for index in reversed(range(len(measurements))):
        labels = measurements.labels[index][np.isfinite(measurements.deviations[index].variance)]
        new = set(labels.tolist()) - seen
        if len(seen) + len(new) > MAX_TRACERS:
            break
        if len(labels):
            chosen.append(index)
        seen |= new
        repeats += len(labels) - len(new)
    return chosen[::-1] if repeats else []


def _loading_of_a_mean(measurements: Measurements, index: int, followed: list[int]) -> Floats:
    """For each lasting spread. The mean shares the u of those of its tracers that were followed."""
    labels = measurements.labels[index]
    known = np.unique(np.concatenate([measurements.labels[i] for i in followed]))
    return np.asarray(SPREADS * np.isin(labels, known).mean() / np.sqrt(len(known)))


def _by_tracer(measurements: Measurements, chosen: list[int]) -> tuple[Floats, Floats]:
    """Deviations and their variances, as (experiments, tracers)."""
    pairs = [(measurements.deviations[i], measurements.labels[i]) for i in chosen]
    names = np.unique(np.concatenate([label[np.isfinite(d.variance)] for d, label in pairs]))
    value = np.zeros((len(chosen), len(names)))
    variance = np.full(value.shape, np.inf)
    for row, (tracers, label) in enumerate(pairs):
        used = np.isfinite(tracers.variance)
        column = np.searchsorted(names, label[used])
        value[row, column], variance[row, column] = tracers.value[used], tracers.variance[used]
    return value, variance


def _tabulate(value: Floats, variance: Floats, fresh: float) -> Floats:
    """One row of the table, for every lasting spread."""
    weight, total, average, scatter = _weigh(value, variance + fresh**2)
    share = weight / total[:, None]
    information, axes = np.linalg.eigh(np.diag(weight.sum(axis=0)) - weight.T @ share)
    information = np.maximum(information, 0)
    score = (weight * (value - average[:, None])).sum(axis=0) @ axes
    posterior = 1 / (information + SPREADS[:, None] ** -2.0)  # variances of u along the axes
    volume = np.log1p(information * SPREADS[:, None] ** 2).sum(axis=1)
    log_scatter = scatter.sum() + 0.5 * (posterior @ score**2 - volume)

    # The means' covariance through u is close to rank one. The rest goes on the diagonal.
    reach = share @ axes
    direction = np.ones((len(SPREADS), len(value)))
    for _ in range(3):
        image = (direction @ reach * posterior) @ reach.T
        loading = image / np.sqrt((image * direction).sum(axis=1, keepdims=True))
        direction = loading / loading.max(axis=1, keepdims=True)
    own = 1 / total + np.maximum(posterior @ reach.T**2 - loading**2, 0)
    return np.column_stack([log_scatter, average - (posterior * score) @ reach.T, own, loading])


@compiled_helper
def _cubic_weights(place: float, count: int) -> tuple[int, tuple[float, float, float, float]]:
    """The first of four grid points and their Lagrange weights. Beyond the grid, its end."""
    place = min(max(place, 0.0), count - 1.0)
    first = min(max(int(place) - 1, 0), count - 4)
    a = place - first
    b, c, d = a - 1.0, a - 2.0, a - 3.0
    return first, (-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6)


@compiled
def _interpolate(table: Floats, rows: Floats, columns: Floats) -> Floats:
    result, at = np.empty((table.shape[2], len(rows))), np.empty(table.shape[2])
    for n in range(len(rows)):
        row, (w0, w1, w2, w3) = _cubic_weights(rows[n], table.shape[0])
        column, across = _cubic_weights(columns[n], table.shape[1])
        for c in range(len(at)):
            at[c] = 0.0
        for b in range(4):
            t0, t1 = table[row, column + b], table[row + 1, column + b]
            t2, t3 = table[row + 2, column + b], table[row + 3, column + b]
            for c in range(len(at)):
                at[c] += across[b] * (w0 * t0[c] + w1 * t1[c] + w2 * t2[c] + w3 * t3[c])
        for c in range(len(at)):
            result[c, n] = at[c]
    return result
