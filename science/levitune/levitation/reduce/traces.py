"""One experiment's tracks as a matrix, with their noise and without their spikes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import percentile_filter

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats, Mask
from levitune.bayes.contract import Unusable
from levitune.levitation.reduce.bins import Bins
from levitune.resonance.tracers.following import Sightings

MIN_FRAMES = 8
MAX_TIMES = 20_000
MAX_CELLS = 20_000_000
_SPIKE_IN_NOISES = 7.0
_SHAKE_FRAMES = 15  # about each one, by which its neighbours' shared jumps are judged
_LEAST_SHARE_OF_NOISE = 0.04  # of the typical variance: a size that never changes is not precise
_LOG_NOISE_VARIANCE = 4.5  # times 1/frames, for a variance taken from second differences


@dataclass(frozen=True)
class Traces:
    particle: Floats  # (J,)
    sightings: Sightings
    time_s: Floats  # (F,)
    size_px: Floats  # (J, F), less each trace's mean; NaN where a frame is missing
    mean_px: Floats  # (J,)
    noise_px2: Floats  # (J, F), of the camera: what the tracers do not share
    short: int
    spikes: int

    @classmethod
    def of(cls, table: Arrays) -> Self:
        particle, row, count = np.unique(table["particle"], return_inverse=True, return_counts=True)
        kept = count >= MIN_FRAMES
        if not kept.any():
            raise Unusable(f"no tracer was followed for {MIN_FRAMES} frames or more")
        use = kept[row]
        row = (np.cumsum(kept) - 1)[row[use]]
        time_s, column = np.unique(np.round(table["time_s"][use], 7), return_inverse=True)
        shape = (int(kept.sum()), len(time_s))
        if shape[1] > MAX_TIMES or shape[0] * shape[1] > MAX_CELLS:
            raise InputError(
                f"an experiment has {shape[0]} tracks and {shape[1]} distinct times; the limits "
                f"are {MAX_TIMES} times and {MAX_CELLS} for the product of the two"
            )

        def matrix(name: str) -> Floats:
            values = np.full(shape, np.nan)
            if name in table:
                values[row, column] = table[name][use]
            return values

        size_px, tracers = matrix("size_px"), np.arange(shape[0])
        seen = np.isfinite(size_px)
        ends = np.stack([seen.argmax(axis=1), shape[1] - 1 - seen[:, ::-1].argmax(axis=1)], axis=1)
        noise_px2, spikes = _noise_and_spikes(size_px)
        if spikes.any():
            size_px[spikes] = np.nan
            noise_px2 = _noise_and_spikes(size_px)[0]
        mean_px = np.nanmean(size_px, axis=1)
        return cls(
            particle=particle[kept],
            sightings=Sightings(
                np.nan_to_num(matrix("tracer")[tracers, ends[:, 0]], nan=-1),
                np.stack([matrix(n)[tracers[:, None], ends] for n in ("x_px", "y_px")], axis=2),
            ),
            time_s=time_s.astype(float),
            size_px=size_px - mean_px[:, None],
            mean_px=mean_px,
            noise_px2=noise_px2,
            short=int((~kept).sum()),
            spikes=int(spikes.sum()),
        )


@dataclass(frozen=True)
class Binned:
    """Arrays of shape (J, T)."""

    bins: Bins
    time_s: Floats
    size_px: Floats
    weight: Floats
    """One over the variance, and zero where the tracer was not seen."""

    @classmethod
    def of(cls, traces: Traces) -> Self:
        bins, each = Bins.of(traces.time_s), np.isfinite(traces.size_px) / traces.noise_px2
        weight = bins.sum(each)
        share = 1 / np.where(weight > 0, weight, 1)
        time_s = np.where(weight > 0, share * bins.sum(each * traces.time_s), bins.time_s)
        return cls(bins, time_s, share * bins.sum(each * np.nan_to_num(traces.size_px)), weight)

    def median_trace(self) -> tuple[Floats, Floats]:
        """The median size in each bin, once each track's own offset is out, and its variance."""
        seen, centred = self.weight > 0, self.size_px
        count = seen.sum(axis=0)
        middles = np.array([np.maximum(count - 1, 0) // 2, count // 2])
        for _ in range(1 if seen.all() else 6):
            ordered = np.sort(np.where(seen, centred, np.inf), axis=0)
            trace = np.where(count > 0, np.take_along_axis(ordered, middles, 0).mean(axis=0), 0)
            offset = ((self.size_px - trace) * self.weight).sum(axis=1) / self.weight.sum(axis=1)
            centred = self.size_px - offset[:, None]
        return trace, np.pi / 2 / (self.weight.sum(axis=0) + 1e-12 * self.weight.max())


def _noise_and_spikes(size_px: Floats) -> tuple[Floats, Mask]:
    """Each frame's noise variance, and the single frames that jump away from both neighbours."""
    order = np.argsort(np.isnan(size_px), axis=1, kind="stable")
    packed = np.take_along_axis(size_px, order, axis=1)
    before, after = np.full((2, *size_px.shape), np.nan)
    np.put_along_axis(before, order[:, 1:-1], packed[:, 1:-1] - packed[:, :-2], axis=1)
    np.put_along_axis(after, order[:, 1:-1], packed[:, 1:-1] - packed[:, 2:], axis=1)
    seen = np.isfinite(before + after)
    bend = np.where(seen, before + after, 0) / np.sqrt(6)
    if not bend.any():
        raise Unusable("the size of every tracer is constant, or changes by equal steps")
    moving = bend.any(axis=1, keepdims=True)

    # What all tracers do at once is the focus or the onset, and no noise of the camera's.
    count = np.maximum((seen & moving).sum(axis=0), 1)
    common = np.where(count > 2, bend.sum(axis=0) / count, 0) * moving
    squares = seen * (bend - common) ** 2 * np.where(count > 2, count / np.maximum(count - 1, 1), 1)
    frames = np.maximum(seen.sum(axis=1), 1)
    variance, calm = squares.sum(axis=1) / frames, seen
    for _ in range(4):
        calm = seen & (squares <= 16 * variance[:, None])
        variance = (squares * calm).sum(axis=1) / np.maximum(calm.sum(axis=1), 1)
    # Traces without noise, as made up in a test, are not sharper than the model is exact.
    floor = (2e-3 * np.median(np.nanstd(size_px, axis=1))) ** 2 + 1e-3 * variance.mean()
    logs = np.log(np.maximum(variance, _LEAST_SHARE_OF_NOISE * np.median(variance)) + floor + 1e-30)
    error, typical = _LOG_NOISE_VARIANCE / frames, np.median(logs)
    real = max(float(np.mean((logs - typical) ** 2 - error)), 0.0)
    variance = np.exp(typical + (logs - typical) * real / (real + error))[:, None]

    noise_px2 = variance * _by_blur(size_px, squares / variance, calm)
    # A shake jumps between the frames of the fall, however smooth it is between those of the probe.
    shake_px2 = percentile_filter(common**2, 70, size=(1, _SHAKE_FRAMES))
    jump_px2 = _SPIKE_IN_NOISES**2 * (noise_px2 + shake_px2)
    return noise_px2, (before * after > 0) & (np.minimum(before**2, after**2) > jump_px2)


def _by_blur(size_px: Floats, ratio: Floats, used: Mask) -> Floats:
    """A factor on each frame's variance, log-linear in the mean size, since blur adds noise."""
    centred = np.nan_to_num(size_px - np.nanmean(size_px, axis=1, keepdims=True))
    blur = centred.sum(axis=0) / np.maximum(np.isfinite(size_px).sum(axis=0), 1)
    count, total = used.sum(axis=0), (ratio * used).sum(axis=0) + 1e-9
    blur -= count @ blur / count.sum()
    blur /= np.sqrt(count @ blur**2 / count.sum()) + 1e-30
    slope = 0.0
    for _ in range(4):  # Fisher scoring for a gamma regression, with a normal prior of sd 0.14
        share = total * np.exp(-slope * blur)
        slope += (count.sum() * (share @ blur) / share.sum() - 50 * slope) / (count.sum() + 50)
        slope = float(np.clip(slope, -1.5, 1.5))  # traces without noise have no best slope
    factor = np.exp(slope * np.clip(blur, -4, 4))
    return np.asarray(factor * (total / factor).sum() / total.sum())
