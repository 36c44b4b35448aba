"""Which objects are tracers that can be measured, and the reason for each that is not."""

from enum import IntEnum

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels
from levitune.vision.locating.neighbours import near_pairs
from levitune.vision.results import Mark
from levitune.vision.sizing.windows import ROUND, SIGNIFICANT, Fits

HOPELESS = 3 * ROUND
"""Asymmetry at which a fit means nothing, however lopsided the other tracers are."""
SPECK_NOISE = 4.5
"""An object whose size is this many times as noisy as a tracer's is a speck."""
_FAINT = 0.08  # of a typical tracer's signal, so under a third of its contrast
POINT_PX = 2.2
"""The size of something that the optics do not resolve is below this."""
_SMALL = 0.6  # of the size of the resolved objects
_STILL = 0.12  # of a typical tracer's change in size
_PARTS = 6


class Verdict(IntEnum):
    ACCEPTED = 0
    NOT_ISOLATED = 1
    AT_THE_EDGE = 2
    NOT_ROUND = 3
    TOO_FAINT = 4
    TOO_BRIEF = 5
    STUCK = 6
    TOO_SMALL = 7

    @property
    def reason(self) -> str | None:
        return self.name.lower().replace("_", " ") if self else None


def specks(fits: Fits, sizes_px: Floats) -> Pixels:
    """Points among larger round objects, unless most of what is bright is points."""
    small = sizes_px < POINT_PX
    if not small.any():
        return small
    resolved = ~small & (fits.signal > SIGNIFICANT) & (fits.asymmetry < ROUND)
    if not resolved.any():
        return resolved
    small &= sizes_px < _SMALL * np.median(sizes_px[resolved])
    brighter = small & (fits.signal > np.median(fits.signal[resolved]))
    return np.asarray(small & (brighter.sum() <= resolved.sum()))


def judge(
    fits: Fits, sizes_px: Floats, shape: tuple[int, ...], diameter_px: float, isolation: float
) -> Pixels:
    """A verdict on each object in one frame."""
    verdicts = np.zeros(len(sizes_px), np.int8)
    if len(verdicts):
        xy, asymmetry = np.ascontiguousarray(fits.state[:, :2]), fits.asymmetry
        energy, small = fits.signal + fits.clutter, specks(fits, sizes_px)
        # Clumps are few and bright, and specks many and faint: neither must pass for typical.
        weight = np.maximum(np.sqrt(energy) - SIGNIFICANT**0.5, 0.1)
        weight /= 1 + np.minimum(asymmetry / ROUND, 4)
        weight[small] = 0
        relative = energy / max(weighted_median(energy, weight), 1e-12)
        # Aberrations make every tracer of a rig lopsided, so each is compared with the others.
        lopsided = min(0.1 + 4 * weighted_median(asymmetry, weight), HOPELESS)
        near_px, margin_px = float(isolation * diameter_px), diameter_px / 2
        pairs = near_pairs(xy, near_px + margin_px)
        _sort_out(
            xy, relative, asymmetry, small, pairs, shape, margin_px, near_px, lopsided, verdicts
        )
    return verdicts


@compiled
def _sort_out(
    xy: Floats,
    relative: Floats,
    asymmetry: Floats,
    small: Pixels,
    pairs: Pixels,
    shape: tuple[int, ...],
    margin_px: float,
    near_px: float,
    lopsided: float,
    verdicts: Pixels,
) -> None:
    """Fill in the verdicts. ``relative`` is each object's energy over a typical tracer's."""
    solid, clump = np.empty(len(xy), np.bool_), np.empty(len(xy), np.bool_)
    for i in range(len(xy)):
        x, y = xy[i, 0], xy[i, 1]
        at_edge = min(x, y, shape[1] - 1 - x, shape[0] - 1 - y) < margin_px
        # In part of a window, shading is hard to tell from an object.
        solid[i] = not small[i] and relative[i] > (0.5 if at_edge else _FAINT)
        clump[i] = asymmetry[i] > ROUND and relative[i] > 1.3 and not at_edge
        if relative[i] < _FAINT:
            verdicts[i] = Verdict.TOO_FAINT.value
        elif small[i]:
            verdicts[i] = Verdict.TOO_SMALL.value
        elif at_edge:
            verdicts[i] = Verdict.AT_THE_EDGE.value
        elif asymmetry[i] > lopsided:
            verdicts[i] = Verdict.NOT_ROUND.value
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        apart_px = np.hypot(xy[one, 0] - xy[other, 0], xy[one, 1] - xy[other, 1])
        # A clump's nearest member is nearer than its centre.
        if solid[one] and solid[other] and (apart_px < near_px or clump[one] or clump[other]):
            verdicts[one] = verdicts[other] = Verdict.NOT_ISOLATED.value


def mark(xy: Floats, verdict: int, particle: int | None = None) -> Mark:
    return Mark(x_px=xy[0], y_px=xy[1], particle=particle, reason=Verdict(verdict).reason)


def weighted_median(values: Floats, weights: Floats) -> float:
    order = values.argsort()
    share = weights[order].cumsum()
    return float(values[order[share.searchsorted(share[-1] / 2)]])


def stuck(times_s: list[Floats], sizes_px: list[Floats]) -> Pixels:
    """Which tracks keep their size when a free tracer's would change.

    That is during a fall, which is at negative times, or while many of the others change. If
    nothing changes and there is no fall of a second or more, there is no telling.
    """
    falls = np.array([time_s.searchsorted(0) for time_s in times_s])
    whole = np.array([_change(size) for size in sizes_px])
    fall = np.array([_change(size[:n]) for size, n in zip(sizes_px, falls, strict=True)])
    span_s = np.array([t[max(n - 1, 0)] - t[0] for t, n in zip(times_s, falls, strict=True)])
    fell = (falls >= _PARTS) & (span_s >= 1)
    moved, sank = whole[:, 0] > 4 * whole[:, 1], fall[:, 0] > 4 * fall[:, 1]
    if (fell & sank).any():
        # Each track is held to the time that it was seen falling.
        speed = np.median(fall[fell & sank, 0] / span_s[fell & sank])
        slow = _below(fall, 2 * _STILL * speed * span_s)
        return np.asarray(
            np.where(fell, slow, _below(whole, 2 * _STILL * np.median(whole[sank, 0])))
        )
    if moved.any() and (fell.any() or moved.mean() >= 0.25):
        return _below(whole, _STILL * np.median(whole[moved, 0]))
    # Changes too slight to show in any one track may still show in all of them together.
    together = np.mean((whole[:, 0] / whole[:, 1]) ** 2)
    return np.asarray(fell & (together < 1 + 3 / np.sqrt(len(fell))))


def noisiness(sizes_px: list[Floats]) -> Floats:
    """Each track's noise in size, over a typical track's. One for a track too short to tell."""
    noise = np.array([_noise(size) * np.sqrt(len(size)) for size in sizes_px])
    known = np.isfinite(noise)
    if known.sum() < 3:
        return np.ones(len(noise))
    return np.where(known, noise / np.median(noise[known]), 1.0)


def _below(changes: Floats, limit: Floats | float) -> Pixels:
    """Under the limit, with the noise low enough to be sure."""
    return np.asarray(np.maximum(changes[:, 0], changes[:, 1]) < limit)


def _change(sizes: Floats) -> tuple[float, float]:
    """How much the means of a track's parts scatter, and how much noise alone would make them."""
    if len(sizes) < _PARTS:
        return 0.0, np.inf
    edges = np.arange(_PARTS + 1) * len(sizes) // _PARTS
    means = np.add.reduceat(sizes, edges[:-1]) / (edges[1:] - edges[:-1])
    means -= means.sum() / _PARTS
    return float(means @ means / _PARTS) ** 0.5, _noise(sizes)


def _noise(sizes: Floats) -> float:
    """Of the mean of one part of a track."""
    if len(sizes) < _PARTS:
        return np.inf
    bends = sizes[2:] - 2 * sizes[1:-1] + sizes[:-2]
    noise = float(bends @ bends / (6 * len(bends)) * _PARTS / len(sizes)) ** 0.5
    return float(max(noise, 1e-4 * sizes[0]))
