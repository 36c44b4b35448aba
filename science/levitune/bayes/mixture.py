"""A mixture of Student's t densities fitted to a cloud of points, to propose new ones."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats

_MAX_COMPONENTS = 24
_POINTS_PER_DIMENSION = 8
_ROUNDS = 3
_WHOLE_CLOUD_SHARE = 0.05


@dataclass(frozen=True)
class Mixture:
    weights: Floats  # (K,)
    centres: Floats  # (K, d)
    roots: Floats  # (K, d, d), lower Cholesky factors of the scale matrices

    @classmethod
    def fit(cls, points: Floats, rng: np.random.Generator) -> Self:
        """Cluster the points (n, d). One more component covers them all, for safety."""
        count, size = points.shape
        clusters = min(max(count // (_POINTS_PER_DIMENSION * (size + 1)), 1), _MAX_COMPONENTS)
        return cls(*_cluster(np.ascontiguousarray(points), rng.random(clusters)))

    @property
    def _freedom(self) -> int:
        # An even sum with the dimension makes the density an integer power.
        return 8 + int(self.centres.shape[1]) % 2

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        steps = rng.standard_normal((count, self.centres.shape[1]))
        stretch = np.sqrt(self._freedom / rng.chisquare(self._freedom, count))
        return _place(self.weights, self.centres, self.roots, rng.random(count), steps, stretch)

    def log_density(self, z: Floats) -> Floats:
        size, freedom = z.shape[1], self._freedom
        constant = math.lgamma((freedom + size) / 2) - math.lgamma(freedom / 2)
        constant -= size / 2 * math.log(freedom * math.pi)
        columns = np.ascontiguousarray(z.T)
        density = _density(columns, self.weights, self.centres, self.roots, freedom)
        return np.asarray(constant + np.log(density + 1e-300))


@compiled_helper
def _distance(columns: Floats, centre: Floats, root: Floats, work: Floats, out: Floats) -> float:
    """Fill `out` with squared Mahalanobis distances of columns (d, n); return det(root)."""
    size, count = columns.shape
    for n in range(count):
        out[n] = 0.0
    determinant = 1.0
    for i in range(size):
        determinant *= root[i, i]
        row, shift, scale = work[i], centre[i], 1.0 / root[i, i]
        for n in range(count):
            row[n] = columns[i, n] - shift
        for j in range(i):
            earlier, factor = work[j], root[i, j]
            for n in range(count):
                row[n] -= factor * earlier[n]
        for n in range(count):
            row[n] *= scale
            out[n] += row[n] * row[n]
    return determinant


@compiled
def _density(columns: Floats, weights: Floats, centres: Floats, roots: Floats, nu: int) -> Floats:
    size, count = columns.shape
    total, distance, work = np.zeros(count), np.empty(count), np.empty((size, count))
    term = np.empty(count)
    for k in range(len(weights)):
        height = weights[k] / _distance(columns, centres[k], roots[k], work, distance)
        for n in range(count):
            distance[n] = nu / (nu + distance[n])
            term[n] = height
        for _ in range((nu + size) // 2):
            for n in range(count):
                term[n] *= distance[n]
        for n in range(count):
            total[n] += term[n]
    return total


@compiled
def _place(
    weights: Floats, centres: Floats, roots: Floats, pick: Floats, steps: Floats, stretch: Floats
) -> Floats:
    count, size = steps.shape
    points = np.empty((count, size))
    for n in range(count):
        k, passed = 0, weights[0]
        while passed < pick[n] and k < len(weights) - 1:
            k += 1
            passed += weights[k]
        for i in range(size):
            step = 0.0
            for j in range(i + 1):
                step += roots[k, i, j] * steps[n, j]
            points[n, i] = centres[k, i] + stretch[n] * step
    return points


@compiled_helper
def _shape(points: Floats, labels: Floats, label: int, centre: Floats, root: Floats) -> int:
    """Fill in one cluster's centre and factor. Returns its size, or 0 if it has no volume."""
    count, size = points.shape
    members = 0
    for i in range(size):
        centre[i] = 0.0
        for j in range(size):
            root[i, j] = 0.0
    for n in range(count):
        if labels[n] == label:
            members += 1
            for i in range(size):
                centre[i] += points[n, i]
    if members < 3:
        return 0
    for i in range(size):
        centre[i] /= members
    for n in range(count):
        if labels[n] == label:
            for i in range(size):
                for j in range(i + 1):
                    root[i, j] += (points[n, i] - centre[i]) * (points[n, j] - centre[j])
    widen = (1.0 + 2.0 * size / members) / members
    # A handful of points says little about correlations.
    trust = 1.0 if members > 3 * size else members / (members + size)
    for i in range(size):
        floor = 1e-9 * root[i, i] * widen + 1e-24
        for j in range(i + 1):
            rest = root[i, j] * widen * (1.0 if i == j else trust)
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if i == j and rest <= floor:
                if label >= 0:
                    return 0
                rest = floor
            root[i, j] = np.sqrt(rest) if i == j else rest / root[j, j]
    return members


@compiled
def _cluster(points: Floats, picks: Floats) -> tuple[Floats, Floats, Floats]:
    """Classification EM with full covariances, seeded as in k-means++ to reach small modes."""
    count, size = points.shape
    last = len(picks)
    weights = np.zeros(last + 1)
    centres, roots = np.zeros((last + 1, size)), np.zeros((last + 1, size, size))
    labels = np.zeros(count)
    for n in range(count):
        labels[n] = -1.0
    _shape(points, labels, -1, centres[last], roots[last])
    columns, work, distance = np.empty((size, count)), np.empty((size, count)), np.empty(count)
    for i in range(size):
        for n in range(count):
            columns[i, n] = points[n, i]
    best = np.zeros(count)
    for n in range(count):
        best[n] = 1e9
    for k in range(last):
        remaining, seed = 0.0, 0
        for n in range(count):
            remaining += picks[k] * best[n] ** 2
        while seed < count - 1 and remaining > best[seed] ** 2:
            remaining -= best[seed] ** 2
            seed += 1
        _distance(columns, points[seed], roots[last], work, distance)
        for n in range(count):
            if distance[n] < best[n]:
                best[n], labels[n] = distance[n], k
    for k in range(last):
        weights[k] = _shape(points, labels, k, centres[k], roots[k])
    for _ in range(_ROUNDS):
        for n in range(count):
            best[n] = np.inf
        for k in range(last):
            if weights[k] > 0:
                volume = _distance(columns, centres[k], roots[k], work, distance)
                cost = 2.0 * np.log(volume / weights[k])
                for n in range(count):
                    if distance[n] + cost < best[n]:
                        best[n], labels[n] = distance[n] + cost, k
        for k in range(last):
            weights[k] = _shape(points, labels, k, centres[k], roots[k])
    weights[last] = _WHOLE_CLOUD_SHARE * count
    kept, total = 0, 0.0
    for k in range(last + 1):
        if weights[k] > 0:
            # Small modes are proposed more often than their share, or they would die out.
            weights[kept] = weights[k] + count / (2 * last) if k < last else weights[k]
            total += weights[kept]
            for i in range(size):
                centres[kept, i] = centres[k, i]
                for j in range(size):
                    roots[kept, i, j] = roots[k, i, j]
            kept += 1
    for k in range(kept):
        weights[k] /= total
    return weights[:kept], centres[:kept], roots[:kept]
