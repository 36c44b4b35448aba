"""One attempt at an experiment, from the recorded intent to the table and the raw data."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from levitune.base.errors import RunError
from levitune.bayes.contract import Observation, Setting, Unusable
from levitune.bayes.loop import CutShort
from levitune.experiments.kind import Kind, Prepared
from levitune.protocol.compute import Summarise
from levitune.protocol.messages import Reply, Request, State
from levitune.records import events, layout
from levitune.records.damage import describe, holds_data
from levitune.records.files import Damaged
from levitune.records.opening import require_space, space_for
from levitune.records.writer import Writer
from levitune.runtime.failures import Interrupted
from levitune.runtime.tasks import Tasks
from levitune.supervision.actor_group import ActorGroup

_SAVE_S = 30.0
"""How long the end of a run waits for the last raw data."""


class Acquisition:
    """The supervisor's `Rig`, and the `Bench` that the kind of experiment works at."""

    def __init__(self, kind: Kind[Any], group: ActorGroup, writer: Writer) -> None:
        self.kind = kind
        self._group, self._writer = group, writer
        run = writer.run
        last = run.observed[run.accepted[-1]] if run.accepted else None
        self.seed, self.completed, self.attempt = run.seed, run.completed, run.attempts
        self.previous = last.setting if last else {}
        self.elapsed_s = (last and last.elapsed_s) or 0.0
        self.folder: Path = layout.attempt_folder(writer.path.absolute(), self.attempt)
        self.stage_name = "starting"
        self.timings: dict[str, float] = {}
        self.unpaused = asyncio.Event()
        self.unpaused.set()
        self._began = time.perf_counter()
        self._rig_time_zero = self._began - self.elapsed_s
        self._saving = Tasks()
        self._unsaved: Unusable | None = None

    async def call(
        self, role: str, request: Request[Reply], timeout_s: float | None = None
    ) -> Reply:
        return await self._group.call(role, request, timeout_s)

    def state(self, role: str) -> State:
        return self._group.state(role)

    def stage(self, name: str) -> None:
        self.stage_name = name

    def mark(self, name: str) -> None:
        self.timings[name] = round(time.perf_counter() - self._began, 4)

    async def ask_instruments(self) -> Prepared[Any]:
        while True:
            await self._group.ready()
            try:
                return await self._group.undisturbed(self.kind.prepare(self))
            except Interrupted:
                await self._group.make_safe()

    def require_space(self, experiments: int, purpose: str) -> None:
        raw_bytes, rules = self.kind.bytes_per_experiment(), self.kind.settings.run
        needed = space_for(experiments, raw_bytes, rules.reserve_mb)
        require_space(self._writer.path, needed, purpose)

    async def acquire(self, setting: Setting) -> Observation:
        await self._clear_to_acquire()
        await self._intend(setting)
        self.timings, self._began = {}, time.perf_counter()
        try:
            observation = await self._group.undisturbed(self._measure(setting))
        except asyncio.CancelledError:
            self._fail("the run was stopped during the acquisition")
            raise
        except Exception as error:
            self._fail(str(error))
            await self._group.make_safe()
            if isinstance(error, RunError):
                raise _as_failed_attempt(error, str(error)) from error
            if isinstance(error, Unusable):
                self._saving.spawn(self._save())
            raise
        self.mark("acquired")
        self._writer.observed(self.attempt, observation)
        self._saving.spawn(self._save())
        return observation

    def recover(self) -> Observation | None:
        run = self._writer.run
        if run.open_attempt is None:
            return None
        if run.open_attempt not in run.observed:
            self._fail("the run was interrupted during the acquisition")
            return None
        if not run.files_of(run.open_attempt) >= set(self.kind.raw_files):
            self._fail("the run was interrupted before its raw data were saved")
            return None
        try:
            return run.attempted(run.open_attempt)
        except Damaged as damage:
            self._fail(describe(run, damage))
            return None

    def accepted(self, observation: Observation) -> None:
        self.completed, self.previous = self.completed + 1, observation.setting
        self.elapsed_s = observation.elapsed_s or self.elapsed_s

    async def saved(self) -> None:
        await self._saving.join()
        if self._unsaved:
            raise self._unsaved

    async def close(self) -> None:
        """Switch off first, then let the last raw data reach the disk."""
        await self._group.make_safe(hardware_only=True)
        was_off = self._group.output == "off"
        await self._saving.join(_SAVE_S)
        await self._saving.close()
        if was_off and self._group.output != "off":  # its actor has been lost meanwhile
            await self._group.make_safe(hardware_only=True)

    async def _clear_to_acquire(self) -> None:
        await self._saving.join()
        if not self.unpaused.is_set():
            await self._group.make_safe()
            self.stage("paused")
            await self.unpaused.wait()
        self.stage("acquiring")
        self.require_space(1, "the next experiment")
        await self._group.ready()

    async def _intend(self, setting: Setting) -> None:
        while True:
            self.attempt += 1
            self.folder = layout.attempt_folder(self._writer.path.absolute(), self.attempt)
            if not holds_data(self.folder):
                break
            self._fail("the journal has lost its entries. Its files are kept")
        self._writer.intended(self.attempt, setting)
        await self._writer.flush()

    async def _measure(self, setting: Setting) -> Observation:
        observation = await self.kind.acquire(self, setting)
        await self._group.confirm_sessions()
        if observation.elapsed_s is None:
            observation = replace(observation, elapsed_s=time.perf_counter() - self._rig_time_zero)
        try:  # only what can be sent to the inferrer is stored
            return Summarise(experiment=self.completed + 1, observation=observation).observation
        except ValidationError as error:
            raise Unusable(error.errors()[0]["msg"].removeprefix("Value error, ")) from None

    def _fail(self, reason: str) -> None:
        self._writer.add(events.Failed(attempt=self.attempt, reason=reason))

    async def _save(self) -> None:
        self._unsaved = None
        try:
            await self.kind.attach(self)
            if missing := [n for n in self.kind.raw_files if not (self.folder / n).is_file()]:
                raise Interrupted(f"{missing[0]} was never written")
        except Exception as error:
            self._unsaved = _as_failed_attempt(error, f"its raw data could not be saved: {error}")
        self._writer.attached(self.attempt)


def _as_failed_attempt(error: Exception, reason: str) -> Unusable:
    return CutShort(reason) if isinstance(error, Interrupted) else Unusable(reason)
