"""The supervisor: the loop's stages for any kind of experiment, each entered in the journal."""

import asyncio
from contextlib import suppress
from typing import Literal, Protocol

from levitune.base.errors import RunError
from levitune.bayes.contract import Observation, Posterior, Proposal, Setting, Unusable
from levitune.bayes.loop import run_cycles
from levitune.bayes.progress import Progress, Result
from levitune.records import events
from levitune.records.writer import Writer


class Rig(Protocol):
    """The actors that acquire."""

    attempt: int
    timings: dict[str, float]

    async def acquire(self, setting: Setting) -> Observation:
        """One attempt, with its table on the way to the disk. Raises `Unusable` if it fails."""
        ...

    def recover(self) -> Observation | None:
        """What an attempt had observed when a crash left it open, if all of it is on disk."""
        ...

    def accepted(self, observation: Observation) -> None: ...

    async def saved(self) -> None:
        """Wait until the last attempt's raw data are on disk, or raise `Unusable`."""
        ...

    def stage(self, name: str) -> None: ...

    def mark(self, name: str) -> None: ...


class Compute(Protocol):
    """The inferrer and the designer, wherever they are."""

    @property
    def where(self) -> Literal["local", "remote"]: ...

    async def summarise(self, experiment: int, observation: Observation) -> None: ...

    def retract(self, experiment: int) -> None:
        """That summary does not count after all."""
        ...

    async def infer(self, seed: int, completed: int) -> Posterior: ...

    async def design(self, seed: int, completed: int, posterior: Posterior) -> Proposal: ...


class Supervisor:
    def __init__(self, rig: Rig, compute: Compute, writer: Writer, progress: Progress) -> None:
        self._rig, self._compute, self._writer, self._progress = rig, compute, writer, progress
        self._inferring: asyncio.Task[Posterior] | None = None

    async def run(self, max_failures: int) -> Result:
        """A new run and a resumed one differ only in what the journal holds."""
        try:
            if (observation := self._rig.recover()) is not None:
                with suppress(Unusable):
                    await self.reduce(observation)
            return await run_cycles(self, self._progress, max_failures)
        except Unusable as error:
            raise RunError(str(error)) from None
        finally:
            await self._abandon_inference()

    async def observe(self, setting: Setting) -> Observation:
        return await self._rig.acquire(setting)

    async def reduce(self, observation: Observation) -> None:
        """An attempt counts only once its raw data are on disk. Inference begins meanwhile."""
        self._rig.stage("reducing")
        experiment = self._progress.completed + 1
        try:
            await self._compute.summarise(experiment, observation)
            self._rig.mark("summarised")
            self._inferring = asyncio.create_task(self._infer(experiment))
            await self._rig.saved()
        except Unusable as error:
            self._writer.add(events.Failed(attempt=self._rig.attempt, reason=str(error)))
            await self._abandon_inference()
            self._compute.retract(experiment)
            raise
        self._writer.add(events.Accepted(attempt=self._rig.attempt))
        self._progress.observed(observation)
        self._rig.accepted(observation)

    async def infer(self) -> Posterior:
        begun, self._inferring = self._inferring, None
        return await (begun or self._infer(self._progress.completed))

    async def design(self, posterior: Posterior) -> Proposal:
        self._rig.stage("designing")
        seed, completed = self._progress.seed, self._progress.completed
        proposal = await self._compute.design(seed, completed, posterior)
        self._rig.mark("designed")
        return proposal

    async def conclude(self, posterior: Posterior, proposal: Proposal) -> None:
        self._progress.concluded(posterior.findings, proposal)
        event = events.Concluded(
            cycle=self._progress.completed,
            findings=posterior.findings.model_copy(update={"experiments": []}),
            setting=proposal.setting,
            expected_bits=proposal.expected_bits,
            computing=self._compute.where,
            timings=self._rig.timings,
        )
        self._writer.concluded(event, posterior, proposal, self._progress.result())

    async def _infer(self, completed: int) -> Posterior:
        self._rig.stage("inferring")
        posterior = await self._compute.infer(self._progress.seed, completed)
        self._rig.mark("inferred")
        return posterior

    async def _abandon_inference(self) -> None:
        begun, self._inferring = self._inferring, None
        if begun:
            begun.cancel()
            await asyncio.gather(begun, return_exceptions=True)
