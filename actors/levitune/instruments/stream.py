"""Frames of a free-running camera, kept in memory with times on the host's clock."""

import math
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from levitune.instruments.clock import Clock, HostClock
from levitune.instruments.interfaces import Frame, InstrumentError
from levitune.instruments.settings import CameraSettings

BACKLOG_BYTES = 2 << 30


@dataclass(frozen=True)
class Grabbed:
    image: NDArray[Any]
    index: int
    stamp_s: float | None = None
    """On any clock of the camera's or its driver's. Without it, the time of arrival is used."""
    by_hardware: bool = False


class StreamingCamera(ABC):
    """The reading half of a `Camera`, for a driver that hands over one frame at a time."""

    def __init__(self, settings: CameraSettings) -> None:
        self.clock: Clock = HostClock()
        self.settings = settings
        self._stream: Stream | None = None

    @abstractmethod
    def begin(self, frame_rate_hz: float) -> float:
        """Set the camera running, and return its exposure in seconds."""

    @abstractmethod
    def grab(self) -> Grabbed | None:
        """Wait briefly for a frame. It is called from a thread of its own."""

    @abstractmethod
    def end(self) -> None: ...

    def start(self, frame_rate_hz: float) -> None:
        timeout_s = self.settings.timeout_s + 1 / frame_rate_hz
        self._stream = Stream(self.grab, self.clock, self.begin(frame_rate_hz), timeout_s)

    def read(self, not_before_s: float) -> Frame:
        if self._stream is None:
            raise InstrumentError("the camera is not filming")
        return self._stream.read(not_before_s)

    def stop(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.stop()
            self.end()


class Stream:
    """Collects frames on a thread of its own, so their times do not depend on the reader.

    `grab` waits briefly for a frame, and returns None if none came.
    """

    def __init__(
        self, grab: Callable[[], Grabbed | None], clock: Clock, exposure_s: float, timeout_s: float
    ) -> None:
        self._grab, self._clock = grab, clock
        self._exposure_s, self._timeout_s = exposure_s, timeout_s
        self._frames: deque[Frame] = deque()
        self._changed = threading.Condition()
        self._offset_s = math.inf
        self._latest_s = -math.inf
        self._failure: Exception | None = None
        self._running = True
        self._thread = threading.Thread(target=self._collect, daemon=True)
        self._thread.start()

    def read(self, not_before_s: float) -> Frame:
        with self._changed:
            while True:
                if not self._changed.wait_for(
                    lambda: self._frames or self._failure, self._timeout_s
                ):
                    raise InstrumentError(
                        f"the camera sent no frame for {self._timeout_s:.3g} s; check its cable, "
                        "and that it is not waiting for a trigger"
                    )
                if not self._frames:
                    raise InstrumentError(f"the camera failed: {self._failure}")
                if (frame := self._frames.popleft()).time_s >= not_before_s:
                    return frame

    def stop(self) -> None:
        self._running = False
        self._thread.join()

    def _collect(self) -> None:
        try:
            while self._running:
                if (grabbed := self._grab()) is not None:
                    self._keep(grabbed, self._clock.now_s())
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify()

    def _keep(self, grabbed: Grabbed, arrival_s: float) -> None:
        if grabbed.stamp_s is not None:
            # No frame arrives early, so the promptest one ties the two clocks together.
            self._offset_s = min(self._offset_s, arrival_s - grabbed.stamp_s)
            arrival_s = grabbed.stamp_s + self._offset_s
        self._latest_s = max(arrival_s - self._exposure_s / 2, self._latest_s + 1e-6)
        frame = Frame(
            grabbed.image,
            grabbed.index,
            self._latest_s,
            "camera" if grabbed.by_hardware else "host",
        )
        with self._changed:
            self._frames.append(frame)
            if len(self._frames) * frame.image.nbytes > BACKLOG_BYTES:
                self._frames.popleft()  # the reader sees a gap in the index
            self._changed.notify()
