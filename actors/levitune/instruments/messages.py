"""The messages and configurations of the generator, camera and tracker actors.

Times are in seconds on the clock that camera and generator share, unless stated otherwise.
"""

from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat

from levitune.base.values import Arrays, Value
from levitune.instruments.interfaces import CameraInfo, TimeSource
from levitune.instruments.settings import GeneratorSettings, Load
from levitune.protocol.messages import Done, Message, Request
from levitune.vision.settings import Tracking

_FRESH_S = 2.0
Frequencies = Annotated[tuple[PositiveFloat, ...], Field(min_length=1, max_length=1000)]


class GeneratorConfig(Value):
    generator: GeneratorSettings
    band_hz: tuple[PositiveFloat, PositiveFloat]


class GeneratorReport(Message):
    name: str
    driver: str
    amplitude_vpp: float
    load: Load
    adjustable: bool = False
    """Its amplitude can change during a run."""


class DescribeGenerator(Request[GeneratorReport]):
    pass


class Held(Message):
    held_s: float


class Hold(Request[Held]):
    """Drive these frequencies in turn. It is answered after `duration_s`, and the hold goes on."""

    lifetime_s = _FRESH_S
    frequencies_hz: Frequencies
    duration_s: NonNegativeFloat
    amplitude_vpp: PositiveFloat | None = None
    """Without it, that of the settings."""
    longest_lift_s: NonNegativeFloat | None = None
    """Shortens ``generator.lift_s``."""


class HoldAgain(Request[Done]):
    """Go from the probe to a hold, and answer at once. It never switches the output on."""

    frequencies_hz: Frequencies
    amplitude_vpp: PositiveFloat | None = None


class Renewed(Message):
    time_s: float
    amplitude_vpp: float
    """As last read back."""


class Renew(Request[Renewed]):
    """Keep the output on for one more lease, and answer after `wait_s`. It never switches on."""

    lifetime_s = _FRESH_S
    frequencies_hz: tuple[PositiveFloat, ...] = Field(default=(), max_length=1000)
    """Without any, the drive stays as it is."""
    amplitude_vpp: PositiveFloat | None = None
    wait_s: float = Field(default=0.0, ge=0, le=60)


class Released(Message):
    off_s: float
    frequency_hz: float
    amplitude_vpp: float


class Release(Request[Released]):
    """End the hold, and tune to the probe's frequency."""

    frequency_hz: PositiveFloat
    amplitude_vpp: PositiveFloat | None = None


class Probing(Message):
    sent_s: float
    confirmed_s: float


class Probe(Request[Probing]):
    """Switch on. It is refused unless a release came just before."""

    lifetime_s = _FRESH_S


class CameraReport(Message):
    info: CameraInfo
    reached_hz: PositiveFloat


class DescribeCamera(Request[CameraReport]):
    """Film briefly at this rate, or at the fastest that the camera claims, and measure it."""

    frame_rate_hz: PositiveFloat


class Look(Request[Done]):
    """Put the newest frame in this PNG file. The camera goes on filming."""

    path: str
    frame_rate_hz: PositiveFloat


class StartFilming(Request[Done]):
    frame_rate_hz: PositiveFloat


class FilmFall(Request[Done]):
    """Keep about ten frames a second, and answer when the release is over."""

    off_s: float
    release_s: PositiveFloat


class Filmed(Message):
    time_s: NDArray[Any]
    """Of every frame that was kept, the fall included."""
    frame_rate_hz: float
    dropped: int
    time_source: TimeSource
    time_sd_s: float


class FilmProbe(Request[Filmed]):
    """Keep this many frames from the onset, then stop the camera."""

    onset_s: float
    frames: int = Field(ge=0, le=10_000)


class Deliver(Request[Done]):
    """Answered once the tracker has every frame."""

    timeout_s = 600.0


class StartTracking(Request[Done]):
    timeout_s = 300.0
    tracking: Tracking


class AddFrames(Request[Done]):
    """From the camera to the tracker."""

    timeout_s = 300.0
    images: list[NDArray[Any]]
    time_s: list[float]
    """From the planned end of the release."""


class Tracked(Message):
    table: Arrays
    diameter_px: float | None
    left_out: dict[str, int]
    description: str


class FinishTracking(Request[Tracked]):
    timeout_s = 300.0
    time_s: NDArray[Any]
    """The final time of each frame, from the "output on" command."""


class SaveRecording(Request[Done]):
    """Write the last recording's frames, their times and a preview into this directory."""

    timeout_s = 600.0
    folder: str
