"""A quick, robust fit around one guess at the orbits, in whose residuals the next one is sought.

Each planet is linear in its amplitudes and, near the guess, in its shape too. So the planets that
are known can still give way to a new one.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.values import Floats
from levitune.orbits.bad_points import expected_share, log_densities
from levitune.orbits.kepler import Shapes, orbit_basis
from levitune.orbits.likelihood import Noise, broad_sd
from levitune.orbits.series import OrbitPrior, Series

_ROUNDS = 8
_JITTER_Z = np.arange(-3.0, 8.0, 0.2)[:, None]
_GIVE = 0.15  # the prior sd of a change in eccentricity, or in cycles over the span
_STEP = 1e-4
_ROUNDEST = 1e-3  # a circle has no periastron to move


@dataclass(frozen=True)
class Baseline:
    """Columns have shape (columns, rows), and are scaled so that their priors are standard."""

    series: Series
    prior: OrbitPrior
    shapes: Shapes  # (planets,)
    noise: Noise
    planet_columns: list[Floats]
    signals: list[Floats]
    """Each planet's part of the fit."""
    trend: Floats
    residual: Floats

    @classmethod
    def of(cls, series: Series, prior: OrbitPrior) -> Self:
        """With no planet. It starts from the median scatter, so that a wild point has no say."""
        groups = [series.value[series.group == group] for group in range(series.groups)]
        centre = np.array([np.median(rows) for rows in groups])[series.group]
        jitter = 1.5 * np.median(np.abs(series.value - centre)) + np.median(series.sd)
        noise = Noise(np.full(series.groups, jitter), np.zeros(len(series.sd)))
        return cls.fit(series, prior, Shapes(*np.empty((3, 0))), noise)

    @classmethod
    def fit(cls, series: Series, prior: OrbitPrior, shapes: Shapes, noise: Noise) -> Self:
        """`noise` is a first guess."""
        broad, fixed = broad_sd(series, prior), series.fixed_sd * series.fixed.T
        shared = np.vstack([fixed, broad * prior.trend_columns(series)])
        shapes = shapes._replace(eccentricity=np.maximum(shapes.eccentricity, _ROUNDEST))
        curves = [_curves(series, *shape) for shape in zip(*shapes, strict=True)]
        planets = [broad * _loaded(series, each[0]) for each in curves]
        amplitudes, _ = _regress(np.vstack([shared, *planets]), series, noise)
        sizes = broad * amplitudes[len(shared) :].reshape(len(planets), series.amplitudes)
        planets = [
            np.vstack([own, *(size @ _loaded(series, change) for change in each[1:])])
            for own, size, each in zip(planets, sizes, curves, strict=True)
        ]
        columns = np.vstack([shared, *planets])
        for _ in range(_ROUNDS):
            amplitudes, leverage = _regress(columns, series, noise)
            residual = series.value - amplitudes @ columns
            before, noise = noise, _noise(series, prior, residual, leverage, noise)
            same_rows = np.array_equal(before.miss != 0, noise.miss != 0)
            if same_rows and np.allclose(before.jitter, noise.jitter, rtol=0.4):
                break
        parts = amplitudes[len(shared) :].reshape(len(planets), series.amplitudes + 3)
        signals = [part @ own for part, own in zip(parts, planets, strict=True)]
        trend = broad * amplitudes[len(fixed) : len(shared)]
        return cls(series, prior, shapes, noise, planets, signals, trend, residual)


def orthogonalised(columns: Floats) -> tuple[Floats, Floats]:
    """For whitened columns X: Q, such that 1 − QᵀQ inverts 1 + XᵀX, and the triangular factor."""
    q, r = np.linalg.qr(np.vstack([columns.T, np.eye(len(columns))]))
    return q[: columns.shape[1]].T, r


def _variance(series: Series, noise: Noise) -> Floats:
    return series.sd**2 + noise.jitter[series.group] ** 2 + noise.miss**2


def _regress(columns: Floats, series: Series, noise: Noise) -> tuple[Floats, Floats]:
    """The amplitudes, and each row's leverage."""
    sd = np.sqrt(_variance(series, noise))
    q, r = orthogonalised(columns / sd)
    amplitudes = np.linalg.solve(r, q @ (series.value / sd))
    return np.asarray(amplitudes, dtype=float), np.sum(q**2, axis=0)


def _noise(
    series: Series, prior: OrbitPrior, residual: Floats, leverage: Floats, noise: Noise
) -> Noise:
    """The likeliest jitters and bad rows, from how each row misses what the others foretell."""
    left = np.maximum(1 - leverage, 1e-9)
    miss, jitters = residual / left, prior.jitter.from_normal(_JITTER_Z)
    variance = series.sd**2 + jitters**2
    used = _variance(series, noise)
    spread = leverage / left * used / (used - noise.miss**2) * variance
    share = expected_share(prior.bad_share, np.sum(noise.miss != 0), len(miss))
    good, bad = log_densities(miss, variance, spread, share)
    member = series.group[:, None] == np.arange(series.groups)
    best = np.argmax(np.logaddexp(good, bad) @ member - 0.5 * _JITTER_Z**2, axis=0)
    is_bad = (bad > good)[best[series.group], np.arange(len(miss))]
    return Noise(jitters[best, 0], np.abs(miss) * is_bad, noise.shared)


def _curves(series: Series, period_d: float, e: float, phase: float) -> Floats:
    """An orbit's two curves (4, 2, rows), and three changes of them that the prior allows."""
    frequency = 1 / period_d
    give = np.array([_GIVE / max(series.span_d, period_d), _GIVE, _GIVE / math.tau])
    orbits = np.array([frequency, e, phase]) + _STEP * np.vstack([np.zeros(3), np.diag(give)])
    curves = orbit_basis(series.time_d, 1 / orbits[:, 0], *orbits.T[1:], velocity=series.velocity)
    # A later phase mostly turns one curve into the other, which the amplitudes can do already.
    turned = (curves[3, 0] + 1j * curves[3, 1]) * np.exp(-1j * _STEP * _GIVE)
    curves[3] = turned.real, turned.imag
    curves[1:] = (curves[1:] - curves[0]) / _STEP
    curves[3] /= e
    return curves


def _loaded(series: Series, curves: Floats) -> Floats:
    return (series.loading.T[:, None] * curves).reshape(series.amplitudes, -1)
