"""Which objects lie near each other. For a frame's few dozen, a tree costs more than it saves."""

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels


def near_pairs(xy: Floats, reach_px: float) -> Pixels:
    """(pairs, 2): the indices of every two within reach of each other, the lower first."""
    xy = np.ascontiguousarray(xy, float)
    order = xy[:, 0].argsort()
    count = _sweep(xy, order, float(reach_px), pairs := np.empty((len(xy), 2), np.int64))
    if count > len(pairs):
        _sweep(xy, order, float(reach_px), pairs := np.empty((count, 2), np.int64))
    return pairs[:count]


@compiled
def _sweep(xy: Floats, order: Pixels, reach_px: float, pairs: Pixels) -> int:
    """Fill as many of ``pairs`` as there is room for, and count them all."""
    count = 0
    for place in range(len(order)):
        for later in range(place + 1, len(order)):
            one, other = order[place], order[later]
            across, down = xy[other, 0] - xy[one, 0], xy[other, 1] - xy[one, 1]
            if across > reach_px:
                break
            if across * across + down * down <= reach_px * reach_px:
                if count < len(pairs):
                    pairs[count, 0], pairs[count, 1] = min(one, other), max(one, other)
                count += 1
    return count
