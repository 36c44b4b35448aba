"""One probe of a hold: an ordinary experiment, whose switching goes into the record."""

import asyncio
from dataclasses import replace
from pathlib import Path

from levitune.base.errors import RunError
from levitune.bayes.contract import Observation, Setting, Unusable
from levitune.experiments.levitation.kind import Levitation
from levitune.instruments import messages as ask
from levitune.levitation.holding.values import Expected, Steering
from levitune.levitation.pace import FALL_RATE_HZ
from levitune.protocol.messages import Reply, Request, State
from levitune.records import layout
from levitune.records.field import FieldState
from levitune.records.files import write_table
from levitune.records.hold_writer import HoldWriter
from levitune.runtime.failures import Interrupted
from levitune.supervision.acquisition import Acquisition
from levitune.supervision.actor_group import ActorGroup
from levitune.supervision.holding.output import GeneratorFault, Output

_BYTES_IN_A_ROW, _OTHER_BYTES, _BYTES_IN_A_TAG = 100, 50_000, 400


class Probe:
    """The `Bench` that it is made at."""

    def __init__(
        self, rig: Acquisition, group: ActorGroup, output: Output, record: HoldWriter
    ) -> None:
        self._rig, self._group, self._output, self._record = rig, group, output, record
        self.folder: Path
        self.attempt, self.folder = record.next_probe()
        self.seed, self.previous = rig.seed, rig.previous
        self.completed = rig.completed + self.attempt
        self.elapsed_s = self.off_s = self.onset_s = self.end_s = output.now_s
        self.observation: Observation | None = None
        self.fault = ""
        self.whole = True
        """The output is holding again."""

    async def make(self, setting: Setting, steering: Steering, at_probe: Expected | None) -> None:
        self._setting, self._steering, self._at_probe = setting, steering, at_probe
        try:
            observation = await self._rig.kind.acquire(self, setting | {"hold_s": 0.0})
        except (Interrupted, GeneratorFault):
            raise
        except Unusable:
            self.fault = "no tracer could be followed"
        except RunError as error:
            self.fault, self.whole, self.end_s = str(error), False, self._output.now_s
        else:
            self.observation = replace(observation, elapsed_s=self.onset_s)
            self._rig.previous = observation.setting

    async def save(self, kind: Levitation) -> None:
        """Its frames and tracks, in place of the oldest ones if the budget is used up."""
        settings, table = kind.settings, self.observation.table if self.observation else {}
        frames = self._setting["frames"] + FALL_RATE_HZ * self._setting["release_s"] + 2
        needed = frames * (settings.frame_bytes + _BYTES_IN_A_TAG) + _OTHER_BYTES
        needed += _BYTES_IN_A_ROW * len(table.get("particle", ()))
        limits = settings.hold.frames_mb, settings.run.reserve_mb
        if await asyncio.to_thread(self._record.make_room, needed, *limits):
            try:
                await kind.attach(self)
                if table:
                    await asyncio.to_thread(write_table, self.folder / layout.TABLE, table)
            finally:
                self._record.keep(self.folder)

    async def call(
        self, role: str, request: Request[Reply], timeout_s: float | None = None
    ) -> Reply:
        output, steering = self._output, self._steering
        if role == "generator":
            reply = await output.call(request, timeout_s)
        else:
            reply = await self._group.call(role, request, timeout_s)
        if isinstance(reply, ask.Released):
            self.off_s = self.onset_s = output.rig_time_s(reply.off_s)
            output.note(self._called("release"), time_s=self.off_s)
        elif isinstance(reply, ask.Probing):
            self.onset_s = output.rig_time_s(reply.sent_s)
            drive = self._setting["frequency_hz"], output.amplitude_vpp
            output.note(self._called("probe"), *drive, self._at_probe, self.onset_s)
        elif isinstance(reply, ask.Filmed):
            output.rig_time_s(float(reply.time_s[-1]))
        elif isinstance(request, ask.HoldAgain):
            self.end_s = output.now_s
            drive = steering.frequency_hz, output.amplitude_vpp
            output.note(steering.sight, *drive, steering.expected)
        return reply

    def state(self, role: str) -> State:
        return self._group.state(role)

    def stage(self, name: str) -> None:
        if name in ("release", "probe"):
            self._rig.stage(name)

    def mark(self, name: str) -> None:
        pass

    def _called(self, state: FieldState) -> FieldState:
        return "searching" if self._steering.sight == "searching" else state
