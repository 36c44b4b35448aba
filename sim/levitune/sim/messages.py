"""What the simulated camera and generator ask of the simulated rig. No reply holds the truth."""

from typing import Any

from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat

from levitune.instruments.interfaces import CameraInfo
from levitune.protocol.messages import Message, Request


class RigTime(Message):
    time_s: float


class Sensor(Message):
    info: CameraInfo


class Exposed(Message):
    image: NDArray[Any]


class DescribeSensor(Request[Sensor]):
    pass


class SetOutput(Request[RigTime]):
    """It carries the generator's whole state, so one is enough to set a restarted rig right."""

    frequency_hz: NonNegativeFloat
    amplitude_vpp: PositiveFloat
    on: bool


class AdvanceTo(Request[RigTime]):
    """A time that has passed just reads the clock."""

    time_s: float


class Expose(Request[Exposed]):
    middle_s: float
