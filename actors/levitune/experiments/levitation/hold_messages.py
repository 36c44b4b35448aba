"""What the supervisor of a hold asks of the follower and of a thermometer."""

from pydantic import JsonValue, PositiveFloat

from levitune.base.values import Arrays, Value
from levitune.bayes.contract import Observation
from levitune.levitation.holding.values import Expected, Measured, Moment, Steering
from levitune.protocol.messages import Message, Request

FOLLOWER, THERMOMETER = "follower", "thermometer"
_PATIENCE_S = 120.0  # the first call on a machine compiles


class Followed(Message):
    state: Arrays


class BeginHold(Request[Followed]):
    timeout_s = _PATIENCE_S
    settings: dict[str, JsonValue]
    samples: Arrays
    detail: Arrays
    amplitude_vpp: PositiveFloat
    """At which that posterior holds."""
    age_s: float | None
    """Unless it has just been measured."""
    time_s: float
    duration_s: float | None


class Steered(Followed):
    steering: Steering
    at_probe: Expected | None
    """What the probe's own frequency gives, if one is due."""


class Steer(Request[Steered]):
    timeout_s = _PATIENCE_S
    settings: dict[str, JsonValue]
    state: Arrays
    moment: Moment


class Learned(Followed):
    measured: Measured | None
    fault: str
    """Why the probe does not count, if it does not."""


class Learn(Request[Learned]):
    timeout_s = _PATIENCE_S
    settings: dict[str, JsonValue]
    state: Arrays
    time_s: float
    spent_s: float
    recent: list[Observation]
    """This probe, after the latest ones that counted. It is empty if no tracks were made."""


class ThermometerConfig(Value):
    function: str


class Temperature(Message):
    kelvins: float
    """With any zero."""


class ReadTemperature(Request[Temperature]):
    timeout_s = 20.0
