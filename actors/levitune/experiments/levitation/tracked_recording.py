"""A recording's table and preview: the same from the camera's frames as from the stored ones."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levitune.base.values import Arrays, Floats
from levitune.instruments.cameras.archive import preview_of, read_frames, read_times
from levitune.records.preview import Preview
from levitune.vision.results import Tracks
from levitune.vision.settings import Tracking
from levitune.vision.survey import survey
from levitune.vision.tracker import Tracker


@dataclass(frozen=True)
class TrackedRecording:
    settings: Tracking
    tracks: Tracks
    first_image: NDArray[Any]
    provisional_s: Floats
    """The times that the tracker was given, before the true onset was known."""
    time_s: Floats

    def table(self) -> Arrays:
        final_s = np.interp(self.tracks.table["time_s"], self.provisional_s, self.time_s)
        return {**self.tracks.table, "time_s": final_s}

    def preview(self) -> Preview:
        # The first frame is taken at the node, so its sharpness compares between experiments.
        settings = self.settings.model_copy(update={"diameter_px": self.tracks.diameter_px})
        seen = survey(self.first_image, settings).model_copy(update={"marks": self.tracks.marks})
        return preview_of(self.first_image, seen, settings.pixel_um)


def track_again(folder: Path, settings: Tracking) -> TrackedRecording:
    time_s, provisional_s = read_times(folder)
    tracker, images = Tracker(settings), read_frames(folder, len(time_s))
    first = next(images)
    for image, moment_s in zip(chain([first], images), provisional_s.tolist(), strict=True):
        tracker.add(image, moment_s)
    return TrackedRecording(settings, tracker.finish(), first, provisional_s, time_s)
