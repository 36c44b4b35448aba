"""The fit of what one experiment's tracers share: onset, shortfall, mean gain and curvature."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from levitune.base.values import Floats, Mask
from levitune.levitation import rates
from levitune.levitation.population import LEVEL_STEP, LEVELS, Projection, Tracers, physical
from levitune.levitation.residuals import Residuals, examine
from levitune.levitation.start import ONSET, SHORTFALL_SCATTER, Start

_MAX_PASSES = 5
_MAX_NEWTON_STEPS = 5
_FIRST_SD = np.array([0.15, 0.3, 0.05, 0.15])  # in prior standard deviations


@dataclass(frozen=True)
class Mode:
    """A normal approximation to the shared unknowns' posterior."""

    centre: Floats
    root: Floats
    """The covariance is root @ root.T."""
    level_gradient: Floats
    """How the experiment's estimate of μ moves with each unknown."""


@dataclass(frozen=True)
class Fit:
    start: Start
    projection: Projection
    kept: Mask  # the tracers in the projection, which are those not mislinked
    mode: Mode
    residuals: Residuals


def fit_shared(start: Start) -> Fit:
    """Alternate between the shared unknowns and the noise until the linearisation holds."""
    count = len(start.traces.particle)
    kept, noise, log_rate = np.ones(count, dtype=bool), start.noise, np.zeros(count)
    mode = Mode(start.guess, np.diag(_FIRST_SD * start.scale), np.zeros(4))
    # Wide enough for the grid of levels to resolve the mean of this many tracers.
    spread = round(max(0.3, 0.75 * LEVEL_STEP * math.sqrt(count)), 1)
    for attempt in range(_MAX_PASSES):
        projection = Projection(start, kept, noise, mode.centre)
        mode = _find_mode(_objective(projection, spread), mode, start.scale, rough=attempt == 0)
        tracers = projection.tracers(mode.centre)
        # The faint pull only chooses among rates that fit equally well.
        pull = np.exp(-0.5 * (rates.BINS / 6) ** 2)
        log_rate[kept] = rates.BINS[((tracers.good + tracers.odd) * pull).argmax(axis=1)]
        residuals = examine(start, mode.centre, log_rate, noise)
        fit = Fit(start, projection, kept, mode, residuals)

        now_kept = kept & ~residuals.mislinked
        moved = np.abs(np.subtract(physical(mode.centre), physical(projection.around)))
        rate = math.exp(np.median(log_rate[kept]))
        settled = (
            moved[0] * min(rate, 300) < 0.1
            and moved[1] * start.timing.kappa < 0.05
            and moved[2] < 0.3
        )
        # The model has a kink where the onset passes a frame.
        sides = np.searchsorted(start.timing.time_s, [mode.centre[ONSET], projection.around[ONSET]])
        settled = settled and (sides[0] == sides[1] or moved[0] * rate < 0.01)
        if (attempt and settled and (now_kept == kept).all()) or not now_kept.any():
            break
        kept = now_kept
        if attempt == 0 and start.held and _measured(tracers):
            typical = float(np.median(log_rate))
            start = replace(start, timing=replace(start.timing, typical_log_rate=typical))
        held_s = min(
            physical(mode.centre)[1],
            3 * math.sqrt(start.noise.start_px2) / abs(start.gain_px_s) / SHORTFALL_SCATTER,
        )
        noise = replace(
            residuals.noise, start_px2=(SHORTFALL_SCATTER * held_s * start.gain_px_s) ** 2
        )
    return fit


def _measured(tracers: Tracers) -> bool:
    """Do most traces give a rate, rather than a bound?"""
    widths = tracers.good.sum(axis=1) / (tracers.good.max(axis=1) + 1e-30) * rates.BIN_STEP
    return bool(np.median(widths) < 2)


def _objective(projection: Projection, spread: float) -> Callable[[Floats], Floats]:
    # Rates too slow to see all fit alike. Together they would outweigh the slow rates that can be
    # seen, and draw the fit to a curvature that only suits them. No result depends on this weight.
    visible = -np.log1p(0.3 / projection.start.timing.geometry.usable_depth_s / np.exp(LEVELS))

    def log_posterior_and_level(shared: Floats) -> Floats:
        by_level = projection.tracers(shared).log_likelihood(spread)[:, 0] + visible
        weights = np.exp(by_level - by_level.max())
        density = (
            by_level.max() + math.log(weights.sum()) + projection.start.log_prior(shared).sum()
        )
        return np.array([density, weights @ LEVELS / weights.sum()])

    return log_posterior_and_level


def _find_mode(
    objective: Callable[[Floats], Floats], mode: Mode, prior_sd: Floats, rough: bool
) -> Mode:
    """Newton's method, with differences over one posterior standard deviation."""
    centre, root, size = mode.centre, mode.root, len(mode.centre)
    here = objective(centre)
    for _ in range(_MAX_NEWTON_STEPS):
        up, down = (np.array([objective(centre + s * d) for d in root.T]) - here for s in (1, -1))
        slope, level_slope = ((up - down) / 2).T
        bend = np.diag(-(up + down)[:, 0])
        for a, b in combinations(range(size), 2):
            both = objective(centre + root[:, a] + root[:, b])[0] - here[0]
            bend[a, b] = bend[b, a] = up[a, 0] + up[b, 0] - both
        inverse = np.linalg.inv(root)
        # No direction may be much wider than the prior.
        precision, axes = np.linalg.eigh((inverse * prior_sd).T @ bend @ (inverse * prior_sd))
        root = prior_sd[:, None] * axes / np.sqrt(np.maximum(precision, 0.7))
        step = root.T @ inverse.T @ slope
        length = float(np.linalg.norm(step))
        move = root @ step
        move /= max(1.0, float(np.abs(move / prior_sd).max()) / 1.5)
        for share in (1, 0.4, 0.1):
            there = objective(centre + share * move)
            if there[0] > here[0]:
                centre, here = centre + share * move, there
                break
        else:
            length = 0.0
        stretch = np.abs(np.log(np.linalg.svd(inverse @ root, compute_uv=False))).max()
        if length < (4 if rough else 1) and (rough or stretch < 0.9):
            break
    return Mode(centre, root, inverse.T @ level_slope)
