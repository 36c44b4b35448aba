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
OWN_GAIN, OWN_RATE = 0, 1
"""A tracer's own unknowns. After them come its offset, its start and its Brownian motion."""

_BROWNIAN_SEGMENTS = 5
_NEAR_FLOOR_PHASE = 2.3  # 2kd, beyond which the floor's drag grows and sizes are left out


@dataclass(frozen=True)
class Point:
    shared: Floats
    gain: Floats
    """(J,), less the mean."""
    deviation: Floats
    """(J,), of ln λ."""

    @property
    def speed_factor(self) -> float:
        return math.sqrt(max(1 + 2 * self.shared[SPEED], 0.1))

    @property
    def start_depth_s(self) -> float:
        """Where on the size response the fall begins: tracers that rise further were held low."""
        return max(-float(self.shared[NODE]), 0.0)

    def course(self, time_s: Floats, guess: Guess) -> Course:
        onset_s, node_s = self.shared[[ONSET, NODE]]
        rate, kappa = self.shared[RATE] * np.exp(self.deviation), guess.kappa * self.speed_factor
        start_s = -self.shared[HOLD] * self.deviation
        path = course(time_s, rate, onset_s, guess.release_s, node_s - start_s, kappa)
        return replace(path, depth_s=path.depth_s + start_s[:, None])


def linearise(
    binned: Binned, guess: Guess, geometry: Geometry, point: Point, own_sd: Floats, used: Mask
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
    own = [
        height * own_sd[OWN_GAIN, :, None] + follows[OWN_GAIN],
        by_deviation * own_sd[OWN_RATE, :, None] + follows[OWN_RATE],
        np.full(height.shape, 30 * guess.release_s),
        by_start * start_sd_s,
        brownian * (by_depth * math.sqrt(geometry.diffusion_s))[..., None],
    ]
    shared = [
        by_rate,
        by_depth * path.by_node,
        by_depth * path.by_log_kappa / point.speed_factor**2,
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
