"""The noise-free course of a tracer's size through fall and probe.

Depth z is counted in seconds of free fall, so z' = 1 − λ sin(κz)/κ with κ = 2kU.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.values import Floats
from levitune.levitation import physics
from levitune.levitation.settings import CellSettings

_UNCALIBRATED_DEPTH_M = 45e-6
_UNCALIBRATED_CURVATURE_SD = 1.0
_CUBIC_SHARE = 0.1
_REFERENCE_FALL_M = 18e-6


@dataclass(frozen=True)
class Geometry:
    """What the settings say about a tracer's motion and how its size shows it."""

    usable_depth_s: float
    reference_release_s: float
    kappa_per_hz: float
    wander_s: float
    """The growth of the Brownian variance of z, in s² per second."""
    curvature_sd: float
    """The prior on how far the slope of size against depth changes over the usable depth."""
    curve_depth_s: Floats
    curve_height: Floats
    curve_slope: Floats

    @classmethod
    def of(cls, settings: CellSettings) -> Self:
        speed = physics.sinking_speed_m_s(settings.tracer, settings.fluid)
        response = settings.response
        depth = np.array(response.fall_s if response else (0.0, _UNCALIBRATED_DEPTH_M / speed))
        size = np.array(response.size_px) if response else depth
        height = (size - size[0]) * (depth[-1] - depth[0]) / (size[-1] - size[0])
        slope = np.gradient(height, depth)
        reach = 100 * depth[-1]  # the curve continues along its tangents
        return cls(
            usable_depth_s=float(depth[-1]),
            reference_release_s=min(_REFERENCE_FALL_M / speed, 0.5 * float(depth[-1])),
            kappa_per_hz=physics.lifting_rate_per_hz(settings),
            wander_s=2 * physics.diffusivity_m2_s(settings.tracer, settings.fluid) / speed**2,
            curvature_sd=max(4 * response.relative_sd, 0.01)
            if response
            else _UNCALIBRATED_CURVATURE_SD,
            curve_depth_s=np.r_[-reach, depth, reach],
            curve_height=np.r_[
                height[0] - slope[0] * (reach + depth[0]),
                height,
                height[-1] + slope[-1] * (reach - depth[-1]),
            ],
            curve_slope=np.r_[slope[0], slope, slope[-1]],
        )

    def lean(self, depth_s: Floats) -> Floats:
        """The slope that unit curvature adds. It is zero midway through a typical fall."""
        return (depth_s - self.reference_release_s / 2) / self.usable_depth_s

    def rate_doubt_per_s(self, curvature: float) -> float:
        """The rate that the next term after a parabola of this curvature could mimic."""
        return _CUBIC_SHARE * curvature**2 / self.usable_depth_s

    def response(self, depth_s: Floats, curvature: float) -> tuple[Floats, Floats, Floats]:
        """Size up to offset and gain, its slope, and its derivative by the curvature."""
        lean = self.lean(depth_s)
        bend = lean * lean * (self.usable_depth_s / 2)
        height = np.interp(depth_s, self.curve_depth_s, self.curve_height)
        slope = np.interp(depth_s, self.curve_depth_s, self.curve_slope)
        return height + curvature * bend, slope + curvature * lean, bend


def relax(
    rate: Floats, start_s: float | Floats, time_s: Floats, kappa: float, weight: float = 1.0
) -> tuple[Floats, Floats, Floats, Floats]:
    """Depth in the field, its derivative by the starting depth, sin κz and cos κz.

    tan(κz/2) obeys a Riccati equation, so it is the ratio p/q of a linear system's solution.
    `weight` scales gravity.
    """
    half_start = np.minimum(kappa * np.asarray(start_s), 3.0) / 2
    p0, q0 = np.sin(half_start), np.cos(half_start)
    pull = weight * kappa
    excess = rate * rate - pull * pull
    omega = np.sqrt(np.abs(excess)) / 2 + 1e-12
    phase = omega * time_s
    trapped = np.tanh(phase)
    # A tracer that the field cannot carry reaches the floor before the tangent turns over.
    odd = np.where(excess > 0, trapped, np.tan(np.minimum(phase, 1.5)))
    determinant = 1 - np.sign(excess) * odd * odd
    odd /= 2 * omega
    p, q = p0 + odd * (pull * q0 - rate * p0), q0 + odd * (rate * q0 - pull * p0)
    norm = 1 / (p * p + q * q)
    return (
        2 / kappa * np.arctan2(p, q),
        determinant * norm,
        2 * p * q * norm,
        (q * q - p * p) * norm,
    )


@dataclass(frozen=True)
class Course:
    """Arrays of shape (T, G), for T times and G rates."""

    size: Floats
    by_onset: Floats
    by_shortfall: Floats
    by_curvature: Floats
    slope: Floats
    """Of size against depth."""
    decay: Floats
    """The share of a Brownian displacement that survives from the frame before."""
    growth_s: Floats
    """The Brownian variance added since the frame before, as seconds of free diffusion."""


@dataclass(frozen=True)
class Timing:
    """One experiment's frames and field."""

    time_s: Floats
    release_s: float
    kappa: float
    geometry: Geometry
    shape_only: bool = False
    """With no fall to give the gain, only the shape of the rise counts. Gravity is then left out,
    or the shape would be undefined at the rate that just holds a tracer where it is."""
    typical_log_rate: float | None = None
    """Given this, a slower tracer starts deeper, since the hold was weaker for it too."""

    def course(
        self, log_rate: Floats, onset_s: float, shortfall_s: float, curvature: float
    ) -> Course:
        rate, time_s = np.exp(log_rate), self.time_s[:, None]
        deeper = np.ones(len(rate))
        if self.typical_log_rate is not None:
            deeper = np.exp(np.tanh(self.typical_log_rate - log_rate))
        held_s = shortfall_s * deeper
        on_s = np.maximum(time_s - onset_s, 0)
        off_s = np.maximum(np.minimum(time_s, onset_s) + self.release_s, 0)
        start_s = held_s + self.release_s + onset_s
        before_s, weight = held_s + off_s, 1.0
        if self.shape_only:
            start_s = held_s + self.release_s
            before_s, weight = start_s + 0 * off_s, 0.0
            # Off the node the trap is softer: the approach has the rate √(λ² − κ²).
            rate = rate / np.sqrt(1 + self.kappa**2 / (rate**2 + self.kappa**2))
        depth_s, by_start, sine, cosine = relax(rate, start_s, on_s, self.kappa, weight)
        depth_s = np.where(on_s > 0, depth_s, before_s)
        size, slope, bend = self.geometry.response(depth_s, curvature)
        speed = weight - rate * sine / self.kappa

        step_on_s, step_off_s = (np.diff(s, axis=0, prepend=0) for s in (on_s, off_s))
        cosine[1:] = (cosine[1:] + cosine[:-1]) / 2
        shrink = np.maximum(rate * cosine * step_on_s, -2) + 1e-9
        decay = np.exp(-np.minimum(shrink, 50))
        kept = decay * decay
        return Course(
            size=size,
            by_onset=np.where(on_s > 0, slope * (weight * by_start - speed), 0),
            by_shortfall=slope * by_start * deeper,
            by_curvature=bend,
            slope=slope,
            decay=decay,
            growth_s=step_off_s * kept + step_on_s * (1 - kept) / (2 * shrink),
        )

    def course_and_rate_derivative(
        self, log_rate: Floats, onset_s: float, shortfall_s: float, curvature: float
    ) -> tuple[Course, Floats]:
        step = 1e-3
        here, above = (
            self.course(log_rate + s, onset_s, shortfall_s, curvature) for s in (0, step)
        )
        return here, (above.size - here.size) / step
