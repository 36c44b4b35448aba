"""The odds for one more orbit in a baseline's residuals, for very many trial orbits.

They only say where the sampler starts, so they may be rough: the weights keep their proportions
whatever the jitter, rows that share a night simply count for less, and the trend has one scale.
"""

import math

import numpy as np

from levitune.base.values import Floats
from levitune.orbits.jitter import jitter_posterior, mean_precision
from levitune.orbits.kepler import Shapes, orbit_basis
from levitune.orbits.regression import by_option
from levitune.orbits.search.baseline import Baseline, orthogonalised

_CELLS_AT_ONCE = 1 << 15  # rows × orbits, to stay in the processor's cache
_TRIALS_AT_ONCE = 2048
_WAVES_AT_ONCE = 1 << 21  # complex numbers in one array
_TREND_CHANCE = 0.3
_FAR_TOO_LARGE = 3.0  # an amplitude's scale, in ranges of the residuals
_BAD_ROW_Z = 2.5  # a bad row keeps so much pull, for it may be a periastron passage
_WILD_Z = 8.0  # beyond which it loses that, since the other rows would show such an orbit
_LOG_SHARES_LEFT = -(np.linspace(5, 0, 60) ** 2)  # of χ², at the nodes of a table


class Trials:
    """With `instead_of`, that planet is sought again beside the others."""

    def __init__(self, baseline: Baseline, instead_of: int | None = None) -> None:
        self.series, self.prior = series, prior = baseline.series, baseline.prior
        noise, others = baseline.noise, np.bincount(series.night)[series.night] - 1
        jitter = noise.jitter[series.group]
        wild = np.maximum(noise.miss / (_WILD_Z * np.hypot(series.sd, jitter)), 1)
        stated = series.sd**2 + (wild * noise.miss / _BAD_ROW_Z) ** 2
        weight = 1 / (stated + jitter**2 * (1 + noise.shared * others))
        worth = weight * (stated + jitter**2)
        trend = prior.trend_columns(series)
        value = baseline.residual + baseline.trend @ trend
        if instead_of is not None:
            value = value + baseline.signals[instead_of]
        known = [own for k, own in enumerate(baseline.planet_columns) if k != instead_of]
        trend_sd = math.sqrt(np.sum(baseline.trend**2) + 1 / weight.mean())
        columns = np.vstack([series.fixed_sd * series.fixed.T, *known, trend_sd * trend])
        root = np.sqrt(weight)
        q, r = orthogonalised(columns * root)
        # The products of a trial curve with these give its own with the nuisances and the data.
        probes = np.vstack([q, value * root]) * root
        self._probes = (series.loading.T[:, None] * probes).reshape(-1, len(weight))
        self._weights = series.loading.T**2 * weight
        scales = prior.scales[
            : np.searchsorted(prior.scales, _FAR_TOO_LARGE * np.ptp(value / wild**2)) + 1
        ]
        self._variances = np.tile(scales**2, (series.amplitudes, 1))

        # Without the trend and with it: the columns used, their part in the data, and the chance.
        self._explained, self._square = q @ (value * root), float(weight @ value**2)
        steady, log_volumes = len(q) - len(trend), np.log(np.abs(np.diag(r)))
        self._cases = [(slice(steady), math.log(1 - _TREND_CHANCE))]
        if prior.trend:
            chance = math.log(_TREND_CHANCE) - log_volumes[steady:].sum()
            self._cases.append((slice(steady, None), chance))
        falls = np.cumsum([np.sum(self._explained[used] ** 2) for used, _ in self._cases])
        left = np.maximum(self._square - falls, 1e-9)

        unit, freedom = worth.sum() / weight.sum(), max(worth.sum() - np.sum(q[:steady] ** 2), 0.0)
        own = float(weight @ stated / weight.sum())
        self._nodes = math.log(left[0]) + _LOG_SHARES_LEFT
        squares = unit * np.exp(self._nodes)
        self._log_fit, density = jitter_posterior(prior.jitter, own, freedom, squares)
        self._precision = unit * mean_precision(prior.jitter, own, density)
        fits = np.interp(np.log(left), self._nodes, self._log_fit)
        self._log_none = np.logaddexp.reduce(fits + [chance for _, chance in self._cases])

    def __call__(self, shapes: Shapes) -> Floats:
        """The log of the odds for each orbit."""
        series, total, odds = self.series, len(shapes.period_d), []
        size = max(_CELLS_AT_ONCE // len(series.sd), 16)
        for start in range(0, total, _TRIALS_AT_ONCE):
            some, sums = shapes.take(slice(start, start + _TRIALS_AT_ONCE)), []
            for part in range(0, len(some.period_d), size):
                few = some.take(slice(part, part + size))
                basis = orbit_basis(series.time_d, *few, velocity=series.velocity)
                c, s = basis.transpose(1, 2, 0)
                squares = [self._weights @ product for product in (c * c, c * s, s * s)]
                sums.append(np.vstack([self._probes @ c, self._probes @ s, *squares]))
            odds.append(self._odds(np.hstack(sums)))
        return np.concatenate(odds)

    def circular(self, first: float, step: float, count: int) -> Floats:
        """The same for circular orbits at even steps of frequency, by products of matrices."""
        turn = 2j * math.pi * self.series.time_d
        most = _WAVES_AT_ONCE // len(turn)
        width = min(math.isqrt(count * len(self._probes)) + 1, most)
        near = _powers(np.exp(turn * step), width).T
        near_twice, wave, odds = near * near, np.exp(turn * first), []
        stride = near[:, -1] * np.exp(turn * step)
        total = self._weights.sum(axis=1, keepdims=True)
        runs = max(min(_TRIALS_AT_ONCE // width, most // len(self._probes)), 1)
        for start in range(0, count, runs * width):
            far = wave * _powers(stride, min(runs, math.ceil((count - start) / width)))
            wave = far[-1] * stride
            once, twice = (
                ((rows[:, None] * a).reshape(-1, len(turn)) @ b).reshape(len(rows), -1)
                for rows, a, b in ((self._probes, far, near), (self._weights, far**2, near_twice))
            )
            squares = (total + twice.real) / 2, twice.imag / 2, (total - twice.real) / 2
            odds.append(self._odds(np.vstack([once.real, once.imag, *squares])))
        return np.concatenate(odds)[:count]

    def _odds(self, sums: Floats) -> Floats:
        """`sums` holds the curves' products with the probes, and then with each other."""
        axes, size, count = len(self._weights), self.series.amplitudes, sums.shape[1]
        by_axis = sums[: -3 * axes].reshape(2, axes, -1, count).swapaxes(0, 1)
        probed = by_axis.reshape(size, -1, count)
        gram = np.zeros((size + 1, size + 1, count))
        for axis, squares in enumerate(sums[-3 * axes :].reshape(3, axes, count).swapaxes(0, 1)):
            a, b = 2 * axis, 2 * axis + 1
            gram[a, a], gram[a, b], gram[b, b] = squares
        gram[:-1, -1], gram[-1, -1] = probed[:, -1], self._square
        log_odds, scales = [], len(self.prior.scales)
        for used, chance in self._cases:
            taken, explained = probed[:, :-1][:, used], self._explained[used]
            for a in range(size):
                gram[a, a:-1] -= np.einsum("mn,bmn->bn", taken[a], taken[a:])
            gram[:-1, -1] -= explained @ taken
            gram[-1, -1] -= explained @ explained
            square = np.maximum(-2 * by_option(gram, self._variances[:, -1:])[1], 1e-9)
            log_square = np.log(square)
            precision = np.interp(log_square, self._nodes, self._precision)
            ratio, log_factor = by_option(gram * precision, self._variances)
            amplitudes = np.log(ratio.sum(axis=0) / scales) + log_factor + 0.5 * precision * square
            log_odds.append(chance + amplitudes + np.interp(log_square, self._nodes, self._log_fit))
        return np.asarray(np.logaddexp.reduce(log_odds) - self._log_none)


def _powers(base: np.ndarray, count: int) -> np.ndarray:
    """Shape (count, rows), from the power 0."""
    return np.cumprod(np.vstack([np.ones_like(base), np.tile(base, (count - 1, 1))]), axis=0)
