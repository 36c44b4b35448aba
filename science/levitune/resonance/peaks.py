"""A curve's top, its place and its half width at half height, whatever the curve's shape."""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats, Mask
from levitune.resonance.lineshape import Curves, background_basis, sum_of_modes

_VALLEY_POINTS = 7
_WIDEST = 12  # steps of half a mode's width


@dataclass(frozen=True)
class Peaks:
    """The strongest maximum of each of n curves."""

    rate_per_s: Floats
    frequency_hz: Floats
    half_width_hz: Floats
    has_second: Mask
    """The second mode makes a maximum of its own, and not only a shoulder."""


def describe(curves: Curves) -> Peaks:
    top, place, width, second = _describe(curves.modes(), curves.background)
    return Peaks(np.exp(top), place, width, second > 0)


@compiled_helper
def _log_rate(modes: Floats, background: Floats, n: int, frequency_hz: float) -> float:
    basis = background_basis(modes, n, frequency_hz)
    total = math.log(sum_of_modes(modes, n, frequency_hz))
    for k in range(len(basis)):
        total += basis[k] * background[n, k]
    return total


@compiled_helper
def _climb(modes: Floats, background: Floats, n: int, place: float, width: float) -> float:
    """Newton's method, in steps of at most half a width."""
    step = 0.01 * width
    for _ in range(5):
        below = _log_rate(modes, background, n, place - step)
        middle = _log_rate(modes, background, n, place)
        above = _log_rate(modes, background, n, place + step)
        move = step * (above - below) / 2 / max(2 * middle - above - below, 1e-12)
        place += min(max(move, -width / 2), width / 2)
        if abs(move) < step:
            break
    return place


@compiled_helper
def _half_way(modes: Floats, background: Floats, n: int, place: float, step: float) -> float:
    """How far from `place`, in the direction of `step`, the curve first has half its height."""
    half = _log_rate(modes, background, n, place) - math.log(2)
    near, far, near_excess, far_excess = 0.0, 0.0, math.log(2), math.log(2)
    for _ in range(_WIDEST):
        near, near_excess, far = far, far_excess, far + step
        far_excess = _log_rate(modes, background, n, place + far) - half
        if far_excess < 0:
            break
    else:
        return abs(far)
    for _ in range(2):
        middle = near + (far - near) * near_excess / (near_excess - far_excess)
        excess = _log_rate(modes, background, n, place + middle) - half
        if excess < 0:
            far, far_excess = middle, excess
        else:
            near, near_excess = middle, excess
    return abs(near + (far - near) * near_excess / (near_excess - far_excess))


@compiled
def _describe(modes: Floats, background: Floats) -> Floats:
    found = np.zeros((4, modes.shape[1]))
    for n in range(modes.shape[1]):
        width = modes[2, n]
        place = _climb(modes, background, n, modes[1, n], width)
        top = _log_rate(modes, background, n, place)
        if modes[4, n] > 0:
            other = _climb(modes, background, n, modes[5, n], modes[6, n])
            other_top = _log_rate(modes, background, n, other)
            for point in range(1, _VALLEY_POINTS + 1):
                between = place + (other - place) * point / (_VALLEY_POINTS + 1)
                if _log_rate(modes, background, n, between) < min(top, other_top) - 1e-3:
                    found[3, n] = 1
                    break
            if other_top > top:
                top, place, width = other_top, other, modes[6, n]
        below = _half_way(modes, background, n, place, -width / 2)
        above = _half_way(modes, background, n, place, width / 2)
        found[0, n], found[1, n], found[2, n] = top, place, (below + above) / 2
    return found
