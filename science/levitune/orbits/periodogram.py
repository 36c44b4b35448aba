"""The Kepler periodogram: the posterior over period, eccentricity and phase, cell by cell.

A grid fine enough for every peak would have 1e12 cells. So a coarse grid covers the whole prior,
and the cells that may hold much probability are halved along each axis, level by level, until the
likelihood is smooth across them. The levels together form a density that has every mode at about
its right weight, from which the sampler starts.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from levitune.base.errors import InputError
from levitune.base.values import Floats
from levitune.bayes.priors import LogUniform
from levitune.orbits.kepler import MAX_ECCENTRICITY
from levitune.orbits.likelihood import Likelihood, Shapes

Cells = NDArray[np.int64]

MAX_FREQUENCIES = 1_000_000
_PER_PEAK = 4  # cells in a frequency step of one cycle over the time span
_PER_E_FOLD = 12  # cells in period, where that is finer
_COARSEST = (2, 3)  # cells in eccentricity and in phase
_MAX_LEVELS = 12
_SEARCH_LEVELS = 3  # in which a narrow peak may still look poor, so many cells are halved
_NARROWEST_BEAM = 1000  # cells halved at each level
_VOLUME_COUNTS = 0.3
_WORK_PER_LEVEL = 2.5e7  # data points times cells
_OVERHEAD_POINTS = 40
_WORTH_HALVING = 18.0  # nats below the best cell
_SMOOTH = 1.35  # a good cell's likelihood over its siblings' mean
_KEPT_WHEN_HALVED = 0.1
_FROM_SIBLINGS = 0.3
_SAFETY_SHARE = 0.01  # of the density, spread evenly over each level's cells


def period_edges(period_d: LogUniform, span_d: float) -> Floats:
    """The edges of the coarsest cells, as rising quantiles of the prior."""
    e_folds = math.log(period_d.high / period_d.low)
    step = 1 / (_PER_PEAK * max(span_d, period_d.low))
    if 1 / (period_d.low * step) > MAX_FREQUENCIES:
        shortest = _PER_PEAK * span_d / MAX_FREQUENCIES
        raise InputError(
            f"periods down to {period_d.low:g} d over a span of {span_d:.0f} d need more than "
            f"{MAX_FREQUENCIES:,} trial frequencies; search from {shortest:.2g} d or longer"
        )
    fine = np.linspace(0, 1, 4000)
    cells = _PER_E_FOLD * e_folds * fine - np.exp(-e_folds * fine) / (period_d.low * step)
    return np.interp(np.linspace(cells[0], cells[-1], int(np.ptp(cells)) + 5), cells, fine)


def shapes_at(period_d: LogUniform, point: Floats) -> Shapes:
    """`point` (3, n) is in the unit cube, on which the prior is uniform."""
    period = period_d.low * np.exp(math.log(period_d.high / period_d.low) * point[0])
    return Shapes(period, MAX_ECCENTRICITY * point[1], point[2])


@dataclass(frozen=True)
class Grid:
    edges: Floats
    level: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(size << self.level for size in (len(self.edges) - 1, *_COARSEST))

    def index(self, cells: Cells) -> Cells:
        return np.array(np.unravel_index(cells, self.shape))

    def log_volume(self, cells: Cells) -> Floats:
        coarse = cells // math.prod(self.shape[1:]) >> self.level
        cells_within = math.prod(_COARSEST) * 8.0**self.level
        return np.asarray(np.log(np.diff(self.edges)[coarse] / cells_within))

    def point_in(self, cells: Cells, rng: np.random.Generator) -> Floats:
        point = (self.index(cells) + rng.random((3, len(cells)))) / np.array(self.shape)[:, None]
        point[0] = np.interp(point[0], np.linspace(0, 1, len(self.edges)), self.edges)
        return np.asarray(point)

    def cell_at(self, point: Floats) -> Cells:
        along = np.interp(point[0], self.edges, np.linspace(0, 1, len(self.edges)))
        index = (np.array([along, *point[1:]]) * np.array(self.shape)[:, None]).astype(np.int64)
        return np.asarray(np.ravel_multi_index(tuple(index), self.shape, mode="clip"))

    def shifted(self, index: Cells, steps: range) -> Cells:
        """The cells at all these steps from each index, along every axis: (n, steps³)."""
        offsets = np.array(np.meshgrid(steps, steps, steps)).reshape(3, 1, -1)
        moved = tuple(index[..., None] + offsets)
        return np.asarray(np.ravel_multi_index(moved, self.shape, mode=("clip", "clip", "wrap")))


@dataclass(frozen=True)
class Level:
    grid: Grid
    cells: Cells  # in rising order
    probability: Floats


@dataclass(frozen=True)
class Periodogram:
    """A normalised density on the unit cube of period, eccentricity and phase."""

    levels: list[Level]
    log_odds: Floats
    """ln p(data | period) in each of the coarsest period cells, all else integrated out."""

    @classmethod
    def search(cls, likelihood: Likelihood, rng: np.random.Generator) -> Self:
        edges = period_edges(likelihood.prior.period_d, likelihood.series.span_d)
        found = _refine(likelihood, edges, rng)
        total = logsumexp(np.concatenate([log_mass for _, _, log_mass, _ in found]))
        levels, by_period = [], np.full(len(edges) - 1, -np.inf)
        for grid, cells, log_mass, halved in found:
            mass = np.exp(np.maximum(log_mass - total, -60)) * np.where(
                halved, _KEPT_WHEN_HALVED, 1
            )
            levels.append((grid, cells, mass))
            coarse = grid.index(cells[~halved])[0] >> grid.level
            np.logaddexp.at(by_period, coarse, log_mass[~halved])
        share = (1 - _SAFETY_SHARE * len(levels)) / sum(mass.sum() for _, _, mass in levels)
        mixed = [Level(g, c, share * mass + _SAFETY_SHARE / len(c)) for g, c, mass in levels]
        return cls(mixed, by_period - np.log(np.diff(edges)))

    def peaks(self, count: int) -> tuple[Floats, Floats]:
        """The highest cell in each of `count` equal parts of the prior: its quantile and odds."""
        edges = self.levels[0].grid.edges
        middles = (edges[1:] + edges[:-1]) / 2
        ranked = np.argsort(-self.log_odds)
        best = ranked[np.unique((middles[ranked] * count).astype(int), return_index=True)[1]]
        return middles[best], self.log_odds[best]

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        weights = np.array([level.probability.sum() for level in self.levels])
        points = []
        for level, number in zip(self.levels, rng.multinomial(count, weights), strict=True):
            cells = rng.choice(level.cells, number, p=level.probability / level.probability.sum())
            points.append(level.grid.point_in(cells, rng))
        return np.hstack(points)

    def log_density(self, point: Floats) -> Floats:
        density = np.zeros(point.shape[1])
        finest = self.levels[-1].grid
        index = finest.index(finest.cell_at(point))
        for level in self.levels:
            grid = level.grid
            cells = np.ravel_multi_index(tuple(index >> finest.level - grid.level), grid.shape)
            at = np.minimum(np.searchsorted(level.cells, cells), len(level.cells) - 1)
            density += (level.cells[at] == cells) * level.probability[at] * 8.0**grid.level
        coarsest = self.levels[0].grid
        return np.log(density) - coarsest.log_volume(coarsest.cell_at(point))


def _refine(
    likelihood: Likelihood, edges: Floats, rng: np.random.Generator
) -> list[tuple[Grid, Cells, Floats, NDArray[np.bool_]]]:
    """For each level: its cells, the log of their masses, and which of them were halved."""
    points = len(likelihood.series.sd) + _OVERHEAD_POINTS
    widest = max(int(_WORK_PER_LEVEL / (8 * points)), 3 * _NARROWEST_BEAM)
    grid = Grid(edges, 0)
    families = np.arange(math.prod(grid.shape)).reshape(-1, math.prod(_COARSEST))
    found = []
    while True:
        cells = families.ravel()
        trial = shapes_at(likelihood.prior.period_d, grid.point_in(cells, rng))
        log_fit, roughness = _pool(likelihood(trial).reshape(families.shape))
        order = np.argsort(cells)
        cells, log_fit = cells[order], log_fit[order]
        log_volume, halved = grid.log_volume(cells), np.zeros(len(cells), dtype=bool)
        found.append((grid, cells, log_fit + log_volume, halved))
        searching = grid.level < _SEARCH_LEVELS
        if grid.level == _MAX_LEVELS - 1 or (roughness < _SMOOTH and not searching):
            return found

        # A small cell that fits well may hide a tall peak, so mass alone would be a poor guide.
        promise = log_fit + _VOLUME_COUNTS * log_volume
        worthy = np.sum(promise > promise.max() - _WORTH_HALVING)
        beam = max(min(worthy, widest if searching else widest // 6), _NARROWEST_BEAM)
        ranked = np.argsort(-promise)[:beam]
        # A peak may straddle the border of the best cells.
        halo = grid.shifted(grid.index(cells[ranked[: beam // 30]]), range(-1, 2))
        parents = np.unique(np.concatenate([cells[ranked], halo.ravel()]))
        halved[:] = np.isin(cells, parents, assume_unique=True)
        index, grid = grid.index(parents), Grid(edges, grid.level + 1)
        families = grid.shifted(2 * index, range(2))


def _pool(log_fit: Floats) -> tuple[Floats, float]:
    """Share the likelihood along each row of siblings, as each was tried at one point only.

    Also says how unevenly it lay between the siblings that fit best.
    """
    top = np.maximum(log_fit.max(axis=1, keepdims=True), -1e300)
    own = np.exp(np.maximum(log_fit - top, -60))
    mean = own.mean(axis=1, keepdims=True)
    weight = own * np.exp(np.maximum(top - top.max(), -60))
    pooled = top + np.log((1 - _FROM_SIBLINGS) * own + _FROM_SIBLINGS * mean)
    return pooled.ravel(), float(np.sum(weight * own / mean) / weight.sum())
