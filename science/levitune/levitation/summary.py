"""One experiment reduced to a table over (μ, σ), with what is known of each tracer."""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.values import Arrays, Singles
from levitune.bayes.contract import Observation, Setting
from levitune.levitation.fit import Fit, fit_shared
from levitune.levitation.level import Level, level_of
from levitune.levitation.motion import Geometry
from levitune.levitation.population import (
    physical,
)
from levitune.levitation.start import make_start
from levitune.levitation.statuses import describe_tracers
from levitune.levitation.tabulation import tabulate
from levitune.levitation.traces import Traces


@dataclass(frozen=True)
class Summary:
    setting: Setting
    elapsed_s: float | None
    surface: Singles  # (levels, spreads, 3), less `log_scale`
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
    traces = fit.start.traces
    surface, top, step = tabulate(fit)
    level = level_of(surface)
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
