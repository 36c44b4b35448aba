"""An experiment's likelihood as a table over (μ, σ) and the curvature."""

import math

import numpy as np
from scipy.special import ndtr

from levitune.base.values import Floats, Mask, Singles
from levitune.levitation.fit import Fit
from levitune.levitation.population import LEVEL_STEP, LEVELS, log_sum
from levitune.levitation.start import CURVATURE, LOG_SHORTFALL
from levitune.levitation.surfaces import SPREADS

CURVATURE_SCATTER = 0.12
"""How far one experiment's curvature may be from the run's, as a share of it."""
_SCATTER_WITHOUT_A_FALL = 0.7
_LEAST_STEP = 0.07
_DEEP_PHASE = 2.2  # 2kd, where the floor is at about 2.9
_MOST_NODES, _NEGLIGIBLE = 10, 6.5
_CLEARLY_WORSE = 4.0  # nats
_LEAST_PULL = 3.0  # rate × release, below which a trace without its fall gives only a bound


def tabulate(fit: Fit) -> tuple[Singles, float, float]:
    """The table, the log of the factor taken out of it, and its unit of curvature."""
    geometry = fit.start.timing.geometry
    # A trace that hardly bends pins the curvature only for as long as its rate is taken as zero.
    step = max(
        float(np.linalg.norm(fit.mode.root[CURVATURE])), min(geometry.curvature_sd / 2, _LEAST_STEP)
    )
    below, middle, above = (_integrate_shared(fit, side * step) for side in (-1, 0, 1))
    if fit.start.timing.shape_only:
        start_s = fit.start.timing.release_s + math.exp(fit.start.centre[LOG_SHORTFALL])
        least_rate = max(
            _LEAST_PULL / start_s, (10 if fit.start.resting else 3) * fit.start.timing.kappa
        )
        _bound_weak_fields(below, middle, above, np.exp(LEVELS) <= least_rate)
    else:
        below, middle, above = _doubt_weak_fields(fit, np.array([below, middle, above]))
    top = float(middle.max())
    slope, bend = (above - below) / 2, (above + below) / 2 - middle
    # Where the table levels off, a parabola through three points can climb without end. None may
    # rise above the one that the table as a whole follows.
    low, whole, high = (log_sum(table.ravel()) for table in (below, middle, above))
    whole_slope = (high - low) / 2
    whole_bend = min((high + low) / 2 - whole, -(whole_slope**2) / 8)
    bend = np.minimum(bend, whole_bend - (slope - whole_slope) ** 2 / (4 * (top + 0.5 - middle)))
    # The parabola is only an approximation, and each range of depths has its own best one.
    lower = math.exp(fit.mode.centre[LOG_SHORTFALL]) / geometry.reference_release_s
    scatter = (CURVATURE_SCATTER + lower * fit.start.held) * _curvature(fit) + _near_floor(fit)
    if fit.start.timing.shape_only:
        # Unseen, the starting depth bends the rise just as the curvature does.
        scatter += _SCATTER_WITHOUT_A_FALL * geometry.curvature_sd
    blur = (scatter / step) ** 2
    keep = 1 / (1 - 2 * bend * blur)
    middle += (slope**2 * blur * keep + np.log(keep)) / 2
    surface = np.stack([middle - top, slope * keep, bend * keep], axis=-1).astype(np.float32)
    return surface, top, step


def _curvature(fit: Fit) -> float:
    """How curved the response is, by this experiment or by those before it."""
    return float(max(abs(fit.mode.centre[CURVATURE]), abs(fit.start.centre[CURVATURE])))


def _near_floor(fit: Fit) -> bool:
    """Did the tracers start so deep that some may have landed, and sizes mean little?"""
    timing = fit.start.timing
    start_s = math.exp(fit.mode.centre[LOG_SHORTFALL]) + timing.release_s
    return bool(start_s * timing.kappa > _DEEP_PHASE)


def _doubt_weak_fields(fit: Fit, tables: Floats) -> Floats:
    """Blur weak rates by two errors that a curved size response hides from the fit.

    A weak field shows only the product of rate and depth, and the faint signs that tell the two
    apart are lost, so the prior on the shortfall counts in full. And the tracers sink deeper than
    in any fall, where the parabola's own error looks like a small rate.
    """
    start, timing = fit.start, fit.start.timing
    shortfall_s = math.exp(start.centre[LOG_SHORTFALL])
    doubt_s = shortfall_s * math.sinh(min(start.scale[LOG_SHORTFALL], 1.5))
    sd = doubt_s / (timing.release_s + shortfall_s) * min(abs(fit.mode.centre[CURVATURE]), 1.0)
    rate, top = np.exp(LEVELS), tables.max()
    likelihood = np.exp(np.maximum(tables - top, -300))
    if sd >= LEVEL_STEP / 2 or _near_floor(fit):
        sds = sd / (1 + (rate * (timing.release_s + timing.time_s[-1])) ** 2) + 1e-3
        sds += _near_floor(fit) / (1 + rate / 3)
        scores = np.subtract.outer(LEVELS, LEVELS) / sds[:, None]
        kernel = np.exp(-np.minimum(0.5 * scores**2, 300))
        likelihood = kernel / kernel.sum(axis=1, keepdims=True) @ likelihood
    if (doubt := timing.geometry.rate_doubt_per_s(_curvature(fit))) > 3 * rate[0]:
        edges = np.r_[-np.inf, rate[1:] * math.exp(-LEVEL_STEP / 2), np.inf]
        likelihood = np.diff(ndtr((edges - rate[:, None]) / doubt), axis=1) @ likelihood
    return np.asarray(top + np.log(likelihood))


def _bound_weak_fields(below: Floats, middle: Floats, above: Floats, weak: Mask) -> None:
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

    with_shortfall = given[LOG_SHORTFALL] / given[LOG_SHORTFALL, LOG_SHORTFALL]
    with_shortfall[LOG_SHORTFALL] = 0

    def spacing(node: float) -> float:
        """Closer than the likelihood is wide. μ follows the shortfall, not its logarithm."""
        stretch = math.expm1(min(node * direction[LOG_SHORTFALL], 5))
        speed = abs(level_sd + gradient[LOG_SHORTFALL] * direction[LOG_SHORTFALL] * stretch)
        return float(np.clip(0.28 / math.sqrt(fit.kept.sum()) / (speed + 1e-9), 0.3, 1.5))

    def term(node: float) -> Floats:
        shared = fit.mode.centre + extra_curvature * follow + node * direction
        # The onset and the gain also follow the shortfall itself, so the path bends.
        further = min(node * direction[LOG_SHORTFALL], 5)
        shared += (math.expm1(further) - further) * with_shortfall
        log_prior = fit.start.log_prior(shared)[:CURVATURE].sum()
        return np.asarray(fit.projection.tracers(shared).log_likelihood(*SPREADS) + log_prior)

    terms, first = {0.0: term(0.0)}, min(spacing(-0.5), spacing(0.5))
    for side in (-1, 1):
        node, step, last = 0.0, first, terms[0.0].max()
        for _ in range(_MOST_NODES):
            node += side * step
            terms[node] = term(node)
            # The trapezoid rule is accurate only while the steps change gently.
            step = min(spacing(node + side * step / 2), 1.4 * step)
            height = terms[node].max()
            if 2 * height - last < terms[0.0].max() - _NEGLIGIBLE:
                break
            last = height
    nodes = sorted(terms)
    log_weights = np.log(2 * math.pi * np.gradient(nodes))
    log_weights += 0.5 * np.linalg.slogdet(given[:-1, :-1])[1]
    return log_sum(np.array([terms[n] + w for n, w in zip(nodes, log_weights, strict=True)]))
