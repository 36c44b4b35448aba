"""The Kepler periodogram: the posterior over period, eccentricity and phase, cell by cell.

A grid fine enough for every peak would have 1e12 cells. So circular orbits are tried at every
period, and the cells that may hold much probability are divided along each axis, level by level,
until the odds are smooth across them. The levels together form a density that has every mode at
about its right weight, from which the sampler starts.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from levitune.base.errors import InputError
from levitune.base.values import Floats, Indices, Mask
from levitune.bayes.priors import LogUniform
from levitune.bayes.sampling.target import weigh
from levitune.orbits.kepler import MAX_ECCENTRICITY, Shapes
from levitune.orbits.search.trials import Trials
from levitune.orbits.settings import SHORTEST_PERIOD_D

Cells = NDArray[np.int64]

MAX_FREQUENCIES = 5_000_000
_PER_PEAK = 4  # cells in a frequency step of one cycle over the time span
_PER_E_FOLD = 12  # cells in period, where that is finer
_FEWEST_CELLS = 4
_COARSEST = (2, 3)  # cells in eccentricity and in phase
_MAX_LEVELS = 13
_SEARCH_LEVELS = 4  # in which a narrow peak may still look poor, so many cells are divided
_NARROWEST_BEAMS = (600, 150)  # cells divided at each level of the search, and at each later one
_VOLUME_COUNTS = 0.3
_OVERHEAD_POINTS = 40
_WORTH_DIVIDING = 18.0  # nats below the best cell
_SMOOTH = 1.35  # a good cell's odds over its siblings' mean
_KEPT_WHEN_DIVIDED = (0.002, 0.1)  # by a circle, which overrates its cell, and by other orbits
_FROM_SIBLINGS = 0.3
_SAFETY_SHARE = 0.01  # of the density, spread evenly over each level's cells


def shortest_period_d(span_d: float, *, velocity: bool) -> float:
    """Where a blind search starts. Orbits of under a day move a star too little to be seen."""
    return max(SHORTEST_PERIOD_D if velocity else 1.0, 1.05 * _PER_PEAK * span_d / MAX_FREQUENCIES)


def shapes_at(period_d: LogUniform, point: Floats) -> Shapes:
    """`point` (3, ...) is in the unit cube, on which the prior is uniform."""
    period = period_d.low * np.exp(math.log(period_d.high / period_d.low) * point[0])
    return Shapes(period, MAX_ECCENTRICITY * point[1], point[2])


class Scan(NamedTuple):
    """The odds for a circular orbit in each of the coarsest cells of period."""

    edges: Floats
    """As rising quantiles of the prior."""
    period_d: Floats
    log_odds: Floats

    @classmethod
    def of(cls, trials: Trials, period_d: LogUniform) -> Self:
        span_d, fastest, slowest = trials.series.span_d, 1 / period_d.low, 1 / period_d.high
        step = min(1 / (_PER_PEAK * max(span_d, 1e-9)), (fastest - slowest) / _FEWEST_CELLS)
        if (fastest - slowest) / step > MAX_FREQUENCIES:
            raise InputError(
                f"periods down to {period_d.low:g} d over a span of {span_d:.0f} d need more than "
                f"{MAX_FREQUENCIES:,} trial frequencies; search from "
                f"{1.05 * _PER_PEAK * span_d / MAX_FREQUENCIES:.2g} d or longer"
            )
        even = max(int((fastest - max(_PER_E_FOLD * step, slowest)) / step - 0.5), 0)
        edges = fastest - step * np.arange(even + 1)
        slow = max(math.ceil(_PER_E_FOLD * math.log(edges[-1] / slowest)), _FEWEST_CELLS)
        edges = np.concatenate([edges[:-1], np.geomspace(edges[-1], slowest, slow + 1)])
        middles = 2 / (edges[1:] + edges[:-1])
        log_odds = trials(Shapes(middles[even:], np.zeros(slow), np.zeros(slow)))
        if even:
            log_odds = np.concatenate([trials.circular(fastest - step / 2, -step, even), log_odds])
        return cls(np.log(fastest / edges) / math.log(fastest / slowest), middles, log_odds)

    @property
    def log_mass(self) -> Floats:
        return np.asarray(self.log_odds + np.log(np.diff(self.edges)))

    @property
    def log_total(self) -> float:
        """The odds for an orbit at any period."""
        return _log_sum(self.log_mass)

    def log_peak(self, period_d: float) -> float:
        """The odds for an orbit within half a cycle of this period, over the span."""
        cell, reach = int(np.searchsorted(self.period_d, period_d)), _PER_PEAK // 2
        return _log_sum(self.log_mass[max(cell - reach, 0) : cell + reach + 1])

    def peaks(self, count: int) -> Floats:
        """The periods of the heaviest, each over a cycle in the span from any other."""
        log_mass, found = self.log_mass, []
        for _ in range(count):
            found.append(best := int(np.argmax(log_mass)))
            log_mass[max(best - _PER_PEAK, 0) : best + _PER_PEAK + 1] = -np.inf
        return self.period_d[found]

    def thinned(self, count: int) -> Floats:
        """The period and odds (2, count) of the highest cell in each equal part of the prior."""
        starts = np.searchsorted(self.edges, np.arange(count) / count, side="right") - 1
        highest = np.maximum.reduceat(self.log_odds, starts)
        middles = (np.arange(count) + 0.5) / count, (self.edges[1:] + self.edges[:-1]) / 2
        return np.array([np.exp(np.interp(*middles, np.log(self.period_d))), highest])

    def share_of_aliases(self, span_d: float) -> float:
        """Of the odds, at periods over a cycle in the span from the heaviest peak."""
        weights = weigh(self.log_mass)[0]
        cycles = span_d / self.period_d
        return float(weights @ (np.abs(cycles - cycles[np.argmax(weights)]) > 1) / weights.sum())


@dataclass(frozen=True)
class Grid:
    """Level 0 has a cell for each period, level 1 divides the other axes, and the rest all."""

    edges: Floats
    level: int

    @cached_property
    def parts(self) -> Indices:
        """Into how many a cell of level 0 is divided along each axis: (3, 1)."""
        parts = np.array([1, *_COARSEST]) << self.level - 1 if self.level else np.ones(3, np.intp)
        return parts[:, None]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple((self.parts[:, 0] * (len(self.edges) - 1, 1, 1)).tolist())

    def index(self, cells: Cells) -> Cells:
        return np.array(np.unravel_index(cells, self.shape))

    def coarsest(self, cells: Cells) -> Cells:
        return cells // int(self.parts.prod())

    def log_volume(self, cells: Cells) -> Floats:
        coarse = self.coarsest(cells)
        return np.asarray(np.log((self.edges[coarse + 1] - self.edges[coarse]) / self.parts.prod()))

    def point_in(self, cells: Cells, rng: np.random.Generator) -> Floats:
        point = (self.index(cells) + rng.random((3, len(cells)))) / self.parts
        coarse = self.coarsest(cells)
        low, high = self.edges[coarse], self.edges[coarse + 1]
        point[0] = low + (high - low) * (point[0] - coarse)
        return np.asarray(point)

    def index_at(self, point: Floats) -> Cells:
        coarse = np.searchsorted(self.edges[1:-1], point[0], side="right")
        low, high = self.edges[coarse], self.edges[coarse + 1]
        within = np.clip([(point[0] - low) / (high - low), *point[1:]], 0, 1 - 1e-12)
        index: Cells = (within * self.parts).astype(np.int64)
        index[0] += coarse * self.parts[0]
        return index

    def shifted(self, index: Cells, steps: list[range]) -> Cells:
        """The cells at all these steps from each index, along the three axes: (n, steps)."""
        moved = tuple(index[..., None] + np.array(np.meshgrid(*steps)).reshape(3, 1, -1))
        return np.asarray(np.ravel_multi_index(moved, self.shape, mode=("clip", "clip", "wrap")))


class _Tried(NamedTuple):
    grid: Grid
    cells: Cells  # in rising order
    log_mass: Floats
    divided: Mask


class Level(NamedTuple):
    grid: Grid
    cells: Cells  # in rising order
    probability: Floats


@dataclass(frozen=True)
class Periodogram:
    """A normalised density on the unit cube of period, eccentricity and phase."""

    levels: list[Level]
    scan: Scan
    """With eccentricity and phase integrated out, wherever that may matter."""
    best: Floats
    """A point (3,) in the heaviest cell of the likeliest period."""

    @classmethod
    def search(cls, trials: Trials, work: float, rng: np.random.Generator) -> Self:
        """`work` limits the data points times the cells of each level."""
        circles = Scan.of(trials, trials.prior.period_d)
        found = _refine(trials, circles, work, rng)
        top = max(each.log_mass.max() for each in found)
        masses, by_period = [], np.where(found[0].divided, -np.inf, found[0].log_mass)
        for grid, cells, log_mass, divided in found:
            kept = np.where(divided, _KEPT_WHEN_DIVIDED[grid.level > 0], 1)
            masses.append(kept * np.exp(np.maximum(log_mass - top, -60)))
            if grid.level:
                np.logaddexp.at(by_period, grid.coarsest(cells[~divided]), log_mass[~divided])
        share = (1 - _SAFETY_SHARE * len(found)) / sum(mass.sum() for mass in masses)
        levels = [
            Level(each.grid, each.cells, share * mass + _SAFETY_SHARE / len(mass))
            for each, mass in zip(found, masses, strict=True)
        ]
        scan = circles._replace(log_odds=by_period - np.log(np.diff(circles.edges)))
        return cls(levels, scan, _heaviest(found, int(np.argmax(by_period)), rng))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        weights = np.array([level.probability.sum() for level in self.levels])
        points = []
        for level, number in zip(self.levels, rng.multinomial(count, weights), strict=True):
            cells = rng.choice(level.cells, number, p=level.probability / level.probability.sum())
            points.append(level.grid.point_in(cells, rng))
        return np.hstack(points)

    def log_density(self, point: Floats) -> Floats:
        finest = self.levels[-1].grid
        index, parts = finest.index_at(point), finest.parts
        coarse = index[0] // parts[0]
        density = self.levels[0].probability[coarse]
        rows = np.argsort(index[0])  # which makes the searches several times as fast
        index, within = index[:, rows], np.zeros(len(rows))
        for grid, cells, probability in self.levels[1:]:
            period, e, phase = index >> finest.level - grid.level
            own = (period * grid.shape[1] + e) * grid.shape[2] + phase
            at = np.minimum(np.searchsorted(cells, own), len(cells) - 1)
            within += (cells[at] == own) * probability[at] * grid.parts.prod()
        density[rows] += within
        return np.asarray(np.log(density) - self.levels[0].grid.log_volume(coarse))


def _refine(trials: Trials, circles: Scan, work: float, rng: np.random.Generator) -> list[_Tried]:
    widest = int(work / (8 * (len(trials.series.sd) + _OVERHEAD_POINTS)))
    grid, log_odds, roughness = Grid(circles.edges, 0), circles.log_odds, math.inf
    cells, found = np.arange(len(log_odds)), []
    while True:
        log_volume, divided = grid.log_volume(cells), np.zeros(len(cells), dtype=bool)
        found.append(_Tried(grid, cells, log_odds + log_volume, divided))
        searching = grid.level < _SEARCH_LEVELS
        if grid.level == _MAX_LEVELS - 1 or (roughness < _SMOOTH and not searching):
            return found

        # A small cell that fits well may hide a tall peak, so mass alone would be a poor guide.
        promise = log_odds + _VOLUME_COUNTS * log_volume
        worthy = int(np.sum(promise > promise.max() - _WORTH_DIVIDING))
        beam = max(
            min(worthy, widest if searching else widest // 6), _NARROWEST_BEAMS[not searching]
        )
        # A circle says least of all about the orbits in its cell.
        ranked = _highest(promise, beam if grid.level else 2 * beam)
        # A peak may straddle the border of the best cells.
        halo = grid.shifted(grid.index(cells[ranked[: beam // 30]]), [range(-1, 2)] * 3)
        parents = np.unique(np.concatenate([cells[ranked], halo.ravel()]))
        at = np.minimum(np.searchsorted(cells, parents), len(cells) - 1)
        divided[at[cells[at] == parents]] = True
        finer = Grid(grid.edges, grid.level + 1)
        ratio = finer.parts // grid.parts
        families = finer.shifted(ratio * grid.index(parents), [range(n) for n in ratio[:, 0]])
        grid, cells = finer, families.ravel()
        trial = shapes_at(trials.prior.period_d, grid.point_in(cells, rng))
        log_odds, roughness = _pool(trials(trial).reshape(families.shape))
        order = np.argsort(cells)
        cells, log_odds = cells[order], log_odds[order]


def _highest(values: Floats, count: int) -> Indices:
    """In falling order."""
    some = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return some[np.argsort(-values[some])]


def _heaviest(found: list[_Tried], period_cell: int, rng: np.random.Generator) -> Floats:
    options = []
    for grid, cells, log_mass, divided in found:
        if len(own := np.flatnonzero((grid.coarsest(cells) == period_cell) & ~divided)):
            best = own[np.argmax(log_mass[own])]
            options.append((log_mass[best], grid.point_in(cells[[best]], rng)[:, 0]))
    return max(options, key=lambda option: option[0])[1]


def _log_sum(log_values: Floats) -> float:
    return weigh(log_values)[1] + math.log(len(log_values))


def _pool(log_odds: Floats) -> tuple[Floats, float]:
    """Share the odds along each row of siblings, as each was tried at one point only.

    Also says how unevenly they lay between the siblings that fit best.
    """
    top = np.maximum(log_odds.max(axis=1, keepdims=True), -1e300)
    own = np.exp(np.maximum(log_odds - top, -60))
    mean = own.mean(axis=1, keepdims=True)
    weight = own * np.exp(np.maximum(top - top.max(), -60))
    pooled = top + np.log((1 - _FROM_SIBLINGS) * own + _FROM_SIBLINGS * mean)
    return pooled.ravel(), float(np.sum(weight * own / mean) / weight.sum())
