"""What another terminal, or the live page, may ask of a run."""

from typing import Literal

from pydantic import Field, JsonValue

from levitune.protocol.messages import Message, Output, Request, State

Action = Literal["status", "pause", "continue", "stop", "adjust"]
Condition = Literal["starting", "ready", "busy", "silent", "restarting", "stopped"]


class Health(Message):
    role: str
    condition: Condition
    restarts: int = 0
    pid: int | None = None
    state: State = Field(default_factory=dict)


class Status(Message):
    live: bool
    """A supervisor answered. Otherwise all this comes from the journal."""
    stage: str
    paused: bool = False
    """A pause has been asked for. It has taken hold when the stage says so too."""
    completed: int
    planned: int
    output: Output | None
    """None if the experiment has no output to switch."""
    computing: Literal["local", "remote"] = "local"
    actors: list[Health] = Field(default_factory=list)
    message: str = ""
    hold: dict[str, JsonValue] | None = None
    """If the run is a hold: its goal, its totals and the present field."""


class Command(Request[Status]):
    timeout_s = 3.0
    action: Action
    change: dict[str, JsonValue] = Field(default_factory=dict)
    """For ``adjust``."""
