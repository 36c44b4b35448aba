"""One supervisor's time in charge of a hold. It calibrates first, with the same actors."""

import asyncio
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import ValidationError

from levitune.base.errors import InputError, RunError
from levitune.base.values import Arrays, Value
from levitune.bayes.stopping import Stop
from levitune.experiments.kind import ActorSpec
from levitune.experiments.levitation import hold_messages as follow
from levitune.experiments.levitation.kind import LevitationSettings
from levitune.experiments.registry import Plan
from levitune.instruments.settings import GeneratorSettings
from levitune.levitation.holding.values import Change, Goal, Target
from levitune.protocol.codec import ProtocolError
from levitune.protocol.control import Command, Status
from levitune.records import events, layout
from levitune.records.field import HoldSummary
from levitune.records.files import Damaged, read_arrays
from levitune.records.hold_writer import HoldWriter
from levitune.supervision.holding.loop import Holding
from levitune.supervision.holding.thermometer import Readings
from levitune.supervision.lifecycle import STOPPED, Lifecycle

_FRESH_S = 120.0  # a calibration that is older is treated like one of another run


def require_reachable(target: Target, goal: Goal, generator: GeneratorSettings) -> None:
    if target.energy_j_m3 and goal.frequency_hz:
        raise InputError("a hold at a given frequency knows no energy; give an amplitude")
    if target.amplitude_vpp and target.amplitude_vpp > generator.max_amplitude_vpp:
        raise InputError(
            f"{target.amplitude_vpp:g} Vpp is over generator.max_amplitude_vpp "
            f"({generator.max_amplitude_vpp:g})"
        )


class HoldLifecycle(Lifecycle):
    def __init__(self, plan: Plan, path: Path, on_written: Callable[[Value], None]) -> None:
        self._simulated = plan.simulation is not None
        self._generator = plan.kind.settings.generator_in_use(self._simulated)
        super().__init__(plan, path, on_written)
        self._record = HoldWriter(self._writer, on_written)
        self._holding: Holding | None = None

    async def run(self, stop: asyncio.Event) -> None:
        try:
            await super().run(stop)
        finally:
            self._record.close()

    def _other_actors(self, plan: Plan) -> Sequence[ActorSpec]:
        run, thermometer = self._writer.run, plan.kind.settings.hold.thermometer
        assert run.goal is not None
        self._goal = run.goal
        if self._goal.frequency_hz:
            self._calibrates = False
            return ()
        rules = Stop.model_validate(run.settings["stop"])
        calibrated = run.cycles > run.completed and run.progress(rules).verdict().stop
        self._calibrates = not (self._goal.earlier_vpp or calibrated)
        actors = [ActorSpec(follow.FOLLOWER, "levitune.actors.follower:Follower")]
        if thermometer and not self._simulated:
            config = follow.ThermometerConfig(function=thermometer)
            actors.append(
                ActorSpec(follow.THERMOMETER, "levitune.actors.thermometer:Thermometer", config)
            )
        return [*actors, *(super()._other_actors(plan) if self._calibrates else ())]

    async def _work(self) -> str:
        await self._open()
        await self._writer.flush()
        self._require_adjustable(self._goal.target)
        settings: LevitationSettings = self._rig.kind.settings
        readings = None
        if settings.hold.thermometer and not self._goal.frequency_hz:
            await (readings := Readings(self._group, self._simulated)).require()
        if self._calibrates:
            await self._experiment()
            await self._writer.flush()
        parts = self._rig, self._group, self._writer, self._record
        self._holding = holding = Holding(*parts, self._goal, readings)
        await holding.run({} if self._goal.frequency_hz else await self._first_state(holding))
        return f"held for {self._goal.duration_s:g} s"

    async def _first_state(self, holding: Holding) -> Arrays:
        run, goal, path = self._writer.run, self._goal, self._path / layout.HOLD_STATE
        if path.exists():
            try:
                return await asyncio.to_thread(read_arrays, path, "state")
            except Damaged:
                text = f"{layout.HOLD_STATE} is damaged, so the hold starts from its calibration"
                self._writer.add(events.Noted(text=text))
        age_s: float | None
        if goal.earlier_at is not None:
            groups = [read_arrays(self._path / layout.EARLIER, g) for g in ("samples", "detail")]
            age_s = time.time() - goal.earlier_at
        else:
            posterior = await asyncio.to_thread(run.posterior)
            groups, age_s = (
                [posterior.samples, posterior.detail],
                time.time() - run.conclusions[-1].at,
            )
            if not posterior.findings.parameters:
                advice = " ".join(c.message for c in posterior.findings.checks if not c.passed)
                raise RunError(f"the calibration found no resonance to hold. {advice}")
            age_s = None if age_s < _FRESH_S and not path.exists() else age_s
        begin = follow.BeginHold(
            settings=run.settings,
            samples=groups[0],
            detail=groups[1],
            amplitude_vpp=goal.earlier_vpp or self._generator.amplitude_vpp,
            age_s=age_s,
            time_s=holding.output.now_s,
            duration_s=goal.duration_s,
        )
        return (await holding.ask(begin)).state

    def _require_adjustable(self, target: Target) -> None:
        adjustable = self._writer.run.instruments.get("generator", {}).get("adjustable", True)
        if not adjustable and target.amplitude_vpp != self._generator.amplitude_vpp:
            raise InputError(
                f"{self._generator.driver} lacks set_amplitude, so it can hold only at "
                "generator.amplitude_vpp"
            )

    def _command(self, stop: asyncio.Event, command: Command) -> Status:
        if command.action == "adjust":
            try:
                self._adjust(Change.model_validate(command.change))
            except (InputError, ValidationError) as error:
                raise ProtocolError(str(error)) from None
            command = Command(action="status")
        totals, warnings, adjusting = self._record.totals, [], False
        if self._holding and (field := self._holding.output.field):
            totals = totals if field is totals.field else totals.then(field)
            warnings = self._holding.warnings.standing
        if self._holding and self._rig.unpaused.is_set():
            adjusting = self._holding.in_force is not self._goal
        summary = HoldSummary(
            goal=self._goal, warnings=warnings, adjusting=adjusting, **dict(totals)
        )
        status = super()._command(stop, command)
        return status.model_copy(update={"hold": summary.model_dump(mode="json")})

    def _adjust(self, change: Change) -> None:
        goal = self._goal
        if change.target:
            require_reachable(change.target, goal, self._generator)
            self._require_adjustable(change.target)
            goal = goal.model_copy(update={"target": change.target})
        if change.no_probes_s is not None:
            if self._holding is None:
                raise InputError("probes can be put off only once the calibration is over")
            until_s = self._holding.output.now_s + change.no_probes_s
            goal = goal.model_copy(update={"no_probes_until_s": until_s})
        self._writer.add(events.HoldAsked(goal=goal))
        self._goal = goal
        if self._holding:
            self._holding.goal = goal

    async def _stopped(self) -> None:
        await self._end("stopped", STOPPED)

    async def _end(self, outcome: events.Outcome, reason: str) -> None:
        if self._holding:
            self._holding.output.went_off()
            self._holding.save()
        await super()._end(outcome, reason)
