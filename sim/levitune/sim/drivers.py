"""A camera and a generator for the real actors, whose hardware is the simulated-rig actor."""

import math
from typing import Protocol

from levitune.experiments.levitation.simulated_rig import RIG
from levitune.instruments.interfaces import CameraInfo, Frame, InstrumentError
from levitune.instruments.settings import CameraSettings, GeneratorSettings
from levitune.protocol.messages import Reply, Request
from levitune.sim.messages import AdvanceTo, DescribeSensor, Expose, SetOutput


class Call(Protocol):
    def __call__(self, role: str, request: Request[Reply]) -> Reply: ...


class RigClock:
    """The rig's virtual time, and the line over which to ask for it."""

    virtual = True
    call: Call | None = None

    def ask(self, request: Request[Reply]) -> Reply:
        if self.call is None:
            raise InstrumentError("simulated instruments work only under `levitune simulate`")
        return self.call(RIG, request)

    def now_s(self) -> float:
        return self.wait_until(0.0)

    def wait_until(self, time_s: float) -> float:
        return self.ask(AdvanceTo(time_s=time_s)).time_s


class _Simulated:
    def __init__(self) -> None:
        self.clock = RigClock()

    def attach(self, call: Call) -> None:
        """The actor that owns this driver lends it its connection to the rig."""
        self.clock.call = call

    def close(self) -> None:
        """The connection is the actor's to close."""


class SimulatedGenerator(_Simulated):
    def __init__(self, settings: GeneratorSettings) -> None:
        super().__init__()
        self._amplitude_vpp = settings.amplitude_vpp
        self._frequency_hz, self._on = 0.0, False

    def connect(self) -> str:
        return "simulated generator"

    def configure(self) -> float:
        return self._amplitude_vpp

    def tune(self, frequency_hz: float) -> float:
        self._frequency_hz = frequency_hz
        self.switch(self._on)
        return frequency_hz

    def set_amplitude(self, amplitude_vpp: float) -> float:
        self._amplitude_vpp = amplitude_vpp
        self.switch(self._on)
        return amplitude_vpp

    def switch(self, on: bool) -> None:
        self._on = on
        self.clock.ask(
            SetOutput(frequency_hz=self._frequency_hz, amplitude_vpp=self._amplitude_vpp, on=on)
        )


class SimulatedCamera(_Simulated):
    """It runs freely, as a real one does, but only the frames that are read get rendered."""

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__()
        self._limits_hz = (0.0, math.inf)
        self._rate_hz: float | None = None
        self._started_s, self._next = 0.0, 0

    def connect(self) -> CameraInfo:
        info = self.clock.ask(DescribeSensor()).info
        self._limits_hz = info.frame_rate_hz
        return info

    def start(self, frame_rate_hz: float) -> None:
        self._rate_hz = min(max(frame_rate_hz, self._limits_hz[0]), self._limits_hz[1])
        self._started_s, self._next = self.clock.now_s(), 0

    def read(self, not_before_s: float) -> Frame:
        if self._rate_hz is None:
            raise InstrumentError("the simulated camera is not filming")
        # The rig cannot go back, so a frame that was not read in time is lost.
        earliest_s = max(not_before_s, self.clock.now_s()) - self._started_s
        index = max(self._next, math.ceil(earliest_s * self._rate_hz - 1e-6))
        self._next, time_s = index + 1, self._started_s + index / self._rate_hz
        return Frame(self.clock.ask(Expose(middle_s=time_s)).image, index, time_s, "camera")

    def stop(self) -> None:
        self._rate_hz = None
