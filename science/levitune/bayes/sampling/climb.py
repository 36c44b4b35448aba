"""Newton's method, for many starts at once.

Each takes its finite differences along the axes of its own last Hessian, so that a ridge a million
times longer than it is wide looks round.
"""

import math
from functools import cache

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.errors import InputError
from levitune.base.values import Floats, Mask
from levitune.bayes.sampling.target import Target

_MAX_STEPS = 40
_STRIDES = np.array([3, 1, 0.4, 0.1, 0.02])
_DIFFERENCE = 0.01  # of a standard deviation
_LEVEL = 1e-7  # nats still to gain, at a peak
_FAR_OUT = 5.0  # standard deviations of a prior
_POINTS_AT_ONCE = 1 << 16


@cache
def _stencil(size: int) -> Floats:
    eye, (first, second) = np.eye(size), np.triu_indices(size, 1)
    both = eye[first] + eye[second]
    return np.vstack([eye, -eye, both, -both])


def climb(target: Target, starts: Floats) -> tuple[Floats, Floats, Floats, Mask, int]:
    """Where each start ends, its height and frame, whether that is a peak, and the evaluations."""
    count, size = starts.shape

    def heights_at(points: Floats) -> Floats:
        flat = points.reshape(-1, size)
        if len(flat) > _POINTS_AT_ONCE:
            found = np.concatenate([heights_at(half) for half in np.array_split(flat, 2)])
        else:
            found = _heights(target, flat)
        return found.reshape(points.shape[:-1])

    z, heights, frames = (
        starts.copy(),
        heights_at(starts),
        np.tile(0.1 * np.eye(size), (count, 1, 1)),
    )
    reached, active, spent = np.zeros(count, dtype=bool), np.flatnonzero(np.isfinite(heights)), 0
    for _ in range(_MAX_STEPS):
        if not len(active):
            break
        here, height, frame = z[active], heights[active], frames[active]
        # Far below a peak, rounding would swamp a small difference.
        h = np.maximum(_DIFFERENCE, 1e-5 * np.sqrt(np.abs(height)))
        around = heights_at(_around(here, frame, h, _stencil(size)))
        slope, curvature = _derivatives(around, height, h, size)
        tried, settled, level = _newton(here, frame, slope, *np.linalg.eigh(curvature))
        found = heights_at(tried)
        best = np.arange(len(active)), found.argmax(axis=1)
        better = found[best] > height
        z[active[better]], heights[active[better]] = tried[best][better], found[best][better]
        frames[active], reached[active] = frame, level
        spent += around.size + found.size
        active = active[~level & (better | ~settled)]
    return z, heights, frames, reached, spent


def _heights(target: Target, points: Floats) -> Floats:
    """A model may fail far out in the priors, where only an optimiser goes.

    There two rates can round to the very end of one range, and 1 / (k - q) is then undefined.
    """
    try:
        return target.log_posterior(points)
    except InputError:
        heights, near = np.full(len(points), -np.inf), np.abs(points).max(axis=1) < _FAR_OUT
        if near.any():
            heights[near] = target.log_posterior(points[near])
        return heights


@compiled
def _around(here: Floats, frames: Floats, h: Floats, stencil: Floats) -> Floats:
    count, size = here.shape
    points = np.empty((count, len(stencil), size))
    for n in range(count):
        for k in range(len(stencil)):
            for i in range(size):
                step = 0.0
                for j in range(size):
                    step += frames[n, i, j] * stencil[k, j]
                points[n, k, i] = here[n, i] + h[n] * step
    return points


@compiled
def _derivatives(around: Floats, heights: Floats, h: Floats, size: int) -> tuple[Floats, Floats]:
    """The slope and minus the Hessian, by central differences on the stencil."""
    count, pairs = len(around), size * (size - 1) // 2
    slope, curvature = np.empty((count, size)), np.empty((count, size, size))
    rises = np.empty(around.shape[1])
    for n in range(count):
        for k in range(len(rises)):
            rise = min(max(around[n, k] - heights[n], -1e100), 1e100)
            rises[k] = rise if math.isfinite(around[n, k]) else -h[n]
        k = 2 * size
        for i in range(size):
            along = rises[i] + rises[size + i]
            slope[n, i] = (rises[i] - rises[size + i]) / (2 * h[n])
            curvature[n, i, i] = -along / h[n] ** 2
            for j in range(i + 1, size):
                mixed = rises[k] + rises[k + pairs] - along - rises[j] - rises[size + j]
                curvature[n, i, j] = curvature[n, j, i] = -mixed / (2 * h[n] ** 2)
                k += 1
    return slope, curvature


@compiled
def _newton(
    here: Floats, frames: Floats, slope: Floats, values: Floats, axes: Floats
) -> tuple[Floats, Mask, Mask]:
    """Turn the frames to the Hessian's axes, in place, and step along Newton's direction.

    Returns a point for each stride, whether the frame kept its volume, and whether this is a peak.
    """
    count, size = here.shape
    tried = np.empty((count, len(_STRIDES), size))
    settled, level = np.empty(count, np.bool_), np.empty(count, np.bool_)
    turned, step = np.empty((size, size)), np.empty(size)
    for n in range(count):
        log_volume = steepness = length = 0.0
        for i in range(size):
            step[i] = 0.0
        for k in range(size):
            square = along = 0.0
            for i in range(size):
                along += slope[n, i] * axes[n, i, k]
                turned[k, i] = 0.0
                for j in range(size):
                    turned[k, i] += frames[n, i, j] * axes[n, j, k]
                square += turned[k, i] ** 2
            # No axis is longer than the prior's.
            scale = 1 / math.sqrt(max(abs(values[n, k]), 0.1, square))
            log_volume += math.log(scale)
            steepness += (along * scale) ** 2
            for i in range(size):
                turned[k, i] *= scale
                step[i] += turned[k, i] * along * scale
        for i in range(size):
            length += step[i] ** 2
            for k in range(size):
                frames[n, i, k] = turned[k, i]
        for k in range(len(_STRIDES)):
            for i in range(size):
                tried[n, k, i] = here[n, i] + _STRIDES[k] * step[i] / max(math.sqrt(length), 1.0)
        settled[n] = abs(log_volume) < 0.5
        level[n] = settled[n] and steepness < 2 * _LEVEL
    return tried, settled, level
