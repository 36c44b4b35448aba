"""One experiment reduced to a table over (μ, σ), with what is known of each tracer."""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Observation, Setting
from levitune.levitation import rates
from levitune.levitation.fit import Fit, fit_shared
from levitune.levitation.motion import Geometry
from levitune.levitation.population import (
    BAD_SHARES,
    LEVELS,
    ODD_SPREAD,
    Tracers,
    log_sum,
    physical,
)
from levitune.levitation.start import CURVATURE, LOG_SHORTFALL, make_start
from levitune.levitation.surfaces import SPREADS, look_up
from levitune.levitation.traces import Traces

STATUSES = ("good", "bound", "stuck", "outlier", "mislinked")
GOOD, BOUND, STUCK, OUTLIER, MISLINKED = range(5)

CURVATURE_SCATTER = 0.12
_RESOLVED_SD = 0.2
_BOUND_LOG_WIDTH = 2.5
_LENIENCE = 1.15
_MOST_NODES, _NEGLIGIBLE = 10, 6.5
_CLEARLY_WORSE = 4.0  # nats
_LEAST_STEP = 0.07
_LEAST_PULL = 3.0  # rate × release, below which a trace without its fall gives only a bound
_LOOSEST_SITE_VARIANCE = 4.0


@dataclass(frozen=True)
class Level:
    """What an experiment says about μ on its own, at its own best spread."""

    mean: float
    sd: float
    spread: float
    shift: float
    """Of the mean, for one step of curvature."""
    log_mass: Floats
    """The log of the table's integral over μ, as a quadratic in the curvature."""
    spread_profile: Floats
    """The log of that integral at each of the tabulated spreads."""

    @property
    def resolved(self) -> bool:
        """The experiment measured the rate, rather than put a limit on it."""
        return self.sd < _RESOLVED_SD


@dataclass(frozen=True)
class Summary:
    setting: Setting
    elapsed_s: float | None
    surface: Floats  # (levels, spreads, 3), less `log_scale`
    log_scale: float
    curvature: float
    curvature_step: float
    level: Level
    tracers: Arrays
    """Columns: particle, tracer, status, rates, positions, and each one's normal approximation."""
    facts: dict[str, float]
    shape_p: float
    resting: bool
    has_fall: bool


def summarise(observation: Observation, geometry: Geometry) -> Summary:
    traces = Traces.of(observation.table)
    return summarise_fit(observation, fit_shared(make_start(traces, observation.setting, geometry)))


def summarise_fit(observation: Observation, fit: Fit) -> Summary:
    traces, geometry = fit.start.traces, fit.start.timing.geometry
    # A trace that hardly bends pins the curvature only for as long as its rate is taken as zero.
    step = max(
        float(np.linalg.norm(fit.mode.root[CURVATURE])), min(geometry.curvature_sd / 2, _LEAST_STEP)
    )
    below, middle, above = (_integrate_shared(fit, side * step) for side in (-1, 0, 1))
    if fit.start.gain_scatter is None and not fit.start.resting:
        start_s = fit.start.timing.release_s + math.exp(fit.start.centre[LOG_SHORTFALL])
        _bound_weak_fields(below, middle, above, LEVELS <= math.log(_LEAST_PULL / start_s))
    top = float(middle.max())
    slope, ceiling = (above - below) / 2, max(top, above.max(), below.max()) + 3
    # No cell's parabola may climb far above the best fit that was seen.
    bend = np.minimum((above + below) / 2 - middle, -(slope**2) / (4 * (ceiling - middle)))
    # The parabola is only an approximation, and each range of depths has its own best one.
    blur = (CURVATURE_SCATTER * fit.mode.centre[CURVATURE] / step) ** 2
    keep = 1 / (1 - 2 * bend * blur)
    middle += (slope**2 * blur * keep + np.log(keep)) / 2
    surface = np.stack([middle - top, slope * keep, bend * keep], axis=-1).astype(np.float32)
    level = _level(surface)
    tracers = describe_tracers(fit, level)
    onset_s, shortfall_s, curvature = physical(fit.mode.centre)
    noise, gain_px_s = fit.residuals.noise, fit.start.gain_px_s
    return Summary(
        setting=observation.setting,
        elapsed_s=observation.elapsed_s,
        surface=surface,
        log_scale=top,
        curvature=curvature,
        curvature_step=step,
        level=level,
        tracers=tracers,
        facts={
            "noise_px": math.sqrt(np.median(noise.variance_px2)),
            "gain_px_s": gain_px_s,
            "wander_px2_s": noise.wander_px2_s,
            "onset_s": onset_s,
            "fitted_shortfall_s": shortfall_s,
            "short_tracks": traces.short,
            "spikes": traces.spikes,
            "frame_interval_s": float(np.median(np.diff(traces.time_s[traces.time_s >= 0]))),
        },
        shape_p=fit.residuals.shape_p,
        resting=fit.start.resting,
        has_fall=fit.start.gain_scatter is not None,
    )


def _bound_weak_fields(below: Floats, middle: Floats, above: Floats, weak: Floats) -> None:
    """Make all weak fields equally likely, in place, for traces that show only their shape.

    A weak field hardly moves the tracers whose rate just holds them where they are. The others
    then speak for all, and their mean is biased.
    """
    best = max(float(table[weak].max()) for table in (below, middle, above))
    if best > max(float(table.max()) for table in (below, middle, above)) - _CLEARLY_WORSE:
        flat = np.maximum(middle, np.maximum(below, above))
        flat[weak] = best
        below[:] = middle[:] = above[:] = flat


def _integrate_shared(fit: Fit, extra_curvature: float) -> Floats:
    """The table at one curvature, with the other shared unknowns integrated out.

    Only one combination of them moves the estimate of μ. That one is integrated numerically, after
    multiplying over tracers, and the two across it by Laplace's method.
    """
    covariance = fit.mode.root @ fit.mode.root.T
    follow = covariance[CURVATURE] / covariance[CURVATURE, CURVATURE]
    given = covariance - np.outer(follow, covariance[CURVATURE])
    gradient = fit.mode.level_gradient
    level_sd = math.sqrt(max(gradient @ given @ gradient, 1e-20))
    direction = given @ gradient / level_sd

    def spacing(node: float) -> float:
        """Closer than the likelihood is wide. μ follows the shortfall, not its logarithm."""
        stretch = math.expm1(min(node * direction[LOG_SHORTFALL], 5))
        speed = abs(level_sd + gradient[LOG_SHORTFALL] * direction[LOG_SHORTFALL] * stretch)
        return float(np.clip(0.28 / math.sqrt(fit.kept.sum()) / (speed + 1e-9), 0.3, 1.5))

    def term(node: float) -> Floats:
        shared = fit.mode.centre + extra_curvature * follow + node * direction
        log_prior = fit.start.log_prior(shared)[:CURVATURE].sum()
        return np.asarray(fit.projection.tracers(shared).log_likelihood(*SPREADS) + log_prior)

    terms = {0.0: term(0.0)}
    for side in (-1, 1):
        node, last = 0.0, terms[0.0].max()
        for _ in range(_MOST_NODES):
            node += side * spacing(node + side * spacing(node) / 2)
            terms[node] = term(node)
            height = terms[node].max()
            if 2 * height - last < terms[0.0].max() - _NEGLIGIBLE:
                break
            last = height
    nodes = sorted(terms)
    log_weights = np.log(2 * math.pi * np.gradient(nodes))
    log_weights += 0.5 * np.linalg.slogdet(given[:-1, :-1])[1]
    return log_sum(np.array([terms[n] + w for n, w in zip(nodes, log_weights, strict=True)]))


def _level(surface: Floats) -> Level:
    levels = np.linspace(LEVELS[0], LEVELS[-1], 8 * len(LEVELS) - 7)
    middle = surface[..., 0].astype(float)
    # A faint preference for ordinary spreads decides when the data do not.
    column = (middle.max(axis=0) - 0.5 * np.log(np.array(SPREADS) / 0.25) ** 2).argmax()
    spread = SPREADS[max(column, 2)]
    profile = look_up(
        np.repeat(surface[None], 3, axis=0),
        np.repeat(levels[:, None], 3, axis=1),
        np.full(len(levels), spread),
        np.tile([-1.0, 0.0, 1.0], (len(levels), 1)),
    )
    weights = np.exp(profile - profile.max(axis=0))
    below, mass, above = profile.max(axis=0) + np.log(weights.sum(axis=0) * (levels[1] - levels[0]))
    weights /= weights.sum(axis=0)
    means = levels @ weights
    sd = math.sqrt((levels - means[1]) ** 2 @ weights[:, 1])
    near = np.linspace(means[1] - 4 * sd, means[1] + 4 * sd, 33)
    level, spreads = (grid.ravel() for grid in np.meshgrid(near, SPREADS))
    around = look_up(surface[None], level[:, None], spreads, np.zeros((len(level), 1)))
    return Level(
        mean=float(means[1]),
        sd=sd,
        spread=spread,
        shift=float(means[2] - means[0]) / 2,
        log_mass=np.array([mass, (above - below) / 2, min((above + below) / 2 - mass, 0.0)]),
        spread_profile=np.logaddexp.reduce(around.reshape(len(SPREADS), -1), axis=1),
    )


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
