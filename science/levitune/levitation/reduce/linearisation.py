"""One experiment's traces as a linear model about a point.

Sizes are divided by the first guess of the gain, so that they too are in seconds of fall.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from levitune.base.values import Floats, Mask
from levitune.levitation.dynamics import Course, brownian_modes, course
from levitune.levitation.geometry import Geometry
from levitune.levitation.reduce import priors
from levitune.levitation.reduce.initial_guess import Guess
from levitune.levitation.reduce.linear import LinearModel
from levitune.levitation.reduce.traces import Binned
from levitune.levitation.size_response import TERMS

RATE, NODE, SPEED = range(3)
BENDS = slice(3, 3 + TERMS)
ONSET, GAIN, HOLD = range(BENDS.stop, BENDS.stop + 3)
"""The shared unknowns, in order. The rate is the geometric mean, and may come out below zero.

The speed is half the relative change in U², since the traces are linear in that. A hold
leaves slow tracers deeper than fast ones: `HOLD` is the depth for each unit of ln λ."""
SCALES = slice(HOLD + 1, HOLD + 3)
"""The logarithms of the scatter in gain and of the spread. They are left free, or the fit would
favour whatever makes the differences between tracers look small."""
SHARED = SCALES.stop
_BROWNIAN_SEGMENTS, _SLOW_STEPS = 5, 10
OWN_GAIN, OWN_RATE, OWN_SLOW_ERRORS = 0, 1, slice(2, 2 + _SLOW_STEPS)
"""A tracer's own unknowns. After them come its offset, its start and its Brownian motion."""

_NEAR_FLOOR_PHASE = 2.3  # 2kd, beyond which the floor's drag grows and sizes are left out


@dataclass(frozen=True)
class Point:
    shared: Floats
    gain: Floats
    """(J,), less the mean."""
    deviation: Floats
    """(J,), of ln λ."""
    start_depth_s: float = 0.0
    """Where on the size response the fall begins. It has no column: `pooling` corrects it."""

    def course(self, time_s: Floats, guess: Guess) -> Course:
        onset_s, node_s = self.shared[[ONSET, NODE]]
        rate = self.shared[RATE] * np.exp(self.deviation)
        start_s = -self.shared[HOLD] * self.deviation
        path = course(time_s, rate, onset_s, guess.release_s, node_s - start_s, guess.kappa)
        return replace(path, depth_s=path.depth_s + start_s[:, None])


def linearise(
    binned: Binned,
    guess: Guess,
    geometry: Geometry,
    point: Point,
    own_sd: Floats,
    slow_error_s: float,
    used: Mask,
) -> LinearModel:
    """`own_sd` (2, J) holds the priors on each tracer's gain and ln λ.

    The focus, the start and the Brownian motion are small, and are linearised about zero.
    """
    path, time_s = point.course(binned.time_s, guess), binned.bins.time_s
    height, slope, bends = geometry.response(
        path.depth_s + point.start_depth_s, point.shared[BENDS]
    )
    gain = point.shared[GAIN] + point.gain[:, None]
    by_depth = gain * slope
    by_rate = by_depth * path.by_rate * np.exp(point.deviation)[:, None]
    by_start = by_depth * path.by_start
    by_deviation = by_rate * point.shared[RATE] - by_start * point.shared[HOLD]

    # After a weak hold, tracers also differ by where the experiment before left them.
    start_sd_s = math.hypot(
        priors.START_SCATTER_UM * geometry.s_per_um, priors.SPREAD * point.start_depth_s
    )
    segment = (time_s - time_s[0]) / np.ptp(time_s) * (_BROWNIAN_SEGMENTS - 1e-9)
    brownian = brownian_modes(time_s, path.stiffness_per_s, segment, _BROWNIAN_SEGMENTS)
    # A larger bead sinks further, into a weaker part of the trap. Its gain and rate tell its size.
    by_size = by_depth * (path.by_log_kappa + path.depth_s) - gain * height
    follows = (priors.SPEED_SCATTER**2 / np.hypot(own_sd, priors.SPEED_SCATTER))[
        ..., None
    ] * by_size
    # Neighbours, dirt and flow make errors too slow to show in the differences between frames.
    ramps = np.linspace(0, _SLOW_STEPS, len(time_s))[:, None] - np.arange(_SLOW_STEPS)
    own = [
        height * own_sd[OWN_GAIN, :, None] + follows[OWN_GAIN],
        by_deviation * own_sd[OWN_RATE, :, None] + follows[OWN_RATE],
        np.broadcast_to(slow_error_s * ramps.clip(0, 1), (*height.shape, _SLOW_STEPS)),
        np.full(height.shape, 30 * guess.release_s),
        by_start * start_sd_s,
        brownian * (by_depth * math.sqrt(geometry.diffusion_s))[..., None],
    ]
    shared = [
        by_rate,
        by_depth * path.by_node,
        by_depth * path.by_log_kappa,
        bends * gain[..., None],
        by_depth * path.by_onset,
        height,
        -by_start * point.deviation[:, None],
        height * (point.gain - point.gain[used].mean())[:, None],
        by_deviation * (point.deviation - point.deviation[used].mean())[:, None],
    ]
    size = binned.size_px / guess.gain_px_s - point.shared[GAIN] * height
    size += by_deviation * point.deviation[:, None]
    usable = (path.depth_s - point.shared[NODE]) * guess.kappa < _NEAR_FLOOR_PHASE
    usable |= (time_s < 0) | (usable.mean() < 0.5)
    weight = binned.weight * guess.gain_px_s**2 * usable * ~(guess.resting & (time_s < 0))
    return LinearModel(size, weight, np.dstack(own), np.dstack(shared), by_depth, used)
