"""The likelihood of some planets' periods, eccentricities and phases, and of the jitters.

The amplitudes are integrated out exactly. What cannot be summed over in full (which rows are bad,
and which scale each planet's amplitudes have) is drawn from close to its posterior and weighted.
That leaves the likelihood unbiased, and the sampler exact: it is a pseudo-marginal method.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from levitune.base.values import Floats
from levitune.orbits.bad_points import expected_share
from levitune.orbits.jitter import JitterGuide
from levitune.orbits.kepler import Shapes
from levitune.orbits.regression import by_option, draw_amplitudes, integrate, reordered
from levitune.orbits.rows import Extents, Rows, Sums, fill_sums
from levitune.orbits.series import OrbitPrior, Series

_DRAWS_AT_ONCE = 1000
_UNIFORMS = 1 << 16
_BROAD = 10.0  # times the range of the data


class Noise(NamedTuple):
    """A guess that sets the weights of the first fit. A poor one only costs time."""

    jitter: Floats  # (groups,)
    miss: Floats  # (rows,): how far each row that seems bad is off, and zero for the others
    shared: float = 0.0  # the part of the jitter's variance that a night's rows have in common


class Completion(NamedTuple):
    """What goes with each draw, along the last axis."""

    fixed: Floats  # (columns, draws)
    orbital: Floats  # (planets, amplitudes, draws)
    trend: Floats  # (2, draws), and zero where a draw has none
    jitter: Floats  # (groups, draws)
    shared: Floats  # (draws,)


def broad_sd(series: Series, prior: OrbitPrior) -> float:
    """For an amplitude whose scale is not yet known."""
    return float(min(_BROAD * (np.ptp(series.value) + series.sd.min()), prior.scales[-1]))


class Likelihood:
    def __init__(
        self,
        series: Series,
        prior: OrbitPrior,
        planets: int,
        noise: Noise,
        rng: np.random.Generator,
    ) -> None:
        self.series, self.prior, self.planets = series, prior, planets
        self._order = np.argsort(series.night, kind="stable")
        self._broad = broad_sd(series, prior) ** 2
        scales = np.tile(prior.scales**2, (series.amplitudes, 1))
        each = scales, np.full(len(prior.scales), 1 / len(prior.scales))
        self._blocks = [each] * planets + [prior.trends] * prior.trend

        ordered, miss = series.take(self._order), noise.miss[self._order]
        fixed, rows = series.fixed.shape[1], len(miss)
        room = np.ones((planets * series.amplitudes, rows))
        columns = np.vstack([ordered.fixed.T, room, prior.trend_columns(ordered), ordered.value])
        trial_variance = ordered.sd**2 + noise.jitter[ordered.group] ** 2
        variances = [series.fixed_sd**2] * fixed + [self._broad] * (len(columns) - fixed)
        nights = _runs(series.night[self._order])
        self._rows = Rows(
            time_d=ordered.time_d,
            variance=ordered.sd**2,
            loading=ordered.loading.T.copy(),
            velocity=series.velocity,
            columns=np.ascontiguousarray(columns),
            fixed=fixed,
            extents=_extents(np.vstack([columns[:fixed] != 0, np.ones_like(columns[fixed:])])),
            groups=_runs(ordered.group),
            nights=nights[nights[:, 1] - nights[:, 0] > 1],
            weight=1 / (trial_variance + miss**2),
            trial_variance=trial_variance,
            precision=1 / np.array(variances),
            bad_shares=(prior.bad_share, expected_share(prior.bad_share, np.sum(miss != 0), rows)),
            uniform=1 - rng.random(_UNIFORMS),
        )
        widened = ordered.widened(miss)
        self._guide = JitterGuide.of(widened, self._rows.weight, prior.jitter, len(columns) - 1)

    def __call__(self, shapes: Shapes, distance: Floats) -> Floats:
        """`shapes` are (planets, draws), and `distance` (noise terms, draws) is standard normal.

        It places each jitter, as `jitter` explains, and then any part that nights share.
        """
        result: Floats = np.concatenate([fit for _, _, fit in self._parts(shapes, distance)])
        result[np.isnan(result)] = -np.inf
        return result

    def complete(
        self, shapes: Shapes, distance: Floats, rng: np.random.Generator
    ) -> tuple[Completion, Floats]:
        """Also gives, for each row, the share of the draws in which it is bad."""
        amplitudes, jitters, bad = [], [], np.zeros(len(self._order))
        for sums, variance, _ in self._parts(shapes, distance):
            amplitudes.append(draw_amplitudes(sums.gram, variance, rng))
            jitters.append(sums.jitter)
            bad[self._order] += sums.bad
        count, each = distance.shape[1], self.series.amplitudes
        ends = np.cumsum([self._rows.fixed, self.planets * each])
        fixed, orbital, trend = np.split(np.hstack(amplitudes), ends)
        orbital = orbital.reshape(self.planets, each, count)
        trend = trend if self.prior.trend else np.zeros((2, count))
        rest = Completion(fixed, orbital, trend, np.hstack(jitters), self._shared(distance))
        return rest, bad / count

    def _shared(self, distance: Floats) -> Floats:
        """Its prior is uniform."""
        return np.asarray(ndtr(distance[-1]) * (len(distance) > self.series.groups))

    def _parts(self, shapes: Shapes, distance: Floats) -> Iterator[tuple[Sums, Floats, Floats]]:
        """The sums, the amplitudes' prior variances and the log likelihood, in blocks of draws."""
        orbits, (size, rows) = np.array([1 / shapes[0], *shapes[1:]]), self._rows.columns.shape
        for start in range(0, distance.shape[1], _DRAWS_AT_ONCE):
            some, away = (x[..., start : start + _DRAWS_AT_ONCE].copy() for x in (orbits, distance))
            # A draw's own minor digits say where its random numbers begin, so it keeps them.
            places = (away[0] * 16 * _UNIFORMS).astype(np.int64) % _UNIFORMS
            count = len(places)
            gram, jitter = np.zeros((size, size, count)), np.empty((self.series.groups, count))
            sums = Sums(gram, np.empty(count), jitter, np.zeros(rows))
            fill_sums(self._rows, self._guide, some, away, self._shared(away), places, sums)
            uniform = self._rows.uniform[places - 1 - np.arange(len(self._blocks))[:, None]]
            variance, fit = self._integrate(gram, uniform)
            yield sums, variance, fit + sums.constant

    def _integrate(self, gram: Floats, uniform: Floats) -> tuple[Floats, Floats]:
        """Draw the prior variances of one block of amplitudes after another, and integrate."""
        chosen = [np.full((self._rows.fixed, gram.shape[2]), self.series.fixed_sd**2)]
        gram, volume = integrate(gram, chosen[0])
        log_weight, draws = -0.5 * np.log(volume).sum(axis=0), np.arange(gram.shape[2])
        for (variances, chance), pick in zip(self._blocks, uniform, strict=True):
            own, last = len(variances), len(gram) - 1
            later_first = reordered(gram, np.r_[own:last, :own, last])
            alone, _ = integrate(later_first, np.full((last - own, 1), self._broad))
            ratio, _ = by_option(alone, variances)
            running = np.cumsum(ratio * chance[:, None], axis=0)
            option = np.sum(running < pick * running[-1], axis=0)
            chosen.append(variances[:, option])
            gram, volume = integrate(gram, chosen[-1])
            log_weight += np.log(running[-1] / ratio[option, draws] / np.sqrt(volume.prod(axis=0)))
        return np.vstack(chosen), log_weight - 0.5 * gram[0, 0]


def _extents(present: np.ndarray) -> Extents:
    first, last = present.argmax(axis=1), present.shape[1] - present[:, ::-1].argmax(axis=1)
    return np.column_stack([first, last]).astype(np.uint64)


def _runs(rising: np.ndarray) -> Extents:
    ends = np.cumsum(np.bincount(rising))
    return np.column_stack([np.r_[0, ends[:-1]], ends]).astype(np.uint64)
