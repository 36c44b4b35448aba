"""Where, in a whole frame, something stands out from the background.

Real beads are bright spots, dark discs or rings. In a map of squared contrast, smoothed over a
tracer's image, each kind makes one peak.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels
from levitune.vision.locating.background import background_and_noise
from levitune.vision.locating.defects import Defects, hot_clusters
from levitune.vision.locating.filters import binned, despiked, keep_maxima
from levitune.vision.locating.neighbours import near_pairs
from levitune.vision.threads import one_thread

_OVER_NOISE = 4.0  # of the map's floor; pure noise peaks near 3 in a megapixel
_HOT = 20.0  # times the noise
_WIDER_THAN_DEFECTS_PX = 7
_OUTER_RING = 0.08  # a peak this much weaker than a neighbour is that neighbour's fringe


class Finds(NamedTuple):
    xy: Floats
    """(n, 2), strongest first, good to about a tenth of a diameter."""
    noise: float
    """The standard deviation of a background pixel."""
    defects: Defects


@one_thread()
def find(pixels: Pixels, diameter_px: float) -> Finds:
    """Everything about the size of a tracer, round or not."""
    # Pixels are binned before squaring to average out noise, but not so far that rings cancel.
    step = min(max(1, round(diameter_px / 8)), 3)
    cell = step * max(2, int(diameter_px / 4 / step))
    if min(pixels.shape) < max(diameter_px, 8):
        return Finds(np.empty((0, 2)), 0.0, Defects())
    smooth = despiked(pixels)
    coarse = binned(smooth, step)
    background, noise = background_and_noise(pixels, coarse, step, diameter_px)
    hot = _HOT * noise
    defects = Defects()
    if diameter_px >= _WIDER_THAN_DEFECTS_PX and smooth.max() - background.min() > hot > 0:
        defects = hot_clusters(smooth, hot)
    if len(defects.rows):
        coarse = binned(defects.mended(smooth), step)
    coarse -= background
    energy = binned(np.square(coarse, out=coarse), cell // step)
    diameter = diameter_px / cell
    energy = ndimage.gaussian_filter(energy, max(0.3 * diameter, 1.1), truncate=3.0)
    quiet = float(np.quantile(energy[::3, ::3], 0.25))
    if max(pixels.shape) < 4 * diameter_px:  # One tracer can leave no part of this map quiet.
        quiet = min(quiet, (noise / step) ** 2)
    noise = max(noise, 1e-3 * float(np.sqrt(energy.max())))
    # Footage without noise still has its rounding, and a background that is not quite followed.
    floor = max(
        quiet,
        0.0 if pixels.dtype.kind == "f" else 0.05,
        float(0.01 * np.ptp(background[::4, ::4])) ** 2,
        1e-4 * float(energy.max()),
    )
    if not energy.max() > _OVER_NOISE * floor:
        return Finds(np.empty((0, 2)), noise, defects)
    is_peak = energy > _OVER_NOISE * floor
    keep_maxima(energy, int(np.sqrt(2) * max(2.2, 0.9 * diameter)), is_peak)
    peaks = np.column_stack(np.divmod(np.flatnonzero(is_peak), energy.shape[1]))
    strength = energy[peaks[:, 0], peaks[:, 1]]
    order = np.argsort(-strength, kind="stable")
    xy = (_between_pixels(energy, peaks[order])[:, ::-1] + 0.5) * cell - 0.5
    return Finds(xy[_distinct(xy, strength[order], diameter_px)], noise, defects)


def _between_pixels(image: Pixels, peaks: Pixels) -> Floats:
    """The top of a parabola through each peak and its neighbours, along each axis."""
    tops = peaks.astype(float)
    for axis, unit in enumerate(np.eye(2, dtype=int)):
        before, here, after = (
            image[tuple(np.clip(peaks + shift * unit, 0, np.array(image.shape) - 1).T)]
            for shift in (-1, 0, 1)
        )
        bend = np.maximum(2 * here - before - after, 1e-6 * here)
        tops[:, axis] += np.clip((after - before) / (2 * bend), -0.5, 0.5)
    return tops


def _distinct(xy: Floats, strength: Pixels, diameter_px: float) -> Pixels:
    """Which peaks, given strongest first, are neither a tie with another nor its fringe."""
    strong, weak = near_pairs(xy, 1.75 * diameter_px).T
    tie = np.hypot(*(xy[strong] - xy[weak]).T) < 0.4 * diameter_px
    keep = np.ones(len(xy), bool)
    keep[weak[tie | (strength[weak] < _OUTER_RING * strength[strong])]] = False
    return keep
