"""The inner loop: fit a centre, a radial profile and a tilted background to each small window.

The profile is a quadratic spline in radius, fitted by least squares to the pixels where they lie.
Nothing is resampled, so the profile does not depend on where the centre falls within a pixel.
Coefficient k belongs to radius (k + ½) × knot spacing.

The pixels of a disc are laid out in flat rows of numbers. Steps that look something up by radius
have loops of their own, so that the compiler can vectorise all the others.
"""

import numpy as np

from levitune.base.compiled import compiled, compiled_inline
from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels

_PASSES = 12
_SETTLED = 0.03, 0.12  # knot spacings; the profile errs by the square of the centre's error
_SPIKE = 7.0  # root mean square residuals
_DX, _DY, _VALUE, _RADIUS, _PART, _FADE, _MODEL, _SLOPE = range(8)  # the rows of a disc


@compiled
def fit_windows(
    windows: Pixels, state: Floats, radius: float, knot: float, profiles: Floats, power: Floats
) -> None:
    """Fit each of (n, H, W) windows, whose hot pixels are mended in place.

    ``state`` (n, 4) holds x, y and the background's two slopes, and is updated. ``profiles``
    (n, K) receives the coefficients. ``power`` (n, 3) receives the profile's variance, that of the
    residuals, and the number of pixels.
    """
    size = profiles.shape[1]
    normal, moments = np.empty((size + 2, 4)), np.empty((size, 8))
    spline = np.zeros(size + 3)
    most = windows.shape[1] * windows.shape[2]
    disc, rings = np.empty((8, most)), np.empty(most, np.uint32)
    for i in range(len(windows)):
        for _ in range(_PASSES):
            x, y = state[i, 0], state[i, 1]
            count = _gather(windows[i], state[i], radius, knot, disc, rings)
            _equations(disc, rings, count, moments, normal)
            _solve(normal, spline)
            _evaluate(disc, rings, count, spline)
            settled, spiked = _recentre(disc, count, radius, knot, spline[1], state[i], power[i])
            mended = spiked and _mend(windows[i], x, y, disc, count, _SPIKE * np.sqrt(power[i, 1]))
            if settled and not mended:
                break
        for k in range(size):
            profiles[i, k] = spline[k + 1]


@compiled_inline
def _mend(window: Pixels, x: float, y: float, disc: Floats, count: int, limit: float) -> bool:
    """Give the fitted value to lone pixels far from it. What optics draw is wider than a pixel."""
    mended, residuals = False, disc[_VALUE]
    for p in range(1, count - 1):
        spike = abs(residuals[p])
        if spike > limit and max(abs(residuals[p - 1]), abs(residuals[p + 1])) < 0.3 * spike:
            window[int(y + disc[_DY, p] + 0.5), int(x + disc[_DX, p] + 0.5)] -= residuals[p]
            mended = True
    return mended


@compiled_inline
def _gather(
    window: Pixels, state: Floats, radius: float, knot: float, disc: Floats, rings: Pixels
) -> int:
    """List the pixels within the radius, less the tilt, with their places among the knots."""
    x, y, tilt_x, tilt_y = state[0], state[1], state[2], state[3]
    count = 0
    for row in range(max(0, int(y - radius) + 1), min(window.shape[0], int(y + radius) + 1)):
        dy = row - y
        half = np.sqrt(max(radius * radius - dy * dy, 0.0))
        for column in range(max(0, int(x - half) + 1), min(window.shape[1], int(x + half) + 1)):
            at = np.uint64(count)  # An index that cannot be negative is not checked for it.
            disc[_DX, at], disc[_DY, at] = column - x, dy
            disc[_VALUE, at] = window[np.uint64(row), np.uint64(column)]
            count += 1
    across, down, values = disc[_DX], disc[_DY], disc[_VALUE]
    radii, parts, fades = disc[_RADIUS], disc[_PART], disc[_FADE]
    for p in range(count):
        values[p] -= tilt_x * across[p] + tilt_y * down[p]
        radii[p] = np.sqrt(across[p] * across[p] + down[p] * down[p])
    for p in range(count):
        place = radii[p] / knot
        rings[p], parts[p] = np.int32(place), place - np.floor(place)
        # Pixels fade in at the rim, or the fit would jump as the centre moves.
        fades[p] = min(1.0, (radius - radii[p]) / knot)
    return count


@compiled_inline
def _equations(disc: Floats, rings: Pixels, count: int, moments: Floats, normal: Floats) -> None:
    """The spline's banded normal equations, from sums of powers of f, the place within a ring.

    A pixel there weighs three coefficients, by a = (1 − f)² / 2, b = 1 − a − c and c = f² / 2.
    """
    for k in range(len(moments)):
        for m in range(8):
            moments[k, m] = 0.0
    for k in range(len(normal)):
        for band in range(4):
            normal[k, band] = 0.0
    values, parts, fades = disc[_VALUE], disc[_PART], disc[_FADE]
    for p in range(count):
        k, f, weight, value = rings[p], parts[p], fades[p], values[p]
        first, second = weight * f, weight * f * f
        moments[k, 0] += weight
        moments[k, 1] += first
        moments[k, 2] += second
        moments[k, 3] += second * f
        moments[k, 4] += second * f * f
        moments[k, 5] += weight * value
        moments[k, 6] += first * value
        moments[k, 7] += second * value
    for k in range(len(moments)):
        m0, m1, m2, m3, m4 = (
            moments[k, 0],
            moments[k, 1],
            moments[k, 2],
            moments[k, 3],
            moments[k, 4],
        )
        a, c = m0 / 2 - m1 + m2 / 2, m2 / 2
        aa, ac, cc = (m0 - 4 * m1 + 6 * m2 - 4 * m3 + m4) / 4, (m2 - 2 * m3 + m4) / 4, m4 / 4
        av, cv = moments[k, 5] / 2 - moments[k, 6] + moments[k, 7] / 2, moments[k, 7] / 2
        if k == 0:  # The profile is even in radius, so b takes in a.
            a = aa = ac = av = 0.0
        ab, bc = a - aa - ac, c - ac - cc
        normal[k, 0] += aa
        normal[k, 1] += ab
        normal[k, 2] += ac
        normal[k, 3] += av
        normal[k + 1, 0] += m0 - a - c - ab - bc
        normal[k + 1, 1] += bc
        normal[k + 1, 3] += moments[k, 5] - av - cv
        normal[k + 2, 0] += cc
        normal[k + 2, 3] += cv


@compiled_inline
def _solve(normal: Floats, spline: Floats) -> None:
    """Eliminate down the band. Row 0 stands for the mirror image of the first coefficient."""
    size = len(normal) - 2
    # A light tie between neighbours settles the coefficients that few pixels reach.
    for k in range(1, size):
        normal[k, 0] += 0.01
        normal[k + 1, 0] += 0.01
        normal[k, 1] -= 0.01
    for k in range(1, size + 1):
        for below in range(1, min(3, size + 1 - k)):
            factor = normal[k, below] / normal[k, 0]
            for band in range(3 - below):
                normal[k + below, band] -= factor * normal[k, below + band]
            normal[k + below, 3] -= factor * normal[k, 3]
    for k in range(size, 0, -1):
        known = normal[k, 1] * spline[k + 1] + normal[k, 2] * spline[k + 2]
        spline[k] = (normal[k, 3] - known) / normal[k, 0]
    spline[0] = spline[1]


@compiled_inline
def _evaluate(disc: Floats, rings: Pixels, count: int, spline: Floats) -> None:
    """The spline at each pixel, and its slope per knot spacing."""
    parts, models, slopes = disc[_PART], disc[_MODEL], disc[_SLOPE]
    middle, outer = spline[1:], spline[2:]
    for p in range(count):
        k, f = rings[p], parts[p]
        rise = middle[k] - spline[k]
        slope = rise + f * (outer[k] - middle[k] - rise)
        models[p], slopes[p] = middle[k] + 0.5 * (f * (rise + slope) - rise), slope


@compiled_inline
def _recentre(
    disc: Floats, count: int, radius: float, knot: float, level: float, state: Floats, power: Floats
) -> tuple[bool, bool]:
    """One Gauss–Newton step in centre and tilt. The disc's values become residuals.

    Returns whether the step was no more than noise, and whether any residual is a spike.
    """
    across, down, radii = disc[_DX], disc[_DY], disc[_RADIUS]
    residuals, models, slopes = disc[_VALUE], disc[_MODEL], disc[_SLOPE]
    mean = square = scatter = bowl = bowl_bowl = bowl_model = 0.0
    for p in range(count):
        residual, model, r = residuals[p] - models[p], models[p] - level, radii[p]
        residuals[p] = residual
        mean += model
        square += model * model
        bowl += r * r
        bowl_bowl += r * r * r * r
        bowl_model += r * r * model
        scatter += residual * residual
    slope_slope = slope_arm = arm_arm = slope_x = slope_y = arm_x = arm_y = 0.0
    spikes, limit = 0, _SPIKE**2 * scatter / count
    for p in range(count):
        residual, slope, r = residuals[p], slopes[p] / knot, radii[p]
        spikes += residual * residual > limit
        weight = (1 - (r / radius) ** 2) ** 2  # so that a neighbour at the rim pulls little
        slope_slope += weight * slope * slope
        slope_arm += weight * slope * r
        arm_arm += weight * r * r
        pull = weight * residual * slope / (r + 1e-9)
        slope_x += pull * across[p]
        slope_y += pull * down[p]
        arm_x += weight * residual * across[p]
        arm_y += weight * residual * down[p]
    # Shading of the background is a bowl on the scale of a window, and is not counted.
    shading = (bowl_model - bowl * mean / count) ** 2 / (bowl_bowl - bowl * bowl / count)
    power[0] = (square - mean * mean / count - shading) / count
    power[1], power[2] = scatter / count, count
    # Each axis takes half of a sum over the disc.
    determinant = 0.5 * (slope_slope * arm_arm - slope_arm * slope_arm)
    if not determinant > 0:
        return True, False
    step_x = (slope_arm * arm_x - arm_arm * slope_x) / determinant
    step_y = (slope_arm * arm_y - arm_arm * slope_y) / determinant
    step = np.sqrt(step_x * step_x + step_y * step_y)
    damping = min(1.0, 0.15 * radius / (step + 1e-12))
    state[0] += damping * step_x
    state[1] += damping * step_y
    state[2] += (2 * arm_x + damping * step_x * slope_arm) / arm_arm
    state[3] += (2 * arm_y + damping * step_y * slope_arm) / arm_arm
    scatter_px = np.sqrt(2 * power[1] / slope_slope)
    return not step > min(max(3 * scatter_px, _SETTLED[0] * knot), _SETTLED[1] * knot), spikes > 0
