"""Where, in a whole frame, something stands out from the background.

trackpy looks for bright peaks, and real beads are dark discs or rings. So it is given a map of
squared contrast, smoothed over a tracer's image, in which each kind makes one peak.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, spatial

from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels

_OVER_NOISE = 4.0  # of the map's floor; pure noise peaks near 3 in a megapixel
_OUTER_RING = 0.08  # a peak this much weaker than a neighbour is that neighbour's fringe


class Finds(NamedTuple):
    xy: Floats
    """(n, 2), strongest first, good to about a tenth of a diameter."""
    noise: float
    """The standard deviation of a background pixel."""


def find(pixels: Pixels, diameter_px: float) -> Finds:
    """Everything about the size of a tracer, round or not."""
    import trackpy

    # Pixels are binned before squaring to average out noise, but not so far that rings cancel.
    step = min(max(1, round(diameter_px / 8)), 3)
    cell = step * max(2, int(diameter_px / 4 / step))
    if min(pixels.shape) < max(diameter_px, 8):
        return Finds(np.empty((0, 2)), 0.0)
    coarse = _binned(_despiked(pixels), step)
    background = _background(coarse, 2 * diameter_px / step)
    noise = _noise(pixels, background, step)
    energy = _binned(np.square(coarse - background), cell // step)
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
        return Finds(np.empty((0, 2)), noise)
    # trackpy keeps peaks above the least value that is not zero, so one pixel holds the threshold.
    levels = (energy * (2**31 / energy.max())).astype(np.uint32) * (energy > _OVER_NOISE * floor)
    levels.flat[energy.argmin()] = 1
    peaks = trackpy.grey_dilation(levels, max(2.2, 0.9 * diameter), 0, margin=0, precise=False)
    peaks = np.reshape(peaks, (-1, 2)).astype(int)
    strength = energy[peaks[:, 0], peaks[:, 1]]
    order = np.argsort(-strength, kind="stable")
    xy = (_between_pixels(energy, peaks[order])[:, ::-1] + 0.5) * cell - 0.5
    return Finds(xy[_distinct(xy, strength[order], diameter_px)], noise)


def _despiked(pixels: Pixels) -> Pixels:
    """Hold each pixel within the range of its four neighbours, which removes hot and dead ones."""
    padded = np.pad(pixels, 1, mode="reflect")
    up, down, left, right = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    low = np.minimum(np.minimum(up, down), np.minimum(left, right))
    high = np.maximum(np.maximum(up, down), np.maximum(left, right))
    held: Pixels = np.minimum(np.maximum(pixels, low), high)
    return held


def _binned(image: Pixels, step: int) -> Pixels:
    height, width = (length // step for length in image.shape)
    rows = image[: height * step].reshape(height, step, -1).sum(axis=1, dtype=np.float32)
    total = rows[:, 0 : width * step : step].copy()
    for offset in range(1, step):
        total += rows[:, offset : width * step : step]
    mean: Pixels = total / np.float32(step**2)
    return mean


def _background(image: Pixels, block: float) -> Pixels:
    """Medians of blocks too large for a tracer to sway, joined by straight lines."""
    stride = max(1, int(block / 7))
    sample = image[::stride, ::stride]
    counts = [max(2, round(length / block)) for length in image.shape]
    spread, members = [], []
    for length, taken, count in zip(image.shape, sample.shape, counts, strict=True):
        side = taken // count
        index = np.linspace(0, taken - side, count).astype(int)[:, None] + np.arange(side)
        members.append(index.ravel())
        spread.append(_interpolation(stride * index.mean(axis=1), length))
    blocks = sample[members[0]][:, members[1]].reshape(counts[0], -1, counts[1], side)
    ordered = np.sort(blocks.swapaxes(1, 2).reshape(*counts, -1), axis=2)
    # The mean of the middle half is as robust as a median, and not stuck to whole grey levels.
    quarter = ordered.shape[2] // 4
    levels = ordered[..., quarter : ordered.shape[2] - quarter].mean(axis=2)
    smooth: Pixels = spread[0] @ levels @ spread[1].T
    return smooth


def _interpolation(centres: Floats, length: int) -> Pixels:
    """(length, centres): linear interpolation, carried on past both ends."""
    at = np.arange(length)
    left = np.clip(np.searchsorted(centres, at) - 1, 0, len(centres) - 2)
    share = (at - centres[left]) / (centres[left + 1] - centres[left])
    weights = np.zeros((length, len(centres)), np.float32)
    weights[at, left], weights[at, left + 1] = 1 - share, share
    return weights


def _noise(pixels: Pixels, background: Pixels, step: int) -> float:
    stride = max(1, int(np.sqrt(background.size / 10_000)))
    level = background[::stride, ::stride]
    sample = pixels[:: stride * step, :: stride * step][: level.shape[0], : level.shape[1]]
    rounding = 0.0 if pixels.dtype.kind == "f" else 12**-0.5
    return max(1.4826 * float(np.median(np.abs(sample - level))), rounding)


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
    strong, weak = spatial.KDTree(xy).query_pairs(1.75 * diameter_px, output_type="ndarray").T
    tie = np.hypot(*(xy[strong] - xy[weak]).T) < 0.4 * diameter_px
    keep = np.ones(len(xy), bool)
    keep[weak[tie | (strength[weak] < _OUTER_RING * strength[strong])]] = False
    return keep
