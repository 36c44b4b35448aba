"""Frames in, one at a time, and size tracks out."""

import math
from collections import Counter

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats
from levitune.vision.detections import Detections
from levitune.vision.formats.source import Pixels, check_shape, grey
from levitune.vision.locating.diameter import estimate_diameter_px
from levitune.vision.locating.following import Follower
from levitune.vision.locating.screening import Verdict, judge, mark
from levitune.vision.results import Mark, Tracks
from levitune.vision.settings import Tracking
from levitune.vision.sizing.gyration import is_dark, trackpy_size_px
from levitune.vision.sizing.size import size_px
from levitune.vision.sizing.windows import Fits, Window


class Tracker:
    """Tracks one recording. Each frame is measured as it arrives, and none is kept."""

    def __init__(self, settings: Tracking) -> None:
        self._settings = settings
        self._frames, self._time_s = 0, -math.inf
        self._unused: Counter[str] = Counter()
        self._next_estimate = 1
        self._measuring = (
            _Measuring(settings, settings.diameter_px) if settings.diameter_px else None
        )

    def add(self, pixels: Pixels, time_s: float) -> None:
        """Measure a grey or colour frame. Negative times are the fall."""
        self._frames += 1
        if not self._time_s < time_s < math.inf:
            self._unused["out of order"] += 1
            return
        self._time_s = time_s
        pixels = prepared(pixels)
        if self._measuring is None and self._frames >= self._next_estimate and np.ptp(pixels):
            # An estimate takes longer than a frame lasts, so an empty field is tried ever less.
            self._next_estimate = math.ceil(1.5 * self._frames)
            if diameter_px := estimate_diameter_px(pixels):
                self._measuring = _Measuring(self._settings, diameter_px)
        if self._measuring is None or not self._measuring.add(pixels, time_s):
            self._unused["blank"] += 1

    def marks(self) -> list[Mark]:
        """The objects in the latest frame. Which are stuck is known only at the end."""
        return [] if self._measuring is None else list(map(mark, *self._measuring.latest))

    def finish(self) -> Tracks:
        """The tracks so far. If there are no tracers the table is empty."""
        measuring = self._measuring or _Measuring(self._settings, 17)
        table, left_out, marks = measuring.close(self._frames)
        diameter_px = measuring.window.diameter_px if self._measuring else None
        return Tracks(
            table=table,
            frames=self._frames,
            diameter_px=diameter_px,
            diameter_estimated=diameter_px != self._settings.diameter_px,
            left_out={k: dict(v) for k, v in {"frames": self._unused, **left_out}.items() if v},
            marks=marks,
        )


class _Measuring:
    """The work on each frame once the diameter is known."""

    def __init__(self, settings: Tracking, diameter_px: float) -> None:
        self._settings, self.window = settings, Window(diameter_px)
        self._follower, self._detections = Follower(self.window), Detections(self.window)
        self._dark: bool | None = None
        self.latest: tuple[Floats, Pixels] = np.empty((0, 2)), np.empty(0, np.int8)

    def add(self, pixels: Pixels, time_s: float) -> bool:
        labels, fits = self._follower.step(pixels, time_s)
        sizes = size_px(fits.profiles, fits.variance, self.window)
        isolation = self._settings.isolation_diameters
        verdicts = judge(fits, sizes, pixels.shape, self.window.diameter_px, isolation)
        self.latest = fits.state[:, :2], verdicts
        if not len(labels):
            return False
        accepted = verdicts == Verdict.ACCEPTED.value  # NumPy is slow to read an enum.
        if self._settings.size == "trackpy" and accepted.any():
            sizes[accepted] = self._trackpy_sizes(pixels, fits.take(accepted))
        verdicts[accepted & ~(sizes > 0)] = Verdict.TOO_FAINT.value
        self._detections.add(time_s, labels, verdicts, fits, sizes)
        return True

    def _trackpy_sizes(self, pixels: Pixels, fits: Fits) -> Floats:
        if self._dark is None:
            self._dark = is_dark(fits.profiles, self.window)
        return trackpy_size_px(pixels, fits.state[:, :2], self.window, self._dark)

    def close(self, frames: int) -> tuple[Arrays, dict[str, Counter[str]], list[Mark]]:
        return self._detections.close(frames, matched=self._settings.size == "profile")


def prepared(pixels: Pixels) -> Pixels:
    """A frame as the tracker takes it: grey, within the limit, and with every pixel a number."""
    if pixels.ndim not in (2, 3) or pixels.size == 0:
        raise InputError(f"A frame must be a grey or colour image, not an array of {pixels.shape}.")
    check_shape("The footage", *pixels.shape[:2])
    pixels = grey(pixels)
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        return np.where(finite, pixels, np.median(pixels[finite]) if finite.any() else 0)
    return pixels


def warm_up() -> None:
    """Load the compiled code and what only some frames need, so that no real frame waits."""
    import scipy.interpolate  # noqa: F401
    import trackpy  # noqa: F401

    tracker = Tracker(Tracking(diameter_px=9))
    y, x = np.mgrid[:48, :48]
    for frame, centre in enumerate((20, 27)):
        tracker.add(100 + 50 * np.exp(-((x - centre) ** 2 + (y - 24) ** 2) / 4), frame)
    tracker.finish()
