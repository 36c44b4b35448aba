"""How well an experiment would measure μ, for each choice of frame rate and release."""

from dataclasses import dataclass

import numpy as np

from levitune.base.values import Floats
from levitune.levitation import rates
from levitune.levitation.motion import Geometry, Timing, relax
from levitune.levitation.pace import FALL_RATE_HZ
from levitune.levitation.start import SHORTFALL_SCATTER
from levitune.levitation.whitening import Noise, whitened_products

GRID = np.linspace(rates.LOWEST, rates.HIGHEST, 45)
"""The values of μ at which precision is worked out."""
_MOST_FRAMES = 60  # more frames are stood in for by fewer and less noisy ones


@dataclass(frozen=True)
class Rig:
    """What the designer believes about the measurement. Sizes are in seconds of fall."""

    tracers: float
    noise_s: float
    wander_s: float
    onset_sd_s: float
    shortfall_s: float
    shortfall_sd_s: float
    curvature_sd: float
    rate_doubt_per_s: float
    fresh_spread: float
    kappa: float


def precisions(
    rig: Rig, geometry: Geometry, frames: int, frame_rate_hz: float, release_s: float
) -> tuple[Floats, Floats]:
    """On `GRID`: the variance of the experiment's estimate of μ, and of one tracer's ln λ.

    They come from the Fisher information of the same model that inference uses.
    """
    kept = min(frames, _MOST_FRAMES)
    thinning = frames / kept
    fall_s = -np.linspace(
        release_s, 0, max(round(release_s * FALL_RATE_HZ / thinning), 2), endpoint=False
    )
    time_s = np.r_[fall_s, (np.arange(kept) * thinning + 0.5) / frame_rate_hz]
    timing = Timing(time_s, release_s, rig.kappa, geometry)
    course, by_rate = timing.course_and_rate_derivative(GRID, 0.0, rig.shortfall_s, 0.0)
    columns = [by_rate, course.size, course.by_onset, course.by_shortfall, course.by_curvature]
    noise = Noise(
        np.full((1, len(time_s)), rig.noise_s**2 / thinning),
        rig.wander_s,
        (SHORTFALL_SCATTER * rig.shortfall_s) ** 2,
    )
    grams, _ = whitened_products(np.zeros((1, len(time_s))), columns, course, noise)
    information = grams[0, :-1, :-1].transpose(2, 0, 1)

    prior_sd = np.array([1e3, 1.0, rig.onset_sd_s, rig.shortfall_sd_s, rig.curvature_sd])
    mean = np.linalg.inv(rig.tracers * information + np.diag(prior_sd**-2.0))[:, 0, 0]
    single = np.linalg.inv(information[:, :2, :2] + np.diag([1e-6, 0.12**-2]))[:, 0, 0]
    mean += (rig.rate_doubt_per_s / np.exp(GRID)) ** 2
    return mean + rig.fresh_spread**2 / rig.tracers, single.astype(float)


def too_deep_below(rig: Rig, geometry: Geometry, release_s: float, probe_s: float) -> float:
    """The μ below which slow tracers would leave the usable depth during the probe."""
    start_s = rig.shortfall_s + release_s
    end_s = relax(np.exp(GRID - 0.3), start_s, np.array([probe_s]), rig.kappa)[0]
    beyond = np.flatnonzero(end_s > max(geometry.usable_depth_s, 1.15 * start_s))
    return float(GRID[min(beyond[-1] + 1, len(GRID) - 1)]) if len(beyond) else -np.inf
