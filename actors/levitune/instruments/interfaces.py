"""What a camera or a generator class must offer.

A class is built from its section of the settings, and touches no hardware before `connect`. Calls
may block: they come from one thread, off the event loop. Failures raise `InstrumentError`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt

from levitune.base.errors import RunError
from levitune.base.values import Value
from levitune.instruments.clock import Clock

TimeSource = Literal["camera", "host", "nominal"]


class InstrumentError(RunError):
    """An instrument failed or refused. The message says which, and what to do."""


class Generator(Protocol):
    """Band, amplitude limit and on-time are enforced around it, by the generator actor."""

    clock: Clock

    def connect(self) -> str:
        """Open the connection, afresh if it was open, and return the instrument's name."""
        ...

    def configure(self) -> float:
        """With the output off, set a plain sine. Return the amplitude read back, in Vpp."""
        ...

    def tune(self, frequency_hz: float) -> float:
        """Set the frequency, with the output on or off, and return the one read back."""
        ...

    def switch(self, on: bool) -> None:
        """Switch the output, and return only once the instrument has confirmed it."""
        ...

    def close(self) -> None: ...


@runtime_checkable
class Verifies(Protocol):
    """A generator that someone could adjust by hand."""

    def verify(self, everything: bool) -> float:
        """Read the settings back, raise if any has changed, and return the amplitude in Vpp.

        Before the output goes on, read `everything`. While it is on this is called five times a
        second, and may leave the less likely changes for a later call.
        """
        ...


@runtime_checkable
class SetsAmplitude(Protocol):
    """A generator whose amplitude can change during a run."""

    def set_amplitude(self, amplitude_vpp: float) -> float:
        """With the output on or off. Return the amplitude read back, and `verify` this one now."""
        ...


class CameraInfo(Value):
    name: str
    height_px: PositiveInt
    width_px: PositiveInt
    bit_depth: PositiveInt
    exposure_s: PositiveFloat | None
    frame_rate_hz: tuple[PositiveFloat, PositiveFloat]
    """The slowest and fastest rates that the camera claims."""

    def nearest_rate_hz(self, wanted_hz: float) -> float:
        return min(max(wanted_hz, self.frame_rate_hz[0]), self.frame_rate_hz[1])


@dataclass(frozen=True)
class Frame:
    image: NDArray[Any]
    """Two-dimensional, and never written to again."""
    index: int
    """Counts every frame exposed since `start`, so a lost one leaves a gap."""
    time_s: float
    """The middle of the exposure, on the camera's `clock`."""
    time_source: TimeSource
    time_sd_s: float | None = None
    """Of the error that all of a recording's times share. Without it, that usual for the source."""
    counted: bool = True
    """False if `index` runs on past a lost frame, which then shows only in the times."""


class Camera(Protocol):
    clock: Clock

    def connect(self) -> CameraInfo: ...

    def start(self, frame_rate_hz: float) -> None:
        """Start filming into memory, as near to this rate as the camera can."""
        ...

    def read(self, not_before_s: float) -> Frame:
        """Wait for the first unread frame at or after this time. Earlier ones are discarded."""
        ...

    def stop(self) -> None:
        """Stop filming and discard unread frames. Harmless when not filming."""
        ...

    def close(self) -> None: ...


@runtime_checkable
class CallsActors(Protocol):
    """An instrument that is itself served by another actor, as the simulated ones are."""

    def attach(self, call: Callable[..., Any]) -> None:
        """Receive its actor's blocking ``call(role, request)``, before `connect`."""
        ...
