"""Hot and dead pixels."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from levitune.vision.formats.source import Pixels

_REACH = 3
_MOST_PIXELS = 9
_MOST_SUSPECTS = 20_000


class Defects(NamedTuple):
    """Hot rows, columns, and clusters of up to 3 × 3 pixels."""

    rows: Pixels = np.empty(0, int)
    columns: Pixels = np.empty(0, int)

    def mended(self, pixels: Pixels) -> Pixels:
        """The frame with each replaced by the sound pixels around it, the nearest counting most."""
        if not len(self.rows):
            return pixels
        height, width = pixels.shape
        down, across = np.mgrid[-2:3, -2:3].reshape(2, -1)
        rows = np.clip(self.rows[:, None] + down, 0, height - 1)
        columns = np.clip(self.columns[:, None] + across, 0, width - 1)
        sound = ~np.isin(rows * width + columns, self.rows * width + self.columns)
        weights = sound / np.maximum(down**2 + across**2, 1) ** 3 + 1e-12
        levels = np.average(pixels[rows, columns], axis=1, weights=weights)
        mended = pixels.copy()
        mended[self.rows, self.columns] = levels if pixels.dtype.kind == "f" else np.rint(levels)
        return mended


def hot_clusters(pixels: Pixels, least_excess: float) -> Defects:
    """What optics draw has a soft rim. Around a defect, every pixel is either hot or not."""
    padded, side = np.pad(pixels, _REACH, mode="reflect"), 2 * _REACH
    corners = np.maximum(padded[:-side], padded[side:])
    corners = np.maximum(corners[:, :-side], corners[:, side:])
    excess = np.subtract(pixels, corners, dtype=np.float32)
    rows, columns = np.divmod(
        np.flatnonzero(excess > least_excess)[:_MOST_SUSPECTS], pixels.shape[1]
    )
    if not len(rows):
        return Defects()
    around = sliding_window_view(padded, (side + 1, side + 1))[rows, columns].astype(np.float32)
    around -= np.median(around, axis=(1, 2), keepdims=True)
    shares = around / np.maximum(around[:, _REACH, _REACH, None, None], least_excess)
    hot, raised = ((shares > share).sum(axis=(1, 2)) for share in (0.5, 0.1))
    sharp = (hot == raised) & (hot <= _MOST_PIXELS) & (shares[:, _REACH, _REACH] > 0.5)
    return Defects(rows[sharp], columns[sharp])
