"""The verdict on each track, its own rate, and its normal approximation."""

import math

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.levitation import rates
from levitune.levitation.fit import Fit
from levitune.levitation.level import Level
from levitune.levitation.population import BAD_SHARES, ODD_SPREAD, Tracers

STATUSES = ("good", "bound", "stuck", "outlier", "mislinked")
GOOD, BOUND, STUCK, OUTLIER, MISLINKED = range(5)

_BOUND_LOG_WIDTH = 2.5
_LENIENCE = 1.15
_LOOSEST_SITE_VARIANCE = 4.0


def describe_tracers(fit: Fit, level: Level) -> Arrays:
    traces, count = fit.start.traces, len(fit.kept)
    tracers = fit.projection.tracers(fit.mode.centre)
    status, quantiles, site = _judge(tracers, level)

    def with_mislinked(values: Floats, fill: float) -> Floats:
        every = np.full(count, fill, dtype=values.dtype)
        every[fit.kept] = values
        return every

    typical = math.exp(level.mean)
    return {
        "particle": traces.particle,
        "tracer": traces.tracer,
        "ends_px": traces.ends_px,
        "status": with_mislinked(status, MISLINKED),
        "rate_q05": with_mislinked(quantiles[0], typical),
        "rate_per_s": with_mislinked(quantiles[1], typical),
        "rate_q95": with_mislinked(quantiles[2], typical),
        "site_mean": with_mislinked(site[0], 0.0),
        "site_variance": with_mislinked(site[1], np.inf),
    }


def _judge(tracers: Tracers, level: Level) -> tuple[Floats, Floats, Floats]:
    """Each tracer's status, the quantiles of its own rate, and its normal approximation."""
    width = math.hypot(level.spread, 0.0 if level.resolved else level.sd)
    good = tracers.good * rates.normal_weights(np.array(level.mean), width)
    odd = tracers.odd @ rates.normal_weights(np.array(level.mean), max(ODD_SPREAD, width))
    mass = good.sum(axis=1) + 1e-300
    # One experiment knows its spread only roughly, and cutting off the tails would shrink it.
    plausible = tracers.good @ rates.normal_weights(np.array(level.mean), _LENIENCE * width)
    share = BAD_SHARES[tracers.by_bad_share(level.spread).max(axis=(1, 2)).argmax()]
    plausible *= (1 - share) / share
    kinds = np.array([GOOD, OUTLIER, STUCK])[np.argmax([plausible, odd, tracers.stuck], axis=0)]

    own = np.cumsum(tracers.good + tracers.odd + 1e-30, axis=1, dtype=float)
    quantiles = (
        np.array(
            [np.interp(np.array([0.05, 0.5, 0.95]) * row[-1], row, rates.BINS) for row in own]
        ).T
        + rates.BIN_STEP / 2
    )
    bound = (kinds == GOOD) & (quantiles[2] - quantiles[0] > _BOUND_LOG_WIDTH)

    # The normal likelihood that, times the population, gives the exact mean and variance.
    offset = rates.BINS - level.mean
    mean = good @ offset / mass
    variance = np.maximum(good @ offset**2 / mass - mean**2, 1e-5)
    site_variance = 1 / np.maximum(1 / variance - width**-2, 1 / _LOOSEST_SITE_VARIANCE)
    site_mean = level.mean + mean * (1 + site_variance / width**2)
    site = np.array([site_mean, np.where(kinds == GOOD, site_variance, np.inf)])
    return np.where(bound, BOUND, kinds), np.exp(quantiles), site
