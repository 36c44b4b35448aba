"""From the median trace: how the experiment began, and roughly what rate it shows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from levitune.base.values import Floats
from levitune.bayes.contract import Setting, Unusable
from levitune.levitation.dynamics import course
from levitune.levitation.geometry import Geometry
from levitune.levitation.reduce import priors
from levitune.levitation.reduce.focus import Focus
from levitune.levitation.reduce.limits import CLEAR_DEVIANCE, LEAST_PULL, Limit, find_limit
from levitune.levitation.reduce.traces import Binned
from levitune.levitation.size_response import TERMS
from levitune.resonance.measurements import AT_LEAST

_FLOOR_PHASE = 2.7  # 2kd, short of the antinode at π
_RATE_STEP = 0.4
_SCAN_ERROR = 0.015  # of the fall: how far a course is from linear within one cell of the grid
_ONSETS = np.sinh(np.linspace(-3.2, 3.2, 17))  # in the prior's scale
_CLEAR = 5.0  # standard errors
_LARGE = 8.0  # times the noise of one bin
_PIECES, _STEADY = 6, 3.0  # a fall's pieces agree to this value of Student's t

NOT_LIFTED = (
    "nothing lifted the tracers: none sank when released, and none rose in the field. Move "
    "search.band_hz to the resonance, set search.hold_frequency_hz, or raise the amplitude; "
    "otherwise the tracers are stuck"
)


@dataclass(frozen=True)
class Guess:
    release_s: float
    release_known: bool
    kappa: float
    falls: bool
    """The fall was filmed, and shows the tracers sinking."""
    resting: bool
    """They did not sink when released, so they began on the floor."""
    gain_px_s: float
    rate_per_s: float
    onset_s: float
    limit: Limit | None
    """If the traces show only that the rate is above or below some value."""


def first_guess(binned: Binned, setting: Setting, geometry: Geometry) -> Guess:
    time_s, (trace_px, variance_px2) = binned.bins.time_s, binned.median_trace()
    if binned.bins.frames[time_s >= 0].sum() < 3:
        raise Unusable("there are no frames after the field came on, at time_s = 0")
    filmed_s = max(-float(time_s[0]), 0.0)
    stated_s = setting.get("release_s") or _seen_release_s(time_s, trace_px)
    release_s = stated_s or max(
        filmed_s, geometry.usual_fall_s * (filmed_s < 0.5 * geometry.usual_fall_s)
    )
    kappa = geometry.kappa_per_hz * setting["frequency_hz"]

    fall = (time_s < 0) & (time_s >= -release_s)
    height_s = geometry.response(time_s[fall] + release_s, np.zeros(TERMS))[0]
    gain_px_s = _steady_gain(height_s, trace_px[fall], variance_px2[fall])
    long_fall = fall.sum() >= _PIECES and np.ptp(time_s[fall]) > geometry.usual_fall_s / 3
    falls, resting = bool(gain_px_s), bool(long_fall and not gain_px_s)
    if resting:
        still_px = math.sqrt(trace_px[fall].var() + np.median(variance_px2[time_s >= 0]))
        if np.ptp(trace_px[time_s >= 0]) < 2 * _CLEAR * still_px:
            raise Unusable(NOT_LIFTED)
        release_s = _FLOOR_PHASE / kappa
        variance_px2 = np.where(time_s < 0, 1e12 * variance_px2.min(), variance_px2)
    gain_px_s = gain_px_s or (float(np.ptp(trace_px)) + 1e-12) / release_s

    log_rates, deviance, onsets_s, amplitudes = _scan(
        binned, trace_px / gain_px_s, variance_px2 / gain_px_s**2, release_s, kappa, geometry
    )
    limit = find_limit(log_rates, deviance, release_s, falls)
    weak = log_rates < math.log(LEAST_PULL / release_s)
    best = int((deviance - CLEAR_DEVIANCE * weak * (deviance[-1] < CLEAR_DEVIANCE)).argmin())
    if resting:
        # Sizes that deep, and the drag beside the floor, tell the rate only to a factor of three.
        rough = limit.log_rate if limit else float(log_rates[best])
        limit = Limit(AT_LEAST, max(rough - math.log(3), math.log(kappa)), 0.5**2)
    if limit:
        best = int(np.abs(log_rates - limit.log_rate - limit.side * 0.5).argmin())
    if not falls:
        gain_px_s *= math.copysign(np.clip(abs(amplitudes[best]), 0.3, 10), amplitudes[best])
    return Guess(
        release_s=release_s,
        release_known=stated_s is not None,
        kappa=kappa,
        falls=falls,
        resting=resting,
        gain_px_s=gain_px_s,
        rate_per_s=math.exp(log_rates[best]),
        onset_s=float(onsets_s[best]),
        limit=limit,
    )


def _seen_release_s(time_s: Floats, trace_px: Floats) -> float | None:
    """How long the tracers fell, if the recording shows them still before they began to."""
    time_s, trace_px = time_s[time_s < 0], trace_px[time_s < 0]
    if len(time_s) < 15:
        return None

    def misfit(fallen_s: Floats) -> float:
        columns = np.vander(fallen_s / fallen_s.max(), 3)
        return float(np.sum((trace_px - columns @ np.linalg.lstsq(columns, trace_px)[0]) ** 2))

    releases_s = -np.quantile(time_s, np.linspace(0, 0.85, 52))
    misfits = np.array([misfit(np.maximum(time_s + release_s, 0)) for release_s in releases_s])
    clear = (misfits[0] - misfits.min()) * len(time_s) > 9 * misfits.min()
    return float(releases_s[misfits.argmin()]) if clear else None


def _steady_gain(height_s: Floats, trace_px: Floats, variance_px2: Floats) -> float:
    """Size for each second of fall; zero if noise or a wandering focus could explain the change."""
    seen = variance_px2 < 100 * variance_px2.min(initial=np.inf)
    if seen.sum() < 3:
        return 0.0
    height_s, trace_px, weight = height_s[seen], trace_px[seen], 1 / variance_px2[seen]
    centred = height_s - weight @ height_s / weight.sum()
    information = weight @ centred**2 + 1e-30
    gain = float(weight @ (centred * trace_px) / information)
    pieces = np.array_split(np.arange(len(trace_px)), min(_PIECES, len(trace_px)))
    means = np.array([(height_s[p].mean(), trace_px[p].mean()) for p in pieces]).T
    fallen, grown = np.diff(means)
    along = (fallen @ grown) ** 2 / (fallen @ fallen + 1e-30)
    steady = along * (len(grown) - 1) > _STEADY**2 * (grown @ grown - along)
    if steady and gain**2 * information > _CLEAR**2:
        return gain
    # A response that is far from the expected one is not steady, but it stands clear of the noise.
    rough_px2 = max(np.mean(np.diff(trace_px, 2) ** 2) / 6, np.mean(1 / weight))
    size = np.ptp(means[1]) / (np.ptp(means[0]) + 1e-30)
    return math.copysign(size, gain) if np.ptp(means[1]) ** 2 > _LARGE**2 * rough_px2 else 0.0


def _scan(
    binned: Binned,
    trace_s: Floats,
    variance_s2: Floats,
    release_s: float,
    kappa: float,
    geometry: Geometry,
) -> tuple[Floats, Floats, Floats, Floats]:
    """For a grid of ln λ: the deviance of one tracer's course, its best onset and its amplitude."""
    bins = binned.bins
    probe_s = bins.time_s[bins.time_s >= 0]
    fastest = max(10 / np.diff(probe_s).min(), 10 / priors.ONSET_SCALE_S)
    log_rates = np.arange(math.log(0.05 / (release_s + probe_s[-1])), math.log(fastest), _RATE_STEP)
    scores = np.tile(_ONSETS, (len(log_rates), 1))
    # Where the rise is slow, a late onset changes it only linearly.
    slow = np.exp(log_rates)[:, None] * priors.ONSET_SCALE_S * _ONSETS[-1] < 0.5
    tried = ~slow | (np.abs(scores) < 1e-9)
    rate = np.broadcast_to(np.exp(log_rates)[:, None], scores.shape)[tried]
    onsets_s = priors.ONSET_S + priors.ONSET_SCALE_S * scores
    node_s, node_sd_s = priors.node_s(geometry)
    path = course(bins.time_s, rate, onsets_s[tried], release_s, node_s, kappa)
    height, slope, bends = geometry.response(path.depth_s, np.zeros(TERMS))

    # Every column but the height has a standard normal coefficient. Two span the grid's cells.
    between_s = priors.ONSET_SCALE_S * np.where(slow, 1.0, 0.15 * np.hypot(1, scores))[tried]
    columns = [
        slope * path.by_rate * (rate * _RATE_STEP / 3)[:, None],
        slope * path.by_onset * between_s[:, None],
        slope * path.by_node * node_sd_s,
        bends[..., 0] * priors.BEND_SD,
        height,
        np.broadcast_to(trace_s, height.shape),
    ]
    variance_s2 = variance_s2 + (_SCAN_ERROR * release_s) ** 2
    covariance = np.diag(variance_s2) + Focus().covariance_um2(bins) * geometry.s_per_um**2
    root = np.linalg.cholesky(covariance + (30 * release_s) ** 2)  # the offset is free
    whitener = solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)
    white = np.stack(columns, axis=1) @ whitener.T
    gram = white @ white.transpose(0, 2, 1) + np.diag([1, 1, 1, 1, 1e-6, 0])
    fitted = np.linalg.solve(gram[:, :-1, :-1], gram[:, :-1, -1:])[..., 0]
    misfit = gram[:, -1, -1] - (fitted * gram[:, -1, :-1]).sum(axis=1)
    # The focus may move more than usual, and one tracer's course is not quite the median's.
    misfit /= max(misfit.min() / len(root), 1.0)
    lower = np.maximum(fitted[:, 2] * np.sign(fitted[:, -1]), 0)
    misfit += lower**2 * (priors.node_narrowing(rate * release_s) ** -2 - 1)
    deviance, amplitude = np.full(scores.shape, np.inf), np.zeros(scores.shape)
    deviance[tried] = misfit + priors.student_deviance(scores[tried])
    amplitude[tried] = fitted[:, -1]
    best = np.arange(len(log_rates)), deviance.argmin(axis=1)
    return log_rates, deviance[best] - deviance.min(), onsets_s[best], amplitude[best]
