"""The camera actor: films into memory, and sends the frames on to the tracker as they come."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from levitune.actors.base import Actor, handles
from levitune.instruments.cameras.recording import Recording, rate_reached_hz
from levitune.instruments.cameras.view import write_view
from levitune.instruments.drivers import explained, make_camera
from levitune.instruments.interfaces import CallsActors, Camera, CameraInfo, Frame, InstrumentError
from levitune.instruments.messages import (
    AddFrames,
    CameraReport,
    Deliver,
    DescribeCamera,
    Filmed,
    FilmFall,
    FilmProbe,
    Look,
    StartFilming,
)
from levitune.instruments.settings import CameraSettings
from levitune.protocol.messages import Done

T = TypeVar("T")
_BATCH_BYTES = 16 << 20
_BATCH_FRAMES = 32


class CameraActor(Actor[CameraSettings]):
    _camera: Camera
    _info: CameraInfo | None = None
    _recording: Recording | None = None
    _sending: asyncio.Task[None] | None = None
    _unsent: asyncio.Queue[Frame | None]
    _zero_s = 0.0
    _looking = False

    async def start(self) -> None:
        self._camera = await self._do(lambda: make_camera(self.config))
        if isinstance(self._camera, CallsActors):
            self._camera.attach(self.call_blocking)
        self._info = await self._do(self._camera.connect)

    async def make_safe(self) -> None:
        recording, self._recording = self._recording, None
        if self._sending is not None:
            self._sending.cancel()
            await asyncio.gather(self._sending, return_exceptions=True)
        if recording is not None:
            recording.abandoned.set()
        if recording is not None or self._looking:
            self._looking = False
            await self._do(self._camera.stop)

    async def close(self) -> None:
        if self._info is not None:
            await self._do(self._camera.close)

    @handles(DescribeCamera)
    async def describe(self, request: DescribeCamera) -> CameraReport:
        assert self._info is not None
        rate_hz = self._info.nearest_rate_hz(request.frame_rate_hz)
        reached_hz = rate_hz
        if not self._camera.clock.virtual:
            reached_hz = await self._do(lambda: rate_reached_hz(self._camera, rate_hz))
        return CameraReport(info=self._info, reached_hz=reached_hz)

    @handles(Look)
    async def look(self, request: Look) -> Done:
        camera, was_looking, self._looking = self._camera, self._looking, True
        if not was_looking:
            await self._do(lambda: camera.start(request.frame_rate_hz))
        frame = await self._do(lambda: camera.read(camera.clock.now_s()))
        await self.blocking(write_view, Path(request.path), frame.image)
        return Done()

    @handles(StartFilming)
    async def start_filming(self, request: StartFilming) -> Done:
        await self.make_safe()
        loop = asyncio.get_running_loop()
        unsent: asyncio.Queue[Frame | None] = asyncio.Queue()
        self._unsent = unsent

        def keep(frame: Frame) -> None:
            loop.call_soon_threadsafe(unsent.put_nowait, frame)

        self._recording = Recording(self._camera, request.frame_rate_hz, keep)
        self._sending = asyncio.create_task(self._send(unsent))
        await self._do(self._recording.start)
        return Done()

    @handles(FilmFall)
    async def film_fall(self, request: FilmFall) -> Done:
        recording = self._under_way()
        self._zero_s = request.off_s + request.release_s
        await self._do(lambda: recording.fall(request.off_s, self._zero_s))
        return Done()

    @handles(FilmProbe)
    async def film_probe(self, request: FilmProbe) -> Filmed:
        recording = self._under_way()
        take = await self._do(lambda: recording.probe(request.onset_s, request.frames))
        if take.dropped:
            cause = getattr(self._camera, "failure", "")
            self.log.warning("frames dropped", dropped=take.dropped, cause=cause)
        return Filmed(**vars(take))

    @handles(Deliver)
    async def deliver(self, request: Deliver) -> Done:
        self._under_way()
        assert self._sending is not None
        self._unsent.put_nowait(None)
        await self._sending
        self._recording = None
        return Done()

    def _under_way(self) -> Recording:
        if self._recording is None:
            raise InstrumentError("the camera is not filming")
        return self._recording

    async def _do(self, work: Callable[[], T]) -> T:
        with explained("camera"):
            return await self.blocking(work)

    async def _send(self, unsent: asyncio.Queue[Frame | None]) -> None:
        """Send whatever has gathered while the tracker was busy with the last batch."""
        frame = await unsent.get()
        while frame is not None:
            batch = [frame]
            room = min(_BATCH_FRAMES, _BATCH_BYTES // frame.image.nbytes)
            while len(batch) < room and not unsent.empty() and (frame := unsent.get_nowait()):
                batch.append(frame)
            images = [np.ascontiguousarray(kept.image) for kept in batch]
            time_s = [kept.time_s - self._zero_s for kept in batch]
            await self.call("tracker", AddFrames(images=images, time_s=time_s))
            frame = frame and await unsent.get()
