"""The tracker actor: frames in, tracks out. The frames go no further than the run directory."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levitune.actors.base import Actor, handles
from levitune.base.errors import RunError
from levitune.experiments.levitation.tracked_recording import TrackedRecording
from levitune.instruments.cameras.archive import write_frames
from levitune.instruments.messages import (
    AddFrames,
    FinishTracking,
    SaveRecording,
    StartTracking,
    Tracked,
)
from levitune.protocol.messages import Done
from levitune.records.preview import write_preview
from levitune.vision.settings import Tracking
from levitune.vision.tracker import Tracker, warm_up


@dataclass
class _Recording:
    tracker: Tracker
    images: list[NDArray[Any]] = field(default_factory=list)
    time_s: list[float] = field(default_factory=list)
    tracked: TrackedRecording | None = None


class TrackerActor(Actor[Tracking]):
    _recording: _Recording | None = None

    async def start(self) -> None:
        await self.blocking(warm_up)

    @handles(StartTracking)
    async def start_tracking(self, request: StartTracking) -> Done:
        self._recording = _Recording(Tracker(request.tracking))
        return Done()

    @handles(AddFrames)
    async def add_frames(self, request: AddFrames) -> Done:
        recording = self._loaded()

        def add() -> None:
            for image, time_s in zip(request.images, request.time_s, strict=True):
                recording.tracker.add(image, time_s)

        recording.images += request.images
        recording.time_s += request.time_s
        await self.blocking(add)
        return Done()

    @handles(FinishTracking)
    async def finish(self, request: FinishTracking) -> Tracked:
        recording = self._loaded()
        if not 0 < len(recording.time_s) == len(request.time_s):
            raise RunError(
                f"the tracker got {len(recording.time_s)} of {len(request.time_s)} frames"
            )
        tracks = await self.blocking(recording.tracker.finish)
        recording.tracked = TrackedRecording(
            self.config, tracks, recording.images[0], np.array(recording.time_s), request.time_s
        )
        return Tracked(
            table=recording.tracked.table(),
            diameter_px=tracks.diameter_px,
            left_out={
                f"{what}: {reason}": count
                for what, reasons in tracks.left_out.items()
                for reason, count in reasons.items()
            },
            description=" ".join(tracks.describe()),
        )

    @handles(SaveRecording)
    async def save(self, request: SaveRecording) -> Done:
        recording, self._recording = self._recording, None
        if recording is not None and recording.tracked is not None:
            try:
                await self.blocking(
                    _save, Path(request.folder), recording.images, recording.tracked
                )
            except OSError as error:
                raise RunError(f"cannot save the frames in {request.folder}: {error}") from error
        return Done()

    def _loaded(self) -> _Recording:
        if self._recording is None:
            raise RunError("the tracker has no recording under way")
        return self._recording


def _save(folder: Path, images: list[NDArray[Any]], tracked: TrackedRecording) -> None:
    write_frames(folder, images, tracked.time_s, tracked.provisional_s, tracked.settings.pixel_um)
    write_preview(folder, tracked.preview())
