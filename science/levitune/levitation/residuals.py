"""What is left when each trace is fitted at its own best rate: noise, mislinks and misfit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri

from levitune.base.values import Floats, Mask
from levitune.bayes.linear import amplitude_posterior, log_marginal
from levitune.levitation.population import physical
from levitune.levitation.start import Start
from levitune.levitation.whitening import Noise, whitened_products

_FALSE_MISLINKS = 2e-4
_LOG_WANDERS = np.arange(-3.0, 6.0, 1.5)  # about the value that Stokes and Einstein give
_LOG_WANDER_SD = 1.0
_TOLERATED_MISFIT = 0.015  # of the change in size over a fall
_OWN, _SHARED = 2, 3  # columns: gain and rate; onset, shortfall and curvature


@dataclass(frozen=True)
class Residuals:
    noise: Noise
    mislinked: Mask
    shape_p: float
    """The chance of a misfit this large, common to all traces, if the model is right."""
    fit_px: Floats  # (J, T)


def examine(start: Start, shared: Floats, log_rate: Floats, noise: Noise) -> Residuals:
    """`log_rate` holds each tracer's own best ln λ, and `noise` the estimate so far."""
    size_px, gain = start.traces.size_px, abs(start.gain_px_s)
    course, by_rate = start.timing.course_and_rate_derivative(log_rate, *physical(shared))
    own, own_sd = [course.size, by_rate], np.array([30 * gain, 3 * gain])
    others = [course.by_onset, course.by_shortfall, course.by_curvature]
    bumps = list(_bumps(start.timing.time_s, np.isfinite(size_px).sum(axis=0) > 0)[:, :, None])
    grams = whitened_products(size_px, own + others + bumps, course, noise, True)[0][..., 0]
    amplitude, _ = amplitude_posterior(grams[:, :_OWN, :_OWN], grams[:, :_OWN, -1], own_sd)
    grams = _eliminate(grams, own_sd)

    # A jump to another sphere shows as a misfit that the other traces do not have.
    tolerance = _TOLERATED_MISFIT * gain * start.timing.geometry.reference_release_s
    misfit, freedom = _chi_square(grams[:, _SHARED:, _SHARED:], tolerance)
    limit = np.maximum(chdtri(np.maximum(freedom, 1), _FALSE_MISLINKS), 3.5 * np.median(misfit))
    mislinked = misfit > limit

    scale = np.ones(grams.shape[:2])
    scale[:, :_SHARED] = amplitude[:, :1]
    pooled = np.einsum("ja,jab,jb->ab", *(a[~mislinked] for a in (scale, grams, scale)))
    shared_sd = np.array(
        [start.scale[0], start.scale[1] * physical(shared)[1] + 0.1, start.scale[3]]
    )
    misfit, freedom = _chi_square(_eliminate(pooled[None], 2 * shared_sd), tolerance)

    candidates = []
    frames = np.isfinite(size_px[~mislinked]).sum() - 3 * (~mislinked).sum()
    for log_wander in _LOG_WANDERS:
        trial = Noise(
            noise.variance_px2, start.noise.wander_px2_s * np.exp(log_wander), noise.start_px2
        )
        gram, log_norm = (
            a[~mislinked, ..., 0] for a in whitened_products(size_px, own, course, trial, True)
        )
        marginal = log_marginal(gram[:, :-1, :-1], gram[:, :-1, -1], gram[:, -1, -1], own_sd)
        left = max(float(_eliminate(gram, own_sd).sum()), 1e-9)
        # The overall scale of the noise is set to its best value.
        fit = (log_norm + marginal).sum() + 0.5 * (left - frames * np.log(left))
        candidates.append((fit - 0.5 * (log_wander / _LOG_WANDER_SD) ** 2, left / frames))
    fits, scales = np.array(candidates).T
    best = int(np.clip(fits.argmax(), 1, len(fits) - 2))
    near = slice(best - 1, best + 2)
    fine = np.linspace(_LOG_WANDERS[best - 1], _LOG_WANDERS[best + 1], 21)
    log_wander = fine[np.polyval(np.polyfit(_LOG_WANDERS[near], fits[near], 2), fine).argmax()]
    rescale = float(np.clip(np.interp(log_wander, _LOG_WANDERS, scales), 0.5, 10))

    fit_px = (amplitude[:, 0] * course.size + amplitude[:, 1] * by_rate).T
    return Residuals(
        noise=Noise(
            noise.variance_px2 * rescale * _by_size(size_px, fit_px, noise, ~mislinked),
            start.noise.wander_px2_s * float(np.exp(log_wander)) * rescale,
            noise.start_px2,
        ),
        mislinked=mislinked,
        shape_p=float(chdtrc(max(freedom[0], 1), misfit[0])),
        fit_px=fit_px + _mean_of_seen(size_px - fit_px),
    )


def _by_size(size_px: Floats, fit_px: Floats, noise: Noise, used: Mask) -> Floats:
    """A factor on each frame's variance: a blurred tracer is usually measured less well."""
    squares = np.diff(size_px - fit_px, axis=1) ** 2 / noise.variance_px2[:, 1:]
    seen = np.isfinite(squares) & used[:, None]
    size = (fit_px - fit_px.mean(axis=1, keepdims=True))[used].mean(axis=0)
    x = np.broadcast_to(size[1:], seen.shape)[seen]
    size, x = size - x.mean(), x - x.mean()
    ratio = squares[seen] / (squares[seen].mean() + 1e-30)
    slope = x @ (np.minimum(ratio, 16) - 1) / (x @ x + 1e-30)
    # Shrunk to nothing unless it stands clear of its own error.
    slope *= max(1 - 12 / (slope**2 * (x @ x) + 1e-30), 0.0)
    factor = np.exp(np.clip(slope * size, -1.5, 1.5))
    return np.asarray(
        factor * np.mean(ratio / np.broadcast_to(factor[1:], seen.shape)[seen]) if slope else factor
    )


def _mean_of_seen(values: Floats) -> Floats:
    count = np.maximum(np.isfinite(values).sum(axis=1, keepdims=True), 1)
    return np.asarray(np.nansum(values, axis=1, keepdims=True) / count)


def _bumps(time_s: Floats, seen: Mask) -> Floats:
    """Overlapping triangles that can draw any smooth misfit, dense where the rise begins."""
    falling = int((time_s < 0).sum())
    fall = np.linspace(0, falling, 3, endpoint=False) if seen[:falling].sum() >= 6 else np.empty(0)
    probe = falling + (len(time_s) - 1 - falling) * np.linspace(0, 1, 9) ** 1.6
    knots = np.unique(np.round(np.r_[fall, probe]))
    return np.array([np.interp(np.arange(len(time_s)), knots, row) for row in np.eye(len(knots))])


def _eliminate(grams: Floats, prior_sd: Floats) -> Floats:
    """Integrate the leading amplitudes out of Gram matrices (J, C, C)."""
    k = len(prior_sd)
    _, covariance = amplitude_posterior(grams[:, :k, :k], grams[:, :k, -1], prior_sd)
    return np.asarray(grams[:, k:, k:] - grams[:, k:, :k] @ covariance @ grams[:, :k, k:])


def _chi_square(grams: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """The score test of the columns against the last one, and its degrees of freedom."""
    information, axes = np.linalg.eigh(grams[:, :-1, :-1])
    score = np.einsum("jab,ja->jb", axes, grams[:, :-1, -1])
    free = information > 1e-3 * information[:, -1:] + 1e-12
    variance = np.where(free, information * (1 + information * tolerance**2), np.inf)
    return (score**2 / variance).sum(axis=1), free.sum(axis=1)
