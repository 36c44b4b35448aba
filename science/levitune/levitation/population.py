"""An experiment's tracers as draws from a population, most of them good and a few not."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from levitune.base.values import Floats, Mask
from levitune.levitation import rates
from levitune.levitation.start import GAIN, LOG_SHORTFALL, ONSET, Start
from levitune.levitation.whitening import Noise, whitened_products

BAD_SHARES, _BAD_SHARE_PRIOR = (0.005, 0.1, 0.35), (0.7, 0.27, 0.03)
"""An experiment's share of bad tracers is one of these. A single value would either cut the tails
off a clean population or let many bad tracers pass for a wide one."""
_STUCK_AMONG_BAD = 0.3
ODD_SPREAD = 1.5
"""An odd tracer, such as a doublet or one that drags, has this spread in ln λ and any gain."""
ODD_GAIN_SCATTER = 0.5

LEVEL_STEP = 0.0625
LEVELS = np.arange(rates.LOWEST, rates.HIGHEST + LEVEL_STEP / 2, LEVEL_STEP)
"""The values of μ at which likelihoods are tabulated."""


@cache
def level_weights(*spreads: float) -> Floats:
    """Normal weights of shape (bins, levels × spreads)."""
    weights = rates.normal_weights(LEVELS[:, None], np.array(spreads))
    return weights.reshape(len(rates.BINS), -1).astype(np.float32)


@dataclass(frozen=True)
class Tracers:
    """Likelihoods of J traces over exp(`log_scale`); the bad kinds are times their shares."""

    good: Floats  # (J, bins)
    odd: Floats  # (J, bins)
    stuck: Floats  # (J,)
    log_scale: Floats  # (J,)

    def by_level(self, *spreads: float) -> tuple[Floats, Floats]:
        """Each trace's likelihood if good, (J, levels, spreads), and if not, (J, levels)."""

        def integrate(likelihood: Floats, weights: Floats) -> Floats:
            used = np.flatnonzero(likelihood.any(axis=0))
            span = slice(used[0], used[-1] + 1) if len(used) else slice(0)
            return likelihood[:, span] @ weights[span]

        good = integrate(self.good, level_weights(*spreads)).reshape(-1, len(LEVELS), len(spreads))
        return good, integrate(self.odd, level_weights(ODD_SPREAD)) + self.stuck[:, None] + 1e-16

    def by_bad_share(self, *spreads: float) -> Floats:
        """ln p(traces, bad share | μ, σ), of shape (shares, levels, spreads)."""
        good, bad = self.by_level(*spreads)
        terms, either = [], np.empty_like(good)
        for share, prior in zip(BAD_SHARES, _BAD_SHARE_PRIOR, strict=True):
            np.add(good, share / (1 - share) * bad[:, :, None], out=either)
            constant = math.log(prior) + len(good) * math.log1p(-share) + self.log_scale.sum()
            terms.append(np.log(either, out=either).sum(axis=0).astype(float) + constant)
        return np.array(terms)

    def log_likelihood(self, *spreads: float) -> Floats:
        """ln p(traces | μ, σ), of shape (levels, spreads)."""
        return log_sum(self.by_bad_share(*spreads))


def log_sum(terms: Floats) -> Floats:
    """ln Σ exp over the first axis, without the overhead of scipy's."""
    top = terms.max(axis=0)
    return np.asarray(top + np.log(np.exp(np.maximum(terms - top, -50)).sum(axis=0)))


class Projection:
    """The traces against the model at every rate, linear in the shared unknowns near `around`."""

    def __init__(self, start: Start, kept: Mask, noise: Noise, around: Floats) -> None:
        self.start, self.around = start, around
        course = start.timing.course(rates.NODES, *physical(around))
        columns = [course.size, course.by_onset, course.by_shortfall, course.by_curvature]
        noise = Noise(noise.variance_px2[kept], noise.wander_px2_s, noise.start_px2)
        self._grams, self._log_norm = whitened_products(
            start.traces.size_px[kept], columns, course, noise
        )
        self._stuck = self._log_norm[:, 0] - 0.5 * self._grams[:, -1, -1, 0]

    @cached_property
    def _amplitude_variance(self) -> float:
        explained = self._grams[:, 0, -1] ** 2 / np.maximum(self._grams[:, 0, 0], 1e-9)
        return max(float(explained.max(axis=1).mean()), 1.0)

    def tracers(self, shared: Floats) -> Tracers:
        mix = np.r_[1.0, np.subtract(physical(shared), physical(self.around))]
        gain, scatter = self.start.gain_px_s, self.start.gain_scatter

        def likelihood(mean: float, variance: float) -> tuple[Floats, Floats]:
            at_nodes = rates.log_likelihoods(
                self._grams, self._log_norm, mix, mean, variance, scatter is None
            )
            return rates.bin_means(at_nodes)

        if scatter is None:
            good, good_scale = odd, odd_scale = likelihood(0.0, self._amplitude_variance)
        else:
            good, good_scale = likelihood(gain * shared[GAIN], (gain * scatter) ** 2)
            odd, odd_scale = likelihood(gain, (gain * max(ODD_GAIN_SCATTER, scatter)) ** 2)
        scale = np.maximum(np.maximum(good_scale, odd_scale), self._stuck)

        def scaled(values: Floats, own_scale: Floats, share: float) -> Floats:
            values = values * (share * np.exp(own_scale - scale))[:, None]
            return (values * (values > 1e-14)).astype(np.float32)

        return Tracers(
            good=scaled(good, good_scale, 1.0),
            odd=scaled(odd, odd_scale, 1 - _STUCK_AMONG_BAD),
            stuck=scaled(np.ones((1, 1)), self._stuck, _STUCK_AMONG_BAD)[:, 0],
            log_scale=scale,
        )


def physical(shared: Floats) -> tuple[float, float, float]:
    """The onset, the shortfall and the curvature."""
    return float(shared[ONSET]), math.exp(min(shared[LOG_SHORTFALL], 10)), float(shared[-1])
