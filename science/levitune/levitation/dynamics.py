"""A tracer's depth through fall and probe, and its derivatives.

Depth x is counted in seconds of free fall, so x' = 1 − λ sin κ(x − node) / κ with κ = 2kU.
"""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats


@dataclass(frozen=True)
class Course:
    """Arrays of shape (R, T), for R tracers and T times."""

    depth_s: Floats
    by_rate: Floats
    by_start: Floats
    by_onset: Floats
    by_log_kappa: Floats
    stiffness_per_s: Floats
    """The rate at which a small displacement decays."""

    @property
    def by_node(self) -> Floats:
        return 1 - self.by_start


def course(
    time_s: Floats,
    rate_per_s: Floats,
    onset_s: Floats | float,
    release_s: float,
    node_s: Floats | float,
    kappa: float,
) -> Course:
    """For tracers with these rates, (R,). `time_s` is (T,) or (R, T)."""
    step = 1e-4 * (np.abs(rate_per_s) + kappa)  # for the derivative by the rate
    times = np.broadcast_to(time_s, (len(rate_per_s), time_s.shape[-1])).copy()
    onsets, nodes = (np.zeros(len(rate_per_s)) + each for each in (onset_s, node_s))
    return Course(*_course(times, rate_per_s, step, onsets, float(release_s), nodes, kappa))


@compiled
def _course(
    time_s: Floats,
    rates: Floats,
    steps: Floats,
    onsets_s: Floats,
    release_s: float,
    nodes_s: Floats,
    kappa: float,
) -> Floats:
    """tan(κz/2), with z the depth below the node, obeys a Riccati equation. It is therefore the
    ratio p/q of a linear system's solution."""
    out = np.zeros((6, time_s.shape[0], time_s.shape[1]))
    for r in range(len(rates)):
        node_s = nodes_s[r]
        start_s = min(max(release_s + onsets_s[r], 0.0) - node_s, 3.0 / kappa)
        p0, q0 = math.sin(kappa * start_s / 2), math.cos(kappa * start_s / 2)
        for t in range(time_s.shape[1]):
            on_s = time_s[r, t] - onsets_s[r]
            if on_s <= 0:
                out[0, r, t], out[2, r, t] = max(time_s[r, t] + release_s, 0.0), 1.0
                continue
            for side in (-1.0, 1.0):
                rate = rates[r] + side * steps[r]
                excess = rate * rate - kappa * kappa
                omega = math.sqrt(abs(excess)) / 2 + 1e-12
                # A tracer that the field cannot carry lands before the tangent turns over.
                odd = math.tanh(omega * on_s) if excess > 0 else math.tan(min(omega * on_s, 1.5))
                determinant = 1 - math.copysign(odd * odd, excess)
                odd /= 2 * omega
                p, q = p0 + odd * (kappa * q0 - rate * p0), q0 + odd * (rate * q0 - kappa * p0)
                norm = 1 / (p * p + q * q)
                below_s, by_start = 2 / kappa * math.atan2(p, q), determinant * norm
                speed = 1 - rate * 2 * p * q * norm / kappa
                out[0, r, t] += (node_s + below_s) / 2
                out[1, r, t] += side * below_s / (2 * steps[r])
                out[2, r, t] += by_start / 2
                out[3, r, t] += (by_start - speed) / 2
                # Stretching time, depth, 1/λ and 1/κ alike changes nothing.
                out[4, r, t] += (on_s * speed + start_s * by_start - below_s) / 2
                out[5, r, t] += rate * (q * q - p * p) * norm / 2
            out[4, r, t] -= rates[r] * out[1, r, t]
    return out


@compiled
def brownian_modes(time_s: Floats, stiffness_per_s: Floats, segment: Floats, count: int) -> Floats:
    """Displacements (R, T, count) for unit diffusion, by a random velocity in each segment of time.

    `segment` (T,) says in which one each step ends.
    """
    rows, times = stiffness_per_s.shape
    modes, length_s = np.zeros((rows, times, count)), np.zeros(count)
    for t in range(1, times):
        length_s[int(segment[t])] += time_s[t] - time_s[t - 1]
    for r in range(rows):
        for t in range(1, times):
            step_s, own = time_s[t] - time_s[t - 1], int(segment[t])
            shrink = max(stiffness_per_s[r, t] * step_s, -1.0) + 1e-9
            lost = -math.expm1(-shrink)
            for b in range(count):
                modes[r, t, b] = modes[r, t - 1, b] * (1 - lost)
            modes[r, t, own] += step_s * lost / shrink / math.sqrt(length_s[own])
    return modes
