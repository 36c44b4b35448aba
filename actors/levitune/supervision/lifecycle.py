"""One supervisor's time in charge of a run, from launching the actors to recording the end."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import zmq

from levitune.actors.supervisor import Supervisor
from levitune.base.errors import InputError, RunError
from levitune.base.values import Value
from levitune.bayes.progress import Result
from levitune.bayes.stopping import Verdict
from levitune.experiments.kind import ActorSpec
from levitune.experiments.registry import Plan
from levitune.protocol.codec import ProtocolError
from levitune.protocol.control import Command, Status
from levitune.records import events, layout
from levitune.records.versions import versions
from levitune.records.writer import Writer
from levitune.remote.enrolment import Workers, machine_key, typed
from levitune.supervision.acquisition import Acquisition
from levitune.supervision.actor_group import STILL_ON, ActorGroup
from levitune.supervision.compute import COMPUTE_ACTORS, Compute
from levitune.supervision.control import ControlFile
from levitune.supervision.repair import restore_tables

STOPPED = "stopped by the operator"


class StillOn(RunError):
    """The run has ended without seeing its output off."""


class Lifecycle:
    def __init__(self, plan: Plan, path: Path, on_written: Callable[[Value], None]) -> None:
        self._path, self._on_written = path, on_written
        self.result: Result | None = None
        rig = plan.kind.actors(plan.seed, plan.simulation)
        self._writer = writer = Writer(path, on_written)
        self._output_before, self._left_on = writer.run.output, writer.run.may_be_on
        settings = plan.kind.settings
        self._listen: str | None = settings.network.listen
        self._group = ActorGroup(
            rig,
            path / layout.LOGS,
            others=self._other_actors(plan),
            rules=settings.run,
            key=machine_key() if self._listen else None,
            record=writer.add,
            left_on=self._left_on,
        )
        self._rig = Acquisition(plan.kind, self._group, writer)

    async def run(self, stop: asyncio.Event) -> None:
        """However it ends, the rig is made safe, the journal says so and the actors leave."""
        async with AsyncExitStack() as stack:
            stack.callback(self._writer.close)
            self._writer.add(events.Opened(versions=versions()))
            group = await stack.enter_async_context(self._group)
            stack.callback((self._path / layout.CONTROL).unlink, missing_ok=True)
            self._compute = Compute(group, self._writer, self._rig.kind.settings.run)
            group.hub.on_command = partial(self._command, stop)
            try:
                reason = await self._work_until(stop)
            except Exception as error:
                await self._end("failed", str(error) or type(error).__name__)
                raise
            await (self._stopped() if reason is None else self._end("finished", reason))

    def _other_actors(self, plan: Plan) -> Sequence[ActorSpec]:
        return COMPUTE_ACTORS

    async def _work_until(self, stop: asyncio.Event) -> str | None:
        working = asyncio.create_task(self._work())
        stopping = asyncio.create_task(stop.wait())
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
        self._group.begin_stopping()
        stopping.cancel()
        working.cancel()
        await asyncio.wait([working, stopping])
        self._rig.stage("stopping")
        await self._rig.close()
        await self._compute.remote.close()
        if working.cancelled():
            return None
        reason = working.result()
        await self._writer.flush()
        return reason

    async def _work(self) -> str:
        """Returns why it is finished."""
        await self._open()
        return await self._experiment()

    async def _open(self) -> None:
        hub = self._group.hub
        control = ControlFile(supervisor=hub.address, key=hub.control_key)
        self._writer.secret(layout.CONTROL, control.model_dump_json())
        if self._listen:
            self._compute.remote.admit(Workers())
            self._writer.add(events.Noted(text=self._open_port(self._listen)))
        await self._settle()

    async def _experiment(self) -> str:
        if self._left_on:  # switching off came first, so the tables have not been checked yet
            await asyncio.to_thread(restore_tables, self._writer, self._rig.kind)
            await self._writer.flush()
        settings = self._rig.kind.settings
        progress = self._writer.run.progress(settings.stop)
        supervisor = Supervisor(self._rig, self._compute, self._writer, progress)
        self.result = await supervisor.run(settings.run.max_failures)
        self._writer.publish(self.result)
        return self.result.stopping.reason

    async def _settle(self) -> None:
        """Let the instruments narrow the settings, while the compute actors load their code."""
        rig, run = self._rig, self._writer.run
        loading = asyncio.create_task(
            self._compute.adopt(rig.kind.settings.model_dump(mode="json"))
        )
        try:
            prepared = await rig.ask_instruments()
            await loading
        finally:
            loading.cancel()
            await asyncio.gather(loading, return_exceptions=True)
        if not run.settled:
            rig.kind = type(rig.kind)(prepared.settings)
        settings = rig.kind.settings.model_dump(mode="json")
        remaining = max(rig.kind.settings.stop.count - run.completed, 0)
        rig.require_space(remaining, f"the run's {remaining} experiments")
        self._writer.settle(
            events.Settled(
                settings=settings,
                instruments=dict(prepared.instruments),
                has_output=self._group.output is not None,
            )
        )
        await self._compute.adopt(settings, final=True)

    def _command(self, stop: asyncio.Event, command: Command) -> Status:
        match command.action:
            case "pause":
                self._rig.unpaused.clear()
            case "continue":
                self._rig.unpaused.set()
            case "adjust":
                raise ProtocolError("it is no hold")
            case "stop":
                self._rig.stage("stopping")
                stop.set()
        return Status(
            live=True,
            stage=self._rig.stage_name,
            paused=not self._rig.unpaused.is_set(),
            completed=self._rig.completed,
            planned=self._rig.kind.settings.stop.count,
            output=self._group.output,
            computing=self._compute.where,
            actors=[handle.health() for handle in self._group.handles.values()],
        )

    def _open_port(self, address: str) -> str:
        try:
            self._group.hub.listen(f"tcp://{address}")
        except zmq.ZMQError as error:
            trouble = (
                f"network.listen = {address!r} cannot be opened ({zmq.strerror(error.errno or 0)})"
            )
            if self._writer.run.settled:  # a run with data must not depend on its network
                return f"{trouble}, so this machine computes alone"
            raise InputError(
                f"{trouble}. Give one of this machine's numeric addresses, and a free port."
            ) from None
        key = typed(machine_key().public)
        return f"enrolled machines may join with: levitune worker {address} --lab-key {key}"

    async def _stopped(self) -> None:
        with suppress(RunError):
            await self._writer.flush()
        if (result := self._writer.run.result()) is not None:
            result = result.model_copy(update={"stopping": Verdict(stop=True, reason=STOPPED)})
            self._writer.publish(result)
        await self._end("stopped", STOPPED)
        if result is None:
            raise RunError(f"the run was {STOPPED} before its first experiment")
        self.result = result

    async def _end(self, outcome: events.Outcome, reason: str) -> None:
        output = self._group.output or self._output_before
        await self._writer.end(events.Ended(outcome=outcome, reason=reason, output=output))
        if output not in (None, "off"):
            warning = f"{STILL_ON}. Switch it off by hand. The run {outcome}: "
            raise StillOn(reason if STILL_ON in reason else warning + reason)
