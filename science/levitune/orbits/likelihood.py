"""The likelihood of a period, eccentricity and phase, with the amplitudes integrated out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from levitune.base.values import Floats
from levitune.orbits.jitter import JitterGuide
from levitune.orbits.kepler import orbit_basis
from levitune.orbits.regression import gram_matrix, integrate, residuals, solve
from levitune.orbits.series import OrbitPrior, Series

_CELLS_AT_ONCE = 1 << 16  # rows × orbits, to stay in the processor's cache


class Shapes(NamedTuple):
    """Trial orbits, without their amplitudes."""

    period_d: Floats
    eccentricity: Floats
    phase: Floats
    """The mean anomaly at the series' epoch, in turns."""

    def take(self, index: slice | np.ndarray) -> "Shapes":
        return Shapes(*(column[index] for column in self))


class Likelihood:
    """With `planet` false, the orbital amplitudes are zero."""

    def __init__(self, series: Series, prior: OrbitPrior, *, planet: bool = True) -> None:
        self.series, self.prior = series, prior
        self._fixed = series.fixed.shape[1]
        self._scales = prior.scales if planet else np.zeros(1)
        self._guide = JitterGuide(series, prior.jitter, self._fixed + planet * series.amplitudes)

    def __call__(self, shapes: Shapes, distance: Floats | None = None) -> Floats:
        """`distance` (groups, orbits) places the jitter, as `JitterGuide` explains.

        At zero, the default, the result is close to the likelihood with jitter integrated out.
        """
        parts = []
        for gram, _, constant in self._blocks(shapes, distance):
            by_scale = self._by_scale(gram)
            top = by_scale.max(axis=0)
            mean = np.exp(np.maximum(by_scale - top, -60)).mean(axis=0)
            parts.append(constant + top + np.log(mean))
        result: Floats = np.concatenate(parts)
        result[np.isnan(result)] = -np.inf
        return result

    def complete(
        self, shapes: Shapes, distance: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Draw each orbit's amplitudes (columns, orbits), and give its jitters (groups, orbits)."""
        amplitudes, jitters = [], []
        for gram, jitter, _ in self._blocks(shapes, distance):
            by_scale = self._by_scale(gram.copy())
            scale = self._scales[np.argmax(by_scale + rng.gumbel(size=by_scale.shape), axis=0)]
            variance = self._variance(scale)
            amplitudes.append(solve(gram, variance, rng.standard_normal(variance.shape)))
            jitters.append(jitter)
        return np.hstack(amplitudes), np.hstack(jitters)

    def _blocks(
        self, shapes: Shapes, distance: Floats | None
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The Gram matrix, the jitters and the likelihood's other terms, a few orbits at a time."""
        series, total = self.series, len(shapes.period_d)
        if distance is None:
            distance = np.zeros((series.groups, total))
        size = int(np.clip(_CELLS_AT_ONCE // len(series.sd) // 64 * 64, 128, 2048))
        for part in (slice(start, start + size) for start in range(0, total, size)):
            basis = orbit_basis(series.time_d, *shapes.take(part), velocity=series.velocity)
            count = basis.shape[2]
            gram, _ = gram_matrix(series, basis, np.repeat(self._guide.trial[:, None], count, 1))
            best = solve(gram, self._variance(np.full(count, self._scales[-1])))
            jitter, factor = self._guide.place(residuals(series, basis, best), distance[:, part])
            gram, log_variance = gram_matrix(series, basis, jitter)
            yield gram, jitter, factor - 0.5 * log_variance

    def _by_scale(self, gram: Floats) -> Floats:
        """The log marginal likelihood for each scale of the amplitudes: (scales, orbits)."""
        fixed, count = self._fixed, gram.shape[2]
        log_volume = integrate(gram, np.full((fixed, count), self.series.fixed_sd**2))
        rest = np.concatenate([gram[fixed:, fixed:]] * len(self._scales), axis=2)
        variance = np.broadcast_to(np.repeat(self._scales**2, count), rest[1:, 0].shape)
        penalty = integrate(rest, variance) + rest[-1, -1]
        return np.asarray(-0.5 * (penalty.reshape(-1, count) + log_volume))

    def _variance(self, scale: Floats) -> Floats:
        fixed = np.full((self._fixed, len(scale)), self.series.fixed_sd**2)
        return np.vstack([fixed, *[scale**2] * self.series.amplitudes])
