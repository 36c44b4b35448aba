"""Inner products of traces and model columns under camera noise plus Brownian motion.

The Brownian displacement is a random walk during the fall and is pulled back by the field, so its
covariance depends on the rate. A Kalman filter whitens against it in time linear in the frames.
"""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats
from levitune.levitation.motion import Course

_OFFSET_SD_IN_NOISES = 1e3


@dataclass(frozen=True)
class Noise:
    variance_px2: Floats
    """Of the camera, for each tracer and frame."""
    wander_px2_s: float
    """The growth of the Brownian variance."""
    start_px2: float
    """The variance of the depth from which tracers were released."""


def whitened_products(
    size_px: Floats, columns: list[Floats], course: Course, noise: Noise, own_rate: bool = False
) -> tuple[Floats, Floats]:
    """Gram matrices of (*columns, trace) with the offset integrated out, and the log normaliser.

    `size_px` is (J, T) with NaN for a missing frame and each column is (T, G). The results are
    (J, C + 1, C + 1, G) and (J, G). With `own_rate`, G is J and tracer j meets only rate j, so that
    the last axis has length one.
    """
    stacked = np.empty((size_px.shape[1], len(columns) + 1, course.size.shape[1]))
    stacked[:, 0] = 1.0
    for index, column in enumerate(columns):
        stacked[:, index + 1] = column
    return _filter(
        size_px,
        stacked,
        course.slope,
        course.decay,
        course.growth_s * noise.wander_px2_s,
        noise.variance_px2,
        noise.start_px2,
        own_rate,
    )


@compiled
def _filter(
    size_px: Floats,
    columns: Floats,
    slopes: Floats,
    decays: Floats,
    growths: Floats,
    noise: Floats,
    start: float,
    own_rate: bool,
) -> tuple[Floats, Floats]:
    tracers, frames = size_px.shape
    count, width = columns.shape[1] + 1, 1 if own_rate else columns.shape[2]
    grams, log_norm = np.zeros((tracers, count - 1, count - 1, width)), np.zeros((tracers, width))
    weight, gain = np.empty(width), np.empty(width)
    innovation = np.empty((count, width))
    for j in range(tracers):
        first = j if own_rate else 0
        last = first + width
        state, gram = np.zeros((count, width)), np.zeros((count, count, width))
        variance, volume = np.zeros(width), np.zeros(width)
        for g in range(width):
            variance[g], volume[g] = start, 1.0
        seen, log_noise = 0, 0.0
        for t in range(frames):
            slope, decay, growth = (
                slopes[t, first:last],
                decays[t, first:last],
                growths[t, first:last],
            )
            for g in range(width):
                variance[g] = variance[g] * decay[g] * decay[g] + growth[g]
            for a in range(count):
                for g in range(width):
                    state[a, g] *= decay[g]
            if np.isnan(size_px[j, t]):
                continue
            seen += 1
            log_noise += math.log(2 * math.pi * noise[j, t])
            for g in range(width):
                weight[g] = 1.0 / (slope[g] * slope[g] * variance[g] + noise[j, t])
                gain[g] = slope[g] * variance[g] * weight[g]
                variance[g] *= noise[j, t] * weight[g]
                volume[g] *= noise[j, t] * weight[g]
            for a in range(count):
                new, memory = innovation[a], state[a]
                if a < count - 1:
                    column = columns[t, a, first:last]
                    for g in range(width):
                        new[g] = column[g] - slope[g] * memory[g]
                else:
                    for g in range(width):
                        new[g] = size_px[j, t] - slope[g] * memory[g]
                for g in range(width):
                    memory[g] += gain[g] * new[g]
                for b in range(a + 1):
                    other, total = innovation[b], gram[b, a]
                    for g in range(width):
                        total[g] += new[g] * other[g] * weight[g]
            if seen % 16 == 0:
                for g in range(width):
                    log_norm[j, g] += 0.5 * math.log(volume[g])
                    volume[g] = 1.0
        offset_variance = _OFFSET_SD_IN_NOISES**2 * noise[j, 0]
        for g in range(width):
            offset_volume = 1.0 + gram[0, 0, g] * offset_variance
            log_norm[j, g] += 0.5 * math.log(volume[g] / offset_volume)
            log_norm[j, g] -= 0.5 * log_noise
            share = offset_variance / offset_volume
            for a in range(1, count):
                for b in range(1, a + 1):
                    product = gram[b, a, g] - share * gram[0, a, g] * gram[0, b, g]
                    grams[j, a - 1, b - 1, g] = grams[j, b - 1, a - 1, g] = product
    return grams, log_norm
