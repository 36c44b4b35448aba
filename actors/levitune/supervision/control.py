"""Ask a run how it is going, or pause, continue or stop it, from any process on its machine."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from levitune.base.errors import InputError, RunError
from levitune.bayes.stopping import Stop
from levitune.levitation.holding.values import Change
from levitune.protocol.calls import Calls, Failed, Unanswered
from levitune.protocol.control import Action, Command, Status
from levitune.protocol.keys import KeyPair
from levitune.protocol.messages import Message, Peer
from levitune.protocol.sockets import Client
from levitune.records import layout
from levitune.records.field import read_summary
from levitune.records.opening import is_claimed
from levitune.records.reader import Run

__all__ = ["ControlFile", "Status", "control"]

_OPENING_S = 5.0


class ControlFile(Message):
    """Whoever can read it may control the run, so only its owner can."""

    supervisor: Peer
    key: KeyPair


async def control(path: Path, action: Action = "status", change: Change | None = None) -> Status:
    """Asking for the status works on any run. Other actions raise `RunError` unless it is live."""
    if is_claimed(path):
        command = Command(action=action, change=change.model_dump() if change else {})
        try:
            with suppress(FileNotFoundError, ValidationError, TimeoutError, Unanswered):
                return await _ask(_read_control_file(path), command)
        except Failed as refusal:
            if change:
                raise InputError(f"cannot adjust {path}: {refusal}") from None
    status = _from_journal(path)
    if action != "status":
        doubt = "" if status.output in (None, "off") else ". Check that the output is off."
        raise RunError(f"cannot {action} {path}: {status.message}{doubt}")
    return status


def _read_control_file(path: Path) -> ControlFile:
    try:
        return ControlFile.model_validate_json((path / layout.CONTROL).read_bytes())
    except PermissionError:
        raise RunError(f"{path} is being run by another user, who alone can control it") from None


async def _ask(found: ControlFile, command: Command) -> Status:
    calls = Calls(lambda frames: client.send(frames))
    client = Client(
        found.supervisor.endpoint, found.supervisor.public_key, found.key, calls.deliver
    )
    try:
        await asyncio.wait_for(client.connected(), command.timeout_s)
        return await calls.call(command)
    finally:
        client.close()


def _from_journal(path: Path) -> Status:
    claimed, run = is_claimed(path), Run(path)
    stage: str
    if run.ending:
        stage, reason = run.ending.outcome, run.ending.reason
        message = f"the run was {reason}" if stage == "stopped" else f"the run {stage}: {reason}"
    elif claimed and (path / layout.CONTROL).exists():
        stage, message = "unresponsive", "its supervisor does not answer"
    elif claimed or (not run.opened and time.time() - run.started < _OPENING_S):
        stage, message = "starting", "the run has not begun yet"
    else:
        stage, message = "interrupted", "the run was interrupted; `levitune resume` carries it on"
    planned = Stop.model_validate(run.settings["stop"]).count
    return Status(
        live=False,
        stage=stage,
        completed=run.completed,
        planned=planned,
        output=run.output,
        message=message,
        hold=read_summary(run).model_dump(mode="json") if run.goal else None,
    )
