"""Tracking a recording that is on disk."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from levitune.base.errors import InputError
from levitune.vision.footage import open_footage
from levitune.vision.formats.selection import Selection
from levitune.vision.formats.source import Pixels
from levitune.vision.locating.diameter import estimate_diameter_px
from levitune.vision.locating.screening import Verdict
from levitune.vision.results import Tracks
from levitune.vision.settings import MIN_DIAMETER_PX, Tracking
from levitune.vision.tracker import Tracker, prepared

_FRAMES_FOR_DIAMETER = 150
_TIGHTER = 0.9, 0.8  # of the estimate, which leaves room for a tracer to grow by half


def track_footage(
    path: Path | str,
    settings: Tracking,
    frame_rate_hz: float | None = None,
    onset_s: float = 0.0,
    on_frame: Callable[[int, int | None], None] | None = None,
    selection: Selection | None = None,
) -> Tracks:
    """Stream the footage through a tracker. Times count from ``onset_s`` into the footage.

    ``on_frame`` is told how many frames are done, and of how many if the file says.
    """
    if not math.isfinite(onset_s):
        raise InputError(f"The onset must be a number of seconds, not {onset_s}.")
    with open_footage(path, selection) as footage:
        timing = footage.timing(frame_rate_hz)
        if timing is None:
            raise InputError(f"{path} does not state its frame rate. Give one with --frame-rate.")
        diameter_px = settings.diameter_px or _diameter_px(path, selection, settings)
        tracker = Tracker(settings.model_copy(update={"diameter_px": diameter_px}))
        for frame in footage.frames(frame_rate_hz):
            if settings.diameter_px and settings.diameter_px > min(frame.pixels.shape):
                height, width = frame.pixels.shape
                raise InputError(
                    f"A diameter of {diameter_px:g} px does not fit in the {width} × {height} "
                    f"frames of {path}."
                )
            assert frame.time_s is not None
            # A frame taken at the onset must not be put in the fall by rounding.
            tracker.add(frame.pixels, round(frame.time_s - onset_s, 9) + 0.0)
            if on_frame:
                on_frame(frame.number + 1, footage.count)
    tracks = tracker.finish()
    left_out = dict(tracks.left_out)
    if footage.dropped:
        left_out["frames"] = {**left_out.get("frames", {}), "dropped": footage.dropped}
    if footage.ignored:
        left_out["files"] = {"not in the numbered sequence": len(footage.ignored)}
    estimated = tracks.diameter_px != settings.diameter_px
    return replace(
        tracks,
        left_out=left_out,
        diameter_estimated=estimated,
        timing=timing,
        chosen=footage.chosen,
    )


def _diameter_px(path: Path | str, selection: Selection | None, settings: Tracking) -> float | None:
    """A tracer's image grows as it sinks, so several frames are asked and a large answer taken."""
    with open_footage(path, selection) as footage:
        span = min(footage.count or _FRAMES_FOR_DIAMETER, _FRAMES_FOR_DIAMETER)
        frames = islice(footage.frames(), 0, span, max(1, (span - 1) // 4))
        found = []
        for frame in frames:
            if estimate_px := estimate_diameter_px(pixels := prepared(frame.pixels)):
                found.append((estimate_px, _uncrowded_px(estimate_px, pixels, settings)))
    return sorted(found)[3 * len(found) // 4][1] if found else None


def _uncrowded_px(estimate_px: float, pixels: Pixels, settings: Tracking) -> float:
    """The estimate, less some of its room if that room would cost most of the tracers."""

    def reasons(diameter_px: float) -> Counter[str | None]:
        tracker = Tracker(settings.model_copy(update={"diameter_px": diameter_px}))
        tracker.add(pixels, 0.0)
        return Counter(mark.reason for mark in tracker.marks())

    roomy = reasons(estimate_px)
    if roomy[Verdict.NOT_ISOLATED.reason] > roomy[None]:
        for share in _TIGHTER:
            tighter_px = float(max(round(share * estimate_px), MIN_DIAMETER_PX))
            if reasons(tighter_px)[None] > 2 * roomy[None]:
                return tighter_px
    return estimate_px
