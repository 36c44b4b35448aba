"""A hold's readings of the temperature. A thermometer that is slow or fails holds nothing up."""

import asyncio
import math
import time

from levitune.base.errors import InputError, RunError
from levitune.experiments.levitation.hold_messages import THERMOMETER, ReadTemperature
from levitune.experiments.levitation.simulated_rig import RIG
from levitune.supervision.actor_group import ActorGroup

_WAIT_S, _STALE_S = 0.1, 30.0


class Readings:
    def __init__(self, group: ActorGroup, simulated: bool) -> None:
        self._group, self._simulated = group, simulated
        self._asking: asyncio.Task[None] | None = None
        self._latest, self._read_at = 0.0, -math.inf
        self.fault = ""

    async def require(self) -> None:
        """Before anything is driven."""
        await self._read()
        if self.fault:
            raise InputError(self.fault)

    async def latest(self) -> float | None:
        if self._asking is None or self._asking.done():
            self._asking = self._group.context.tasks.spawn(self._read())
        await asyncio.wait([self._asking], timeout=None if self._simulated else _WAIT_S)
        return self._latest if time.monotonic() - self._read_at < _STALE_S else None

    async def _read(self) -> None:
        role = RIG if self._simulated else THERMOMETER
        try:
            self._latest = (await self._group.call(role, ReadTemperature())).kelvins
            self._read_at, self.fault = time.monotonic(), ""
        except (InputError, RunError) as error:
            self.fault = str(error)
