"""The light that a frame would have without its tracers, and the noise about it."""

import numpy as np

from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels

_UNFOLLOWED = 2.0  # times the noise
_SMOOTHINGS = 12


def background_and_noise(
    pixels: Pixels, coarse: Pixels, step: int, diameter_px: float
) -> tuple[Pixels, float]:
    """The background of ``coarse``, which is ``pixels`` binned by ``step``, and a pixel's noise."""
    background = _block_medians(coarse, 2 * diameter_px / step)
    noise = _scatter(pixels, background, step)
    if noise > _UNFOLLOWED * _grain(pixels):
        curved = _curved(coarse, background, 1.2 * diameter_px / step)
        if (left := _scatter(pixels, curved, step)) < noise / _UNFOLLOWED:
            return curved, left
    return background, noise


def _curved(image: Pixels, start: Pixels, knot: float) -> Pixels:
    """A robust cubic spline, for a glow or a spot of light that straight lines cannot follow."""
    stride = max(1, int(knot / 6))
    down, across = (_splines(length, knot) for length in image.shape)
    left, right = down[::stride], across[::stride]
    solve_left, solve_right = np.linalg.pinv(left, 1e-3), np.linalg.pinv(right, 1e-3)
    sample = image[::stride, ::stride]
    weights = solve_left @ start[::stride, ::stride] @ solve_right.T
    for _ in range(_SMOOTHINGS):
        residual = sample - left @ weights @ right.T
        limit = 2 * np.median(np.abs(residual))  # so that a tracer pulls no more than noise does
        weights += solve_left @ np.clip(residual, -limit, limit) @ solve_right.T
    return np.asarray(down @ weights @ across.T, np.float32)


def _splines(length: int, knot: float) -> Floats:
    from scipy.interpolate import BSpline

    spans = max(1, round(length / knot))
    knots = np.arange(-3, spans + 4) * length / spans
    return np.asarray(BSpline.design_matrix(np.arange(length) + 0.5, knots, 3).toarray())


def _grain(pixels: Pixels) -> float:
    """The noise from second differences, which no smooth light adds to."""
    stride = max(1, int(np.sqrt(pixels.size / 2500)))
    left, here, right = (pixels[::stride, n : n - 5 : stride].astype(np.float32) for n in (0, 2, 4))
    return max(
        1.4826 * float(np.median(np.abs(left + right - 2 * here))) / 6**0.5, _rounding(pixels)
    )


def _rounding(pixels: Pixels) -> float:
    return 0.0 if pixels.dtype.kind == "f" else 12**-0.5


def _block_medians(image: Pixels, block: float) -> Pixels:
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


def _scatter(pixels: Pixels, background: Pixels, step: int) -> float:
    stride = max(1, int(np.sqrt(background.size / 10_000)))
    level = background[::stride, ::stride]
    sample = pixels[:: stride * step, :: stride * step][: level.shape[0], : level.shape[1]]
    return max(1.4826 * float(np.median(np.abs(sample - level))), _rounding(pixels))
