"""What one session of an inferrer or a designer has been told so far."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from levitune.protocol.compute import Adopt, Adopted, Summarise
from levitune.protocol.messages import Request
from levitune.records.writer import Writer
from levitune.runtime.hub import Member


@dataclass
class ComputeSession:
    member: Member
    ask: Callable[[Request[Any]], Awaitable[Any]]
    writer: Writer
    _settings: dict[str, Any] | None = None
    _adopted: Adopted | None = None
    _summarised: int = 0

    async def adopt(self, settings: dict[str, Any]) -> Adopted:
        if self._adopted is None or settings != self._settings:
            adopted: Adopted = await self.ask(Adopt(settings=settings))
            self._settings, self._adopted, self._summarised = settings, adopted, 0
        return self._adopted

    async def summarise(self, request: Summarise) -> None:
        await self.catch_up(request.experiment - 1)
        await self.ask(request)
        self._summarised = request.experiment

    def retract(self, experiment: int) -> None:
        self._summarised = min(self._summarised, experiment - 1)

    async def catch_up(self, count: int) -> None:
        """Send again, from the run directory, the experiments that this session has missed."""
        if self._summarised < count:
            await self.writer.flush()
        run = self.writer.run
        while (number := self._summarised + 1) <= count:
            # The latest attempt is inferred from while its raw data are saved, before it counts.
            attempt = run.accepted[number - 1] if number <= run.completed else run.attempts
            observation = await asyncio.to_thread(run.attempted, attempt)
            await self.summarise(Summarise(experiment=number, observation=observation))
