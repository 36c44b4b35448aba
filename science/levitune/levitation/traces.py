"""One experiment's tracks as a matrix, with first guesses that need no model fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats, Mask
from levitune.bayes.contract import Unusable

MIN_FRAMES = 8
MAX_TIMES = 20_000
MAX_CELLS = 20_000_000
_SPIKE_IN_NOISES = 7.0
_LEAST_SHARE_OF_NOISE = 0.04  # of the typical variance: a size that never changes is not precise
_LOG_NOISE_VARIANCE = 4.5  # times 1/frames, for a variance taken from second differences


@dataclass(frozen=True)
class Traces:
    particle: Floats  # (J,)
    tracer: Floats  # (J,), or -1 where the table does not name it
    time_s: Floats  # (T,)
    size_px: Floats  # (J, T), less each trace's mean; NaN where a frame is missing
    mean_px: Floats  # (J,)
    ends_px: Floats  # (J, 2, 2): x and y at the start and the end; NaN if unknown
    noise_px2: Floats  # (J,)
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
        size_px[spikes] = np.nan
        mean_px = np.nanmean(size_px, axis=1)
        return cls(
            particle=particle[kept],
            tracer=np.nan_to_num(matrix("tracer")[tracers, ends[:, 0]], nan=-1),
            time_s=time_s.astype(float),
            size_px=size_px - mean_px[:, None],
            mean_px=mean_px,
            ends_px=np.stack([matrix(n)[tracers[:, None], ends] for n in ("x_px", "y_px")], axis=2),
            noise_px2=noise_px2,
            short=int((~kept).sum()),
            spikes=int(spikes.sum()),
        )

    def median_trace(self) -> tuple[Floats, Floats]:
        """Times, and the median size of the most complete tracks less its mean."""
        frames = np.isfinite(self.size_px).sum(axis=1)
        full = self.size_px[frames >= 0.9 * frames.max()]
        seen = np.isfinite(full).any(axis=0)
        ordered = np.sort(full[:, seen], axis=0)
        middle = (np.isfinite(ordered).sum(axis=0, keepdims=True) - 1) // 2
        trace = np.take_along_axis(ordered, middle, axis=0)[0]
        return self.time_s[seen], trace - trace.mean()


def _noise_and_spikes(size_px: Floats) -> tuple[Floats, Mask]:
    """Each trace's noise variance, and the single frames that jump away from both neighbours."""
    order = np.argsort(np.isnan(size_px), axis=1, kind="stable")
    packed = np.take_along_axis(size_px, order, axis=1)
    before, after = packed[:, 1:-1] - packed[:, :-2], packed[:, 1:-1] - packed[:, 2:]
    squares = (before + after) ** 2 / 6
    seen = np.isfinite(squares)
    if not (squares[seen] > 0).any():
        raise Unusable("the size of every tracer is constant, or changes by equal steps")
    squares[~seen] = 0
    variance = squares.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    for _ in range(4):  # the rise at the onset and any spikes are not noise
        calm = seen & (squares <= 12 * variance[:, None])
        variance = (squares * calm).sum(axis=1) / np.maximum(calm.sum(axis=1), 1)
    # Traces without noise, as made up in a test, are not sharper than the model is exact.
    floor = (2e-3 * np.median(np.nanstd(size_px, axis=1))) ** 2 + 1e-3 * variance.mean()
    logs = np.log(np.maximum(variance, _LEAST_SHARE_OF_NOISE * np.median(variance)) + floor + 1e-30)
    error = _LOG_NOISE_VARIANCE / np.maximum(seen.sum(axis=1), 1)
    typical = np.median(logs)
    real = max(float(np.mean((logs - typical) ** 2 - error)), 0.0)
    variance = np.exp(typical + (logs - typical) * real / (real + error))

    spiked = (before * after > 0) & (
        np.minimum(before**2, after**2) > _SPIKE_IN_NOISES**2 * variance[:, None]
    )
    spikes = np.zeros(size_px.shape, dtype=bool)
    np.put_along_axis(spikes, order[:, 1:-1], spiked, axis=1)
    return variance, spikes


def gains(traces: Traces, shape: Floats, frames: Mask) -> tuple[Floats, Floats]:
    """Least-squares gains on the column `shape` over some frames, and their variances."""
    seen = np.isfinite(traces.size_px) & frames
    count = np.maximum(seen.sum(axis=1, keepdims=True), 1)
    centred = np.where(seen, shape - (seen * shape).sum(axis=1, keepdims=True) / count, 0.0)
    length = (centred**2).sum(axis=1) + 1e-30
    return (centred * np.nan_to_num(traces.size_px)).sum(axis=1) / length, traces.noise_px2 / length
