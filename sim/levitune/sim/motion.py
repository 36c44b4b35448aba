"""The vertical motion of spheres in a standing wave, under gravity and Brownian motion."""

import math

import numpy as np
from scipy.constants import Boltzmann

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats

LONGEST_STEP_S = 0.05
_ROUGHNESS = 0.05  # the closest that a sphere comes to a wall, in radii


def diffusivity_um2_s(radius_um: Floats, viscosity_pa_s: float, temperature_k: float) -> Floats:
    return np.asarray(1e18 * Boltzmann * temperature_k / (6 * math.pi * viscosity_pa_s * radius_um))


@compiled_helper
def wall_drag(depth_um: float, radius_um: float, half_gap_um: float) -> float:
    """The drag on a sphere that moves towards either of two walls, over that in open fluid.

    Depth counts from midway between them. Each wall adds Brenner's drag, in the rational form of
    Bevan and Prieve. The sum overstates it midway, where it should be 1 + 1.45 r / h.
    """
    drag = 1.0 - 0.885 * radius_um / half_gap_um * (1 - (depth_um / half_gap_um) ** 2)
    for distance_um in (half_gap_um - depth_um, half_gap_um + depth_um):
        gap = max(distance_um / radius_um - 1, _ROUGHNESS)
        drag += (7 * gap + 2) / (6 * gap * gap + 2 * gap)
    return drag


@compiled_helper
def _advance(phase: float, fall: float, trap: float, duration_s: float) -> float:
    """Solve phase' = fall − trap × sin(2 phase), where the phase is k times the depth.

    With u = tan(phase) the equation is Riccati's, so (sin, cos) moves along a linear flow and the
    step is exact however stiff the trap.
    """
    pace = max(math.sqrt(abs(trap * trap - fall * fall)), 1e-12)
    reach = (math.tanh(pace * duration_s) if trap > fall else math.tan(pace * duration_s)) / pace
    turn = reach * (fall - trap * math.sin(2 * phase))
    return phase + math.atan2(turn, 1 + reach * trap * math.cos(2 * phase))


@compiled
def integrate(
    depth_um: Floats,
    speed_um_s: Floats,
    diffusivity: Floats,
    radius_um: Floats,
    duration_s: Floats,
    wavenumber_per_um: Floats,
    rate_per_s: Floats,
    node_um: Floats,
    normal: Floats,
    half_gap_um: float,
    walls_drag: bool,
) -> Floats:
    """Depths (steps, spheres) after each step of d' = (U − λ sin 2k(d − node) / 2k) / χ + noise.

    Depths count from midway between the walls, and U, λ and the diffusivity are those in open
    fluid. The first four arguments are per sphere, the next two per step, and the next three per
    both. The wall drag χ is taken at the middle of each step. The Brownian kick has the variance
    that the local stiffness leaves at the end of the step.
    """
    depths = np.empty(rate_per_s.shape)
    for sphere in range(len(depth_um)):
        depth, radius = depth_um[sphere], radius_um[sphere]
        floor = max(half_gap_um - radius, 0.0)
        for step in range(len(duration_s)):
            k, node = wavenumber_per_um[step], node_um[step, sphere]
            rate, end, dt = rate_per_s[step, sphere], depth, duration_s[step]
            for _ in range(2 if walls_drag else 1):
                if walls_drag:
                    dt = duration_s[step] / wall_drag((depth + end) / 2, radius, half_gap_um)
                if rate == 0.0:
                    end = depth + speed_um_s[sphere] * dt
                else:
                    end = (
                        node
                        + _advance(k * (depth - node), k * speed_um_s[sphere], rate / 2, dt) / k
                    )
                end = min(max(end, -floor), floor)
            stiffness = max(2 * rate * math.cos(2 * k * (end - node)), 1e-12)
            spreading_s = -math.expm1(-stiffness * dt) / stiffness
            end += math.sqrt(2 * diffusivity[sphere] * spreading_s) * normal[step, sphere]
            depths[step, sphere] = depth = min(max(end, -floor), floor)
    return depths
