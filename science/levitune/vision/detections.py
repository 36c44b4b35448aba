"""Every sighting of a recording, and how they become tracks."""

from collections import Counter

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats
from levitune.vision.formats.source import Pixels
from levitune.vision.locating.screening import (
    HOPELESS,
    SPECK_NOISE,
    Verdict,
    mark,
    noisiness,
    stuck,
)
from levitune.vision.results import Mark
from levitune.vision.settings import MAX_SIGHTINGS
from levitune.vision.sizing.matching import denoised
from levitune.vision.sizing.windows import ROUND, Fits, Window

_MIN_FRAMES = 5
_ALIKE_LOG_SIZE, _ALIKE_NOISE = 0.35, 2.5
_BATCH_ROWS = 50_000  # bounds the matched filter's working memory


class Detections:
    """About a hundred bytes for each tracer in each frame, and a third of that for the rest."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._row = np.dtype(
            [
                ("time_s", np.float64),
                ("label", np.int32),
                ("verdict", np.int32),
                ("xy", np.float32, 2),
                ("size_px", np.float32),
                ("asymmetry", np.float32),
                ("profile", np.int32),  # its place among the profiles, for accepted rows
            ]
        )
        self._bytes, self._profiles = bytearray(), bytearray()
        self._accepted = 0

    def add(
        self, time_s: float, labels: Pixels, verdicts: Pixels, fits: Fits, sizes: Floats
    ) -> None:
        rows = np.empty(len(labels), self._row)
        rows["time_s"], rows["label"], rows["verdict"] = time_s, labels, verdicts
        accepted = verdicts == Verdict.ACCEPTED.value
        rows["xy"], rows["profile"] = fits.state[:, :2], accepted.cumsum() + (self._accepted - 1)
        self._profiles += fits.profiles[accepted].astype(np.float32).tobytes()
        self._accepted += int(np.count_nonzero(accepted))
        rows["size_px"], rows["asymmetry"] = sizes, fits.asymmetry
        self._bytes += rows.tobytes()
        if len(self._bytes) > MAX_SIGHTINGS * self._row.itemsize:
            raise InputError(
                f"The footage holds more than {MAX_SIGHTINGS:,} sightings (objects × frames), "
                "the limit. Split or crop it."
            )

    def close(
        self, frames: int, matched: bool
    ) -> tuple[Arrays, dict[str, Counter[str]], list[Mark]]:
        """The table, the counts of what is left out of it, and a mark for each object."""
        rows = np.frombuffer(self._bytes, self._row)
        order = np.argsort(rows["label"], kind="stable")
        objects = np.split(order, np.flatnonzero(np.diff(rows["label"][order])) + 1)
        objects = [track for track in objects if len(track)]
        usable = [track[rows["verdict"][track] == Verdict.ACCEPTED] for track in objects]
        verdicts = np.array([self._verdict(rows, track, frames) for track in objects], int)

        kept = np.flatnonzero(verdicts == Verdict.ACCEPTED)
        noise = noisiness([rows["size_px"][usable[i]] for i in kept])
        verdicts[kept[noise > SPECK_NOISE]] = Verdict.TOO_FAINT
        kept = kept[noise <= SPECK_NOISE]
        sizes = self._sizes(rows, [usable[i] for i in kept], matched)
        if len(kept):
            still = stuck([rows["time_s"][usable[i]] for i in kept], sizes)
            verdicts[kept[still]] = Verdict.STUCK
            kept, sizes = kept[~still], [sizes[i] for i in np.flatnonzero(~still)]

        chosen = np.concatenate([order[:0], *(usable[i] for i in kept)])
        table: Arrays = {
            "particle": np.repeat(np.arange(len(kept), dtype=np.int64), [len(s) for s in sizes]),
            "time_s": rows["time_s"][chosen],
            "size_px": np.concatenate([np.empty(0), *sizes]),
            "x_px": rows["xy"][chosen, 0].astype(float),
            "y_px": rows["xy"][chosen, 1].astype(float),
        }
        within = rows["verdict"][np.concatenate([order[:0], *(objects[i] for i in kept)])]
        particles = {int(i): particle for particle, i in enumerate(kept)}
        marks = [
            mark(rows["xy"][track[-1]], verdicts[i], particles.get(i))
            for i, track in enumerate(objects)
        ]
        return table, {"tracks": _reasons(verdicts), "rows": _reasons(within)}, marks

    def _verdict(self, rows: Pixels, track: Pixels, frames: int) -> Verdict:
        verdicts = rows["verdict"][track]
        counts = np.bincount(verdicts, minlength=len(Verdict))
        # A speck or a clump that passes now and then is still not a tracer.
        for doubt in (Verdict.TOO_FAINT, Verdict.NOT_ROUND, Verdict.TOO_SMALL):
            if counts[doubt] > counts[Verdict.ACCEPTED] and counts[doubt] == counts.max():
                return doubt
        # Sinking hides a clump's shape, and fades the tracers until a speck is their equal.
        if (first := Verdict(verdicts[0])) in (Verdict.TOO_FAINT, Verdict.NOT_ROUND):
            shown = verdicts == first
            if first == Verdict.NOT_ROUND:
                shown &= rows["asymmetry"][track] < HOPELESS
            if shown.sum() > max(2, len(track) / 10):
                return first
        if counts[Verdict.ACCEPTED] < min(_MIN_FRAMES, (frames + 2) // 2):
            return Verdict(int(counts.argmax())) or Verdict.TOO_BRIEF
        asymmetry = np.sort(rows["asymmetry"][track[verdicts == Verdict.ACCEPTED]])
        return Verdict.NOT_ROUND if asymmetry[len(asymmetry) // 2] > ROUND else Verdict.ACCEPTED

    def _sizes(self, rows: Pixels, tracks: list[Pixels], matched: bool) -> list[Floats]:
        sizes = [rows["size_px"][track].astype(float) for track in tracks]
        if not matched or not tracks:
            return sizes
        stored = np.frombuffer(self._profiles, np.float32).reshape(self._accepted, -1)
        # One object that is not on the tracers' curve would bend it for all of them.
        typical = np.array([size.mean() for size in sizes])
        usual = np.abs(np.log(typical / np.median(typical))) < _ALIKE_LOG_SIZE
        alike = np.flatnonzero(usual & (noisiness(sizes) < _ALIKE_NOISE))
        if not len(alike):
            return sizes
        ends = np.cumsum([len(tracks[i]) for i in alike])
        batch = (ends - 1) * (1 + ends[-1] // _BATCH_ROWS) // ends[-1]
        for group in np.split(alike, np.flatnonzero(np.diff(batch)) + 1):
            starts = np.cumsum([0, *(len(tracks[i]) for i in group[:-1])])
            profiles = stored[rows["profile"][np.concatenate([tracks[i] for i in group])]]
            raw = np.concatenate([sizes[i] for i in group])
            better = denoised(raw, profiles.astype(float), starts, self._window)
            for i, size in zip(group, np.split(better, starts[1:]), strict=True):
                sizes[i] = size
        return sizes


def _reasons(verdicts: Pixels) -> Counter[str]:
    counts = np.bincount(verdicts, minlength=len(Verdict))
    return Counter({v.reason: int(counts[v]) for v in Verdict if v.reason and counts[v]})
