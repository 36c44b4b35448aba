"""The loop of a hold: steer, drive or probe, and record, until the duration is over."""

import math
import time
from collections import deque

from levitune.base.errors import InputError, RunError
from levitune.base.values import Arrays
from levitune.bayes.contract import Observation
from levitune.experiments.levitation import hold_messages as follow
from levitune.experiments.levitation.kind import Levitation
from levitune.experiments.levitation.sequence import hold_frequencies_hz
from levitune.instruments.messages import Look
from levitune.levitation.holding.values import POOLED_PROBES, Expected, Goal, Moment
from levitune.protocol.messages import Reply, Request
from levitune.records import events, layout
from levitune.records.field import FieldState, ProbeRow
from levitune.records.hold_writer import HoldWriter
from levitune.records.writer import Writer
from levitune.runtime.failures import Interrupted
from levitune.supervision.acquisition import Acquisition
from levitune.supervision.actor_group import ActorGroup
from levitune.supervision.holding.output import Output
from levitune.supervision.holding.probing import Probe
from levitune.supervision.holding.thermometer import Readings
from levitune.supervision.holding.warnings import Warnings

_STEP_S, _HURRIED_STEP_S, _VIDEO_STEP_S = 1.0, 10.0, 0.05
_VIDEO_RATE_HZ = 15.0
_SAVE_EVERY_S = 60.0
_MOST_BREAKS, _BREAKS_WITHIN_S = 12, 600.0
_TRIES = 3


class _CutShort(Exception):
    """A probe failed in a way that may have left the output off."""


class Holding:
    def __init__(
        self,
        rig: Acquisition,
        group: ActorGroup,
        writer: Writer,
        record: HoldWriter,
        goal: Goal,
        readings: Readings | None,
    ) -> None:
        assert isinstance(rig.kind, Levitation)
        self.goal, self._kind, run = goal, rig.kind, writer.run
        self._rig, self._group, self._writer, self._record = rig, group, writer, record
        self._readings, settings = readings, self._kind.settings
        self._settings = settings.model_dump(mode="json")
        simulated = run.simulation is not None
        self._step_s = _HURRIED_STEP_S if simulated and not run.real_time else _STEP_S
        self._max_vpp = settings.generator_in_use(simulated).max_amplitude_vpp
        self.output = Output(group, record, simulated, rig.elapsed_s, settings.hold.record_s)
        self.warnings = Warnings(writer, settings.search.band_hz, self._max_vpp)
        self.in_force: Goal | None = None
        """The goal that the generator was last set for."""
        self._state: Arrays = {}
        self._recent: deque[Observation] = deque(maxlen=POOLED_PROBES - 1)
        self._saved_s, self._driven_vpp = -math.inf, 0.0

    @property
    def left_s(self) -> float:
        field, totals = self.output.field, self._record.totals
        held_s = (totals.then(field) if field else totals).held_s
        return (self.goal.duration_s or math.inf) - held_s

    async def run(self, state: Arrays) -> None:
        """Returns with the output on, once the duration is over."""
        self._state, breaks = state, deque[float](maxlen=_MOST_BREAKS)
        self.output.lost_track()
        while self.left_s > 1e-3:
            if not self._rig.unpaused.is_set():
                await self._group.make_safe()
                self.output.went_off("paused")
                self._rig.stage("paused")
                await self._rig.unpaused.wait()
            await self._group.ready()
            try:
                await self._group.undisturbed(self._drive())
            except (Interrupted, _CutShort) as error:
                self.output.lost_track()
                await self._group.make_safe(hardware_only=True)
                self.output.went_off()
                await self._group.make_safe()
                breaks.append(time.monotonic())
                if len(breaks) == _MOST_BREAKS and breaks[-1] - breaks[0] < _BREAKS_WITHIN_S:
                    raise RunError(
                        f"the hold broke off {_MOST_BREAKS} times in ten minutes, "
                        f"last because {error}"
                    ) from None

    def save(self) -> None:
        self._saved_s = self.output.now_s
        if self._state:
            self._record.state(self._state)

    async def ask(self, request: Request[Reply]) -> Reply:
        """The follower's work depends on the request alone, so lost work is simply done again."""
        for _ in range(_TRIES):
            try:
                return await self.output.meanwhile(self._follow(request))
            except _CutShort as error:
                reason = str(error)
        raise RunError(f"the same step was lost {_TRIES} times, last because {reason}")

    async def _follow(self, request: Request[Reply]) -> Reply:
        try:
            return await self._group.call(follow.FOLLOWER, request)
        except Interrupted as error:
            raise _CutShort(str(error)) from None

    async def _drive(self) -> None:
        """From switching on until a pause or the end."""
        self._driven_vpp = 0.0
        step = self._show if self.goal.frequency_hz else self._steer
        while self.left_s > 1e-3 and self._rig.unpaused.is_set():
            await step(self.goal)

    async def _show(self, goal: Goal) -> None:
        frequency_hz, amplitude_vpp = goal.frequency_hz, goal.target.amplitude_vpp
        assert frequency_hz and amplitude_vpp
        await self._set(goal, "fixed", frequency_hz, amplitude_vpp)
        slowest_hz, fastest_hz = self._kind.settings.search.frame_rate_hz
        look = Look(
            path=str(self._writer.path.absolute() / layout.VIEW),
            frame_rate_hz=min(max(_VIDEO_RATE_HZ, slowest_hz), fastest_hz),
        )
        await self.output.meanwhile(self._group.call("camera", look))
        await self.output.keep((frequency_hz,), amplitude_vpp, min(_VIDEO_STEP_S, self.left_s))

    async def _steer(self, goal: Goal) -> None:
        output = self.output
        if self._readings:
            output.temperature = await self._readings.latest()
            self.warnings.of_thermometer(output.temperature, self._readings.fault)
        moment = Moment(
            time_s=output.now_s,
            target=goal.target,
            max_amplitude_vpp=self._max_vpp,
            driven_vpp=self._driven_vpp,
            may_probe=output.now_s >= goal.no_probes_until_s,
            temperature_k=output.temperature,
        )
        steered = await self.ask(
            follow.Steer(settings=self._settings, state=self._state, moment=moment)
        )
        self._state, steering = steered.state, steered.steering
        drive = steering.frequency_hz, steering.amplitude_vpp
        if steering.needed_vpp > self._max_vpp and not self._record.totals.has_begun:
            raise InputError(self.warnings.refusal(moment.target, steering, self._writer.run))
        self.warnings.of_steering(steering)
        was_on = bool(self._driven_vpp)
        await self._set(goal, steering.sight, *drive, steering.expected)
        if output.now_s >= self._saved_s + _SAVE_EVERY_S:
            self.save()
        if steering.probe and was_on and goal is self.goal:
            await self._probe(steered)
        elif was_on:
            await output.keep(drive[:1], drive[1], min(self._step_s, max(self.left_s, 0.0)))

    async def _set(
        self,
        goal: Goal,
        state: FieldState,
        frequency_hz: float,
        amplitude_vpp: float,
        expected: Expected | None = None,
    ) -> None:
        """The row that announces a drive is on disk before the drive is."""
        self._rig.stage(state)
        if self.output.note(state, frequency_hz, amplitude_vpp, expected):
            await self.output.meanwhile(self._writer.flush())
        if not self._driven_vpp:
            await self.output.switch_on(
                frequency_hz, amplitude_vpp, self._rig.completed, self.left_s
            )
        elif goal is not self.in_force:
            await self.output.keep((frequency_hz,), amplitude_vpp, 0.0)
        self._driven_vpp, self.in_force = amplitude_vpp, goal

    async def _probe(self, steered: follow.Steered) -> None:
        output, steering, setting = self.output, steered.steering, steered.steering.probe
        assert setting is not None
        await output.keep(hold_frequencies_hz(setting), steering.amplitude_vpp, setting["hold_s"])
        probe = Probe(self._rig, self._group, output, self._record)
        filming_s = setting["release_s"] + setting["frames"] / setting["frame_rate_hz"]
        await output.meanwhile(probe.make(setting, steering, steered.at_probe), 2 * filming_s)
        if not probe.whole:
            await self._group.make_safe()
            output.went_off()
        learned = await self.ask(
            follow.Learn(
                settings=self._settings,
                state=self._state,
                time_s=probe.onset_s,
                spent_s=probe.end_s - probe.off_s,
                recent=[*self._recent, probe.observation] if probe.observation else [],
            )
        )
        self._state = learned.state
        self.save()
        self._record.probe(
            ProbeRow(
                probe=probe.attempt,
                time_s=round(probe.onset_s, 4),
                frequency_hz=setting["frequency_hz"],
                amplitude_vpp=steering.amplitude_vpp,
                release_s=round(probe.onset_s - probe.off_s, 4),
                duration_s=round(probe.end_s - probe.off_s, 4),
                **dict(learned.measured or {}),
            )
        )
        if probe.observation and learned.measured:
            self._recent.append(probe.observation)
        else:
            text = f"probe {probe.attempt} does not count: {probe.fault or learned.fault}"
            self._writer.add(events.Noted(text=text))
        if not probe.whole:
            raise _CutShort(probe.fault)
        await output.meanwhile(self._saving(probe))

    async def _saving(self, probe: Probe) -> None:
        """No result depends on a probe's files, so a failure to keep them does not end the hold."""
        try:
            await probe.save(self._kind)
        except Interrupted:
            raise
        except (RunError, OSError) as error:
            self.warnings.of_saving(str(error))
        else:
            self.warnings.of_saving("")
