"""Filters on whole frames.

Those of several steps work strip by strip. A strip stays in the processor's cache, where a whole
frame would need fresh memory at every step, and that costs more than the arithmetic.
"""

import numpy as np

from levitune.base.compiled import compiled
from levitune.vision.formats.source import Pixels

_STRIP_BYTES = 120_000


def _strips(rows: int, row_bytes: int) -> list[slice]:
    height = max(1, _STRIP_BYTES // max(row_bytes, 1))
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]


def despiked(pixels: Pixels) -> Pixels:
    """Hold each pixel within the range of its four neighbours, which removes lone defects."""
    padded, held = np.pad(pixels, 1, mode="reflect"), np.empty(pixels.shape, pixels.dtype)
    for strip in _strips(len(pixels), padded[0].nbytes):
        rows = padded[strip.start : strip.stop + 2]
        up, down, left, right = rows[:-2, 1:-1], rows[2:, 1:-1], rows[1:-1, :-2], rows[1:-1, 2:]
        low = np.minimum(np.minimum(up, down), np.minimum(left, right))
        high = np.maximum(np.maximum(up, down), np.maximum(left, right))
        np.minimum(np.maximum(rows[1:-1, 1:-1], low), high, out=held[strip])
    return held


def binned(image: Pixels, step: int) -> Pixels:
    """The means of squares of pixels, in single precision."""
    height, width = (length // step for length in image.shape)
    squares = image[: height * step, : width * step].reshape(height, step, -1)
    means = np.empty((height, width), np.float32)
    for strip in _strips(height, 4 * image.shape[1]):
        rows, total = squares[strip, 0].astype(np.float32), means[strip]
        for offset in range(1, step):
            rows += squares[strip, offset].astype(np.float32, copy=False)
        total[:] = rows[:, ::step]
        for offset in range(1, step):
            total += rows[:, offset::step]
        total /= step**2
    return means


@compiled
def keep_maxima(image: Pixels, side: int, marked: Pixels) -> None:
    """Unmark each pixel that has a higher one in the square around it."""
    height, width = image.shape
    for y in range(height):
        for x in range(width):
            row, last = max(y - (side - 1) // 2, 0), min(y + side // 2, height - 1)
            while marked[y, x] and row <= last:
                for column in range(max(x - (side - 1) // 2, 0), min(x + side // 2 + 1, width)):
                    if image[row, column] > image[y, x]:
                        marked[y, x] = False
                row += 1
