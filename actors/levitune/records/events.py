"""The entries of a run's journal. Replayed in order, they give the whole state of the run."""

import time
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue

from levitune.base.values import Value
from levitune.bayes.contract import Findings, Setting
from levitune.levitation.holding.values import Goal
from levitune.protocol.messages import Output
from levitune.records.files import Checksum

Outcome = Literal["finished", "stopped", "failed"]


class Event(Value):
    model_config = ConfigDict(defer_build=True)

    at: float = Field(default_factory=time.time)
    """Seconds since 1970."""


class Created(Event):
    seed: int
    settings: dict[str, JsonValue]
    simulation: dict[str, JsonValue] | None
    real_time: bool = False
    folder: str | None
    """Where the settings file was, and with it any module of the user's."""
    versions: dict[str, str]


class Opened(Event):
    """A supervisor took charge."""

    versions: dict[str, str]


class Launched(Event):
    role: str
    pid: int
    created: float
    """The process's start time, which tells it from a later one with the same number."""


class Settled(Event):
    """The settings in force from here on, once the instruments have been asked."""

    settings: dict[str, JsonValue]
    instruments: dict[str, JsonValue]
    has_output: bool


class Stored(Event):
    """Files that are whole on the disk, by their path within the run directory."""

    files: dict[str, Checksum]


class Intended(Event):
    """On disk before any instrument is driven."""

    attempt: int
    setting: Setting


class Observed(Event):
    attempt: int
    setting: Setting
    elapsed_s: float | None
    left_out: dict[str, int]
    columns: dict[str, str]
    """The name and numpy type of each column of the attempt's table."""


class Accepted(Event):
    """The attempt counts as the next experiment."""

    attempt: int


class Failed(Event):
    attempt: int
    reason: str


class Attached(Event):
    attempt: int
    files: list[str]


class Concluded(Event):
    cycle: int
    findings: Findings
    """Without the record of each experiment, which is in the cycle's folder."""
    setting: Setting
    expected_bits: float
    computing: Literal["local", "remote"]
    timings: dict[str, float]
    """Moments of the cycle, in seconds from the start of its acquisition."""


class HoldAsked(Event):
    """The run is a hold, with this goal from here on."""

    goal: Goal


class Noted(Event):
    text: str


class Ended(Event):
    outcome: Outcome
    reason: str
    output: Output | None


EVENTS = {event.__name__: event for event in Event.__subclasses__()}
