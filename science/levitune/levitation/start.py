"""What one experiment's tracers share: its priors, and a first guess to start the fit from."""

import math
from dataclasses import dataclass, replace

import numpy as np

from levitune.base.values import Floats, Mask
from levitune.bayes.contract import Setting, Unusable
from levitune.levitation.motion import Geometry, Timing
from levitune.levitation.traces import Traces, gains
from levitune.levitation.whitening import Noise

ONSET, LOG_SHORTFALL, GAIN, CURVATURE = range(4)
"""The shared unknowns, in order. The gain is the tracers' mean, in units of the first guess."""

ONSET_S, ONSET_SD_S = 0.01, 0.015
SHORTFALL_S, SHORTFALL_LOG_SD = 0.15, 1.3
SHORTFALL_SCATTER = 0.25
LEAST_GAIN_SCATTER = 0.1
_FREEDOM = np.array([3.0, 4.0, 30.0, 1e6])  # Student's t: a hold or a relay may do anything
_FLOOR = 2.4  # as a phase 2kd, short of the antinode at π
_CLEAR = 6.0  # standard errors


@dataclass(frozen=True)
class Start:
    traces: Traces
    timing: Timing
    noise: Noise
    centre: Floats
    scale: Floats
    guess: Floats
    gain_px_s: float
    gain_scatter: float | None
    """Relative to the mean gain. None when there is no fall to measure gains by."""
    held: bool
    """The fall was seen, and began where the hold left the tracers."""
    resting: bool
    """The tracers did not sink when released, so they began on the floor."""

    def log_prior(self, shared: Floats) -> Floats:
        """One term for each shared unknown."""
        score = (shared - self.centre) / self.scale
        tail = (_FREEDOM + 1) / 2 * np.log1p(score * score / _FREEDOM)
        # Tracers that were seen to fall had not reached the floor.
        deepest = max(
            _FLOOR / self.timing.kappa - self.timing.release_s,
            2 * math.exp(self.centre[LOG_SHORTFALL]),
        )
        tail[LOG_SHORTFALL] += (max(shared[LOG_SHORTFALL] - math.log(deepest), 0) / 0.1) ** 2
        return np.asarray(-tail - np.log(self.scale * math.sqrt(2 * math.pi)) - 0.25 / _FREEDOM)


def make_start(traces: Traces, setting: Setting, geometry: Geometry) -> Start:
    filmed_s = max(-float(traces.time_s[0]), 0.0)
    shortfall_s = held_s = setting.get("shortfall_s", SHORTFALL_S)
    log_sd = setting.get("shortfall_log_sd", SHORTFALL_LOG_SD)
    release_s = setting.get("release_s") or _seen_release_s(traces)
    if release_s is None:
        # The part of the fall that was not filmed adds to the shortfall.
        unseen_s = geometry.reference_release_s - filmed_s
        shortfall_s, log_sd = (unseen_s, 0.7) if unseen_s > 1 else (0.4, SHORTFALL_LOG_SD)
    kappa = geometry.kappa_per_hz * setting["frequency_hz"]
    timing = Timing(traces.time_s, release_s or filmed_s, kappa, geometry)

    gain, error, scatter = _fall(traces, timing, shortfall_s, traces.time_s < 0)
    falls = abs(gain) > _CLEAR * error
    probing = traces.time_s >= 0
    if probing.sum() < 3:
        raise Unusable("there are no frames after the field came on, at time_s = 0")
    long_fall = min(filmed_s, timing.release_s) > geometry.reference_release_s / 3
    resting = long_fall and (~probing).sum() >= 5 and abs(gain) < 0.6 * _CLEAR * error
    landed, curvature = _halves(traces, timing, shortfall_s) if falls else (False, 0.0)
    if long_fall and landed:
        resting, falls, curvature = True, False, 0.0
    if resting:
        traces = replace(traces, size_px=np.where(probing, traces.size_px, np.nan))
        timing, shortfall_s, log_sd = replace(timing, release_s=0.0), _FLOOR / kappa, 0.3

    onset_sd_s = math.hypot(ONSET_SD_S, setting.get("onset_sd_s", 0.0))
    onset_s, change_px, moves = _search_onset(traces, timing, shortfall_s, onset_sd_s)
    if resting and not moves:
        raise Unusable(
            "no tracer sank when released or rose in the field. They are stuck, or the hold did "
            "not lift them: set hold_frequency_hz or raise the amplitude"
        )
    if not falls:
        timing = replace(timing, shape_only=True)
        gain = change_px / geometry.reference_release_s
    # The curvature's prior only decides where the table is most accurate; it is no part of it.
    expected, curvature_sd = setting.get("curvature", 0.0), setting.get("curvature_sd", math.inf)
    if curvature_sd >= geometry.curvature_sd or abs(expected) > 3 * geometry.curvature_sd:
        expected, curvature_sd = 0.0, geometry.curvature_sd
    elif curvature_sd < 0.3:
        curvature = expected
    centre = np.array([ONSET_S, math.log(shortfall_s), 1.0, expected])
    return Start(
        traces=traces,
        timing=timing,
        noise=Noise(
            np.repeat(traces.noise_px2[:, None], len(traces.time_s), axis=1),
            geometry.wander_s * gain**2,
            (SHORTFALL_SCATTER * held_s * gain) ** 2,
        ),
        centre=centre,
        scale=np.array([onset_sd_s, log_sd, 0.5, curvature_sd]),
        guess=np.array([onset_s, centre[LOG_SHORTFALL], 1.0, curvature]),
        gain_px_s=gain,
        gain_scatter=scatter if falls else None,
        held=falls and release_s is not None,
        resting=bool(resting),
    )


def _seen_release_s(traces: Traces) -> float | None:
    """How long the tracers fell, if the recording shows them still before they began to."""
    time_s, trace = traces.median_trace()
    time_s, trace = time_s[time_s < 0], trace[time_s < 0]
    if len(time_s) < 15:
        return None

    def misfit(fallen_s: Floats) -> float:
        columns = np.vander(fallen_s / fallen_s.max(), 3)
        return float(np.sum((trace - columns @ np.linalg.lstsq(columns, trace)[0]) ** 2))

    releases_s = -np.quantile(time_s, np.linspace(0, 0.85, 52))
    misfits = np.array([misfit(np.maximum(time_s + release_s, 0)) for release_s in releases_s])
    clear = (misfits[0] - misfits.min()) * len(time_s) > 9 * misfits.min()
    return float(releases_s[misfits.argmin()]) if clear else None


def _halves(traces: Traces, timing: Timing, shortfall_s: float) -> tuple[bool, float]:
    """From the gain early and late in the fall: did the tracers land, and the curvature."""
    falling = np.flatnonzero((traces.time_s < 0) & (traces.time_s >= -timing.release_s))
    if len(falling) < 10:
        return False, 0.0
    halves, geometry = np.array_split(falling, 2), timing.geometry
    (early, error, _), (late, late_error, _) = (
        _fall(traces, timing, shortfall_s, np.isin(np.arange(len(traces.time_s)), half))
        for half in halves
    )
    landed = abs(late) < 0.4 * abs(early) - 2 * math.hypot(0.4 * error, late_error)
    depth_s = shortfall_s + timing.release_s + np.array([traces.time_s[h].mean() for h in halves])
    before, after = geometry.lean(depth_s)
    scale = early * after - late * before
    curvature, variance = (late - early) / scale, (error**2 + late_error**2) / scale**2
    return landed, float(np.clip(curvature / (1 + variance / geometry.curvature_sd**2), -2, 3))


def _fall(
    traces: Traces, timing: Timing, shortfall_s: float, frames: Mask
) -> tuple[float, float, float]:
    """The median gain during the fall, its standard error, and the gains' relative scatter."""
    depth_s = shortfall_s + np.maximum(timing.release_s + traces.time_s, 0)
    gain, variance = gains(traces, timing.geometry.response(depth_s, 0.0)[0], frames)
    briefness = variance / traces.noise_px2
    measured = briefness < 100 * briefness.min()
    gain, variance = gain[measured], variance[measured]
    median = float(np.median(gain))
    typical = float(np.median(variance))
    scatter = 1.4826 * float(np.median(np.abs(gain - median)))
    error = 1.25 * math.sqrt(typical / len(gain))
    real = math.sqrt(max(scatter**2 - typical, 0.0)) / (abs(median) + 1e-30)
    return median, error, max(real, LEAST_GAIN_SCATTER * (1 + 2 / len(gain)))


def _search_onset(
    traces: Traces, timing: Timing, shortfall_s: float, onset_sd_s: float
) -> tuple[float, float, bool]:
    """Fit the median trace on a coarse grid: the onset, the change in size, and if it is clear."""
    time_s, trace = traces.median_trace()
    scores = np.sinh(np.linspace(-3.5, 3.5, 29))
    rate = np.geomspace(0.03, 2000, 32)[:, None]
    misfit = np.empty((len(scores), len(rate)))
    for row, onset_s in zip(misfit, ONSET_S + onset_sd_s * scores, strict=True):
        fallen_s = shortfall_s + np.maximum(timing.release_s + np.minimum(time_s, onset_s), 0)
        left = np.exp(-np.minimum(rate * np.maximum(time_s - onset_s, 0), 30))
        shape = (fallen_s - 1 / rate) * left
        shape -= shape.mean(axis=1, keepdims=True)
        row[:] = trace @ trace - (shape @ trace) ** 2 / (np.sum(shape * shape, axis=1) + 1e-30)
    variance = max(float(misfit.min()), 0.0) / len(trace) + 1e-30
    # The grid is coarse and the template rough, so the fit is trusted only so far.
    belief = -(misfit.min(axis=1) - misfit.min()) / (6 * variance) - 2 * np.log1p(scores**2 / 3)
    weights = np.exp(belief - belief.max()) * np.hypot(1, scores)
    onset_s = ONSET_S + onset_sd_s * float(weights @ scores / weights.sum())
    explained = float(trace @ trace - misfit.min())
    return onset_s, float(np.ptp(trace)) + 1e-12, explained > _CLEAR**2 * variance
