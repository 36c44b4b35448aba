"""A hold's hand on the generator: the lease, the clock, and a row for every change of the field."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from levitune.base.errors import RunError
from levitune.experiments.levitation.simulated_rig import RIG, BeginExperiment
from levitune.instruments import messages as ask
from levitune.levitation.holding.values import Expected
from levitune.protocol.messages import Reply, Request
from levitune.records.field import BROKEN_OFF, FieldRow, FieldState
from levitune.records.hold_writer import HoldWriter
from levitune.runtime.failures import Interrupted
from levitune.supervision.actor_group import ActorGroup

T = TypeVar("T")

LONGEST_GAP_S = 60.0
"""After so long without a word from the generator, a hold does not go on by itself."""
_RENEW_S, _SILENT_S = 0.5, 3.0
_LONGEST_WORK_S = 150.0
_NEW_ROW_FOR = 0.01  # a change in the amplitude
_LIFT_TIMEOUT_S = 3660.0


class GeneratorFault(RunError):
    """The generator refused, failed or was touched. It is not switched on again."""


class Output:
    def __init__(
        self,
        group: ActorGroup,
        record: HoldWriter,
        simulated: bool,
        calibrated_s: float,
        record_s: float,
    ) -> None:
        self._group, self._record, self._simulated = group, record, simulated
        self._record_s = record_s
        self._read_s = calibrated_s
        if (last := record.totals.field) is not None:
            self._read_s = last.time_s + (not simulated) * max(time.time() - last.unix_time_s, 0.0)
        self._zero_s = 0.0 if simulated else time.perf_counter() - self._read_s
        self._heard: tuple[float, float] | None = None
        """When the generator last answered, in rig time and by the date."""
        self.field = last
        """The present one, which may be newer than the record's last row."""
        self.temperature: float | None = None
        self.amplitude_vpp = 0.0
        """As read back. Zero is off."""

    @property
    def now_s(self) -> float:
        return self._read_s if self._simulated else time.perf_counter() - self._zero_s

    def rig_time_s(self, reading_s: float) -> float:
        """Of a reading of the instruments' clock."""
        self._read_s = max(self._read_s, reading_s - self._zero_s)
        return reading_s - self._zero_s

    async def call(self, request: Request[Reply], timeout_s: float | None = None) -> Reply:
        if self._heard and (gap_s := time.time() - self._heard[1]) > LONGEST_GAP_S:
            raise GeneratorFault(
                f"the hold was held up for {gap_s:.0f} s, so it does not go on by itself. If the "
                "computer slept, turn that off"
            )
        try:
            reply = await self._group.call("generator", request, timeout_s)
        except Interrupted:
            raise
        except RunError as error:
            raise GeneratorFault(str(error)) from None
        if isinstance(reply, ask.Renewed):
            self.rig_time_s(reply.time_s)
        self._heard = round(self.now_s, 4), round(time.time(), 3)
        return reply

    async def switch_on(
        self, frequency_hz: float, amplitude_vpp: float, experiments: int, left_s: float
    ) -> None:
        """The only way on, but for a probe's own. A simulated rig first catches up."""
        if self._simulated:
            begin = BeginExperiment(completed=experiments, elapsed_s=self.now_s)
            await self._group.call(RIG, begin)
        hold = ask.Hold(
            frequencies_hz=(frequency_hz,),
            duration_s=0,
            amplitude_vpp=amplitude_vpp,
            longest_lift_s=min(max(left_s, 0), _LIFT_TIMEOUT_S),
        )
        await self.call(hold, _LIFT_TIMEOUT_S)
        await self.keep((frequency_hz,), amplitude_vpp, 0.0)

    async def keep(
        self, frequencies_hz: tuple[float, ...], amplitude_vpp: float, duration_s: float
    ) -> None:
        end_s = self.now_s + duration_s
        while True:
            wait_s = max(end_s - self.now_s, 0.0)
            renewed = await self.call(
                ask.Renew(frequencies_hz=frequencies_hz, amplitude_vpp=amplitude_vpp, wait_s=wait_s)
            )
            self.amplitude_vpp = renewed.amplitude_vpp
            if self.now_s >= end_s - 1e-3:
                return

    async def meanwhile(self, work: Coroutine[Any, Any, T], patience_s: float = 0.0) -> T:
        """Renew the lease while `work` is done. Work that never ends does not keep it for ever."""
        task, end_s = asyncio.create_task(work), time.monotonic() + _LONGEST_WORK_S + patience_s
        try:
            while not (await asyncio.wait([task], timeout=_RENEW_S))[0]:
                if time.monotonic() > end_s:
                    raise RunError("a step of the hold never ended; the disk may have stalled")
                if self.amplitude_vpp:
                    await self.call(ask.Renew())
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def note(
        self,
        state: FieldState,
        frequency_hz: float | None = None,
        amplitude_vpp: float = 0.0,
        expected: Expected | None = None,
        time_s: float | None = None,
    ) -> bool:
        """The field from now on, or from `time_s`. True if it is worth a row."""
        last = self._record.totals.field
        time_s = max(self.now_s if time_s is None else time_s, last.time_s if last else 0.0)
        self.field = FieldRow(
            time_s=round(time_s, 4),
            unix_time_s=round(time.time() - (not self._simulated) * (self.now_s - time_s), 3),
            state=state,
            frequency_hz=frequency_hz,
            amplitude_vpp=amplitude_vpp,
            energy_j_m3=None if amplitude_vpp else 0.0,
            temperature=self.temperature,
        ).expecting(expected)
        due = (
            last is None
            or state != last.state
            or time_s - last.time_s >= self._record_s - 1e-3
            or abs(amplitude_vpp - (last.amplitude_vpp or 0.0)) > _NEW_ROW_FOR * amplitude_vpp
            or (state == "searching" and frequency_hz != last.frequency_hz)
        )
        if due:
            self._record.row(self.field)
        return due

    def went_off(self, state: FieldState = "off") -> None:
        """Once the rig has been made safe, as far as it could be."""
        silent = self._heard is not None and time.time() - self._heard[1] > _SILENT_S
        if silent or self._group.output != "off":
            self.lost_track()
        self.amplitude_vpp = 0.0
        if state == "paused":
            self._heard = None
        if self._group.output == "off" and self.field is not None:
            self.note(state)

    def lost_track(self) -> None:
        """Since the generator last answered, or else since the last row, the field is not known."""
        last = self._record.totals.field
        if last is not None and last.state not in BROKEN_OFF:
            time_s, unix_time_s = max(self._heard or (0.0, 0.0), (last.time_s, last.unix_time_s))
            self.field = FieldRow(time_s=time_s, unix_time_s=unix_time_s, state="unknown")
            self._record.row(self.field)
