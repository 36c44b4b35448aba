"""Criticism of the tracks, beside that of the rates in `levitune.resonance.checks`."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtrc

from levitune.base.values import Floats
from levitune.bayes.contract import Check
from levitune.levitation.geometry import Geometry
from levitune.levitation.pooling import Pooled
from levitune.levitation.reduce import focus
from levitune.levitation.reduce.statuses import BOUND
from levitune.levitation.reduce.summary import Summary
from levitune.resonance.checks import verdict

_FALSE_ALARMS = {"trace_shape": 0.002, "bad_tracks": 0.001}
_PLAUSIBLE_WANDER_UM = 2.0
_TOLERATED_BAD_SHARE = 0.25
_FLAT_AT_NODE = 0.55  # of the mean slope; the simulated optics, focused on the node, have 0.4
_STALE = 0.9
_FIRM_LIFT = 10.0  # times the rate that just carries a tracer


def trace_shape(summaries: Sequence[Summary], pooled: Pooled) -> Check:
    """Any misfit that the tracers share can pass for a wandering focus, but only up to a point."""
    likelihood = np.exp([s.wander_log_likelihood for s in summaries])
    chances = likelihood[:, focus.WANDERS_UM < _PLAUSIBLE_WANDER_UM].max(axis=1)
    chances[[not s.guess.falls for s in summaries]] = 1.0
    return verdict(
        "trace_shape",
        len(summaries) * chances.min() >= _FALSE_ALARMS["trace_shape"],
        f"The tracers' sizes do not follow a fall and a rise, worst in "
        f"{pooled.measurements.name(chances.argmin())}. Check that times are in seconds, with 0 "
        "when the field comes on, and that release_s is right. Otherwise the focus may be "
        "unsteady, the tracers may have reached the floor, or the fluid may be streaming (lower "
        "the amplitude).",
    )


def bad_tracks(summaries: Sequence[Summary], pooled: Pooled) -> Check:
    bad = np.array([(s.tracks.status > BOUND).sum() for s in summaries])
    total = np.array([len(s.tracks.status) for s in summaries])
    chances = bdtrc(bad - 1, total, _TOLERATED_BAD_SHARE)
    worst = chances.argmin()
    return verdict(
        "bad_tracks",
        len(summaries) * chances[worst] >= _FALSE_ALARMS["bad_tracks"],
        f"{bad[worst]} of {total[worst]} tracks in {pooled.measurements.name(worst)} are stuck, "
        "mislinked or unlike the rest, too many to tell the good ones for sure. Clean the cell, "
        "dilute the tracers, or check diameter_px with `levitune doctor`.",
    )


def hold(summaries: Sequence[Summary], peak_rate_per_s: Floats) -> Check:
    """A field that barely lifts them loses the slow tracers to the floor, and measures the rest."""
    lifting_per_s = summaries[-1].guess.kappa
    return verdict(
        "hold",
        np.median(peak_rate_per_s) > _FIRM_LIFT * lifting_per_s,
        "Even on resonance the field barely lifts the tracers, so the slower ones sink out of "
        "reach and the results are biased. Raise the amplitude, or use lighter tracers.",
    )


def size_response(pooled: Pooled, geometry: Geometry) -> Check:
    """Near the focal plane size hardly shows the end of the rise.

    A calibration would make up for that only if the focus stayed within a micrometre.
    """
    at_node = geometry.response.slope_at_node
    by_bends = at_node(np.eye(len(pooled.bends))) - at_node(0 * pooled.bends)
    steepest = at_node(pooled.bends) + 2 * np.sqrt(by_bends @ pooled.bends_covariance @ by_bends)
    return verdict(
        "size_response",
        steepest > _FLAT_AT_NODE,
        "Size hardly changes with depth near the node, most likely because the focus is too near "
        "it, and the peak rate may be 15% off. Raise the focus by about 15 µm, and run "
        "`levitune calibrate`, which says whether that was enough.",
    )


def is_stale(pooled: Pooled) -> bool:
    return pooled.stale_chance > _STALE
