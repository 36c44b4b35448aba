"""The vertical motion of spheres in a standing wave, under gravity and Brownian motion."""

import math

import numpy as np
from scipy.constants import Boltzmann

from levitune.base.compiled import compiled
from levitune.base.values import Floats

LONGEST_STEP_S = 0.05


def diffusivity_um2_s(radius_um: Floats, viscosity_pa_s: float, temperature_k: float) -> Floats:
    return np.asarray(1e18 * Boltzmann * temperature_k / (6 * math.pi * viscosity_pa_s * radius_um))


@compiled
def integrate(
    depth_um: Floats,
    speed_um_s: Floats,
    diffusivity: Floats,
    floor_um: Floats,
    duration_s: Floats,
    wavenumber_per_um: Floats,
    rate_per_s: Floats,
    normal: Floats,
) -> Floats:
    """Depths (steps, spheres) after each step of d' = U − λ sin(2kd) / 2k + √(2D) noise.

    The first four arguments are per sphere, the next two per step, and the last two per both.
    With u = tan(kd) the equation is Riccati's, so (sin kd, cos kd) moves along a linear flow and
    each step is exact however stiff the trap. The Brownian kick has the variance that the local
    stiffness leaves at the end of the step.
    """
    depths = np.empty(rate_per_s.shape)
    for sphere in range(len(depth_um)):
        depth = depth_um[sphere]
        for step in range(len(duration_s)):
            dt, k, rate = duration_s[step], wavenumber_per_um[step], rate_per_s[step, sphere]
            if rate == 0.0:
                depth += speed_um_s[sphere] * dt
                spreading_s = dt
            else:
                trap, fall = rate / 2, k * speed_um_s[sphere]
                pace = max(math.sqrt(abs(trap * trap - fall * fall)), 1e-12)
                reach = (math.tanh(pace * dt) if trap > fall else math.tan(pace * dt)) / pace
                sine, cosine = math.sin(k * depth), math.cos(k * depth)
                depth = (1 / k) * math.atan2(
                    sine + reach * (fall * cosine - trap * sine),
                    cosine + reach * (trap * cosine - fall * sine),
                )
                stiffness = max(2 * rate * math.cos(2 * k * depth), 1e-12)
                spreading_s = -math.expm1(-stiffness * dt) / stiffness
            depth += math.sqrt(2 * diffusivity[sphere] * spreading_s) * normal[step, sphere]
            depth = min(max(depth, -floor_um[sphere]), floor_um[sphere])
            depths[step, sphere] = depth
    return depths
