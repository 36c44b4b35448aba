"""Inference and design: on a worker while there is one, and otherwise on this machine."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal, TypeVar

from levitune.bayes.contract import Observation, Posterior, Proposal
from levitune.experiments.kind import ActorSpec
from levitune.experiments.settings import Supervision
from levitune.protocol.compute import DESIGNER, INFERRER, Design, Infer, Summarise
from levitune.records.writer import Writer
from levitune.runtime.failures import Crashed, Interrupted, SeeLog
from levitune.supervision.actor_group import ActorGroup
from levitune.supervision.actor_handle import MAX_RECONNECTIONS
from levitune.supervision.compute_session import ComputeSession
from levitune.supervision.remote_compute import RemoteCompute

COMPUTE_ACTORS = (
    ActorSpec(INFERRER, "levitune.actors.inferrer:Inferrer"),
    ActorSpec(DESIGNER, "levitune.actors.designer:Designer"),
)

T = TypeVar("T")


class Compute:
    def __init__(self, group: ActorGroup, writer: Writer, rules: Supervision) -> None:
        self.remote = RemoteCompute(group.hub, writer, rules)
        self._group, self._writer, self._rules = group, writer, rules
        self._settings: dict[str, Any] = {}
        self._local: dict[str, ComputeSession] = {}

    @property
    def where(self) -> Literal["local", "remote"]:
        return "remote" if INFERRER in self.remote.sessions else "local"

    async def adopt(self, settings: dict[str, Any], *, final: bool = False) -> None:
        self._settings = settings
        if INFERRER not in self._group.handles:  # a hold that has its calibration already
            return
        both = [
            asyncio.create_task(self._do(role, lambda session: session.adopt(settings)))
            for role in (INFERRER, DESIGNER)
        ]
        try:
            adopted, _ = await asyncio.gather(*both)
        finally:
            for task in both:
                task.cancel()
        if final:
            self.remote.offer(settings, adopted)

    async def summarise(self, experiment: int, observation: Observation) -> None:
        request = Summarise(experiment=experiment, observation=observation)
        await self._do(INFERRER, lambda session: session.summarise(request))

    def retract(self, experiment: int) -> None:
        for session in (*self._local.values(), *self.remote.sessions.values()):
            session.retract(experiment)

    async def infer(self, seed: int, completed: int) -> Posterior:
        async def work(session: ComputeSession) -> Posterior:
            await session.catch_up(completed)
            posterior: Posterior = (
                await session.ask(Infer(seed=seed, completed=completed))
            ).posterior
            return posterior

        return await self._do(INFERRER, work)

    async def design(self, seed: int, completed: int, posterior: Posterior) -> Proposal:
        request = Design(seed=seed, completed=completed, posterior=posterior)
        proposal: Proposal = (
            await self._do(DESIGNER, lambda session: session.ask(request))
        ).proposal
        return proposal

    async def _do(self, role: str, work: Callable[[ComputeSession], Awaitable[T]]) -> T:
        """Work is a pure function of its request, so it is simply done again if it is lost."""
        crashed, log_path = False, self._group.context.log_folder / f"{role}.log"
        # The handle's limits are for ten minutes, which work that fails slowly would never reach.
        tries = self._rules.max_restarts + MAX_RECONNECTIONS + 1
        for _ in range(tries):
            try:
                return await work(self.remote.sessions.get(role) or await self._local_session(role))
            except Crashed as error:
                if crashed:
                    raise SeeLog(f"{error}, twice. See {log_path}.") from None
                crashed, reason = True, str(error)
            except Interrupted as error:
                reason = str(error)
        raise SeeLog(
            f"the same work was lost {tries} times, last because {reason}. See {log_path}."
        )

    async def _local_session(self, role: str) -> ComputeSession:
        handle = self._group.handles[role]
        member = await handle.session()
        if role not in self._local or self._local[role].member is not member:
            ask = partial(handle.ask, member, timeout_s=self._rules.max_compute_s)
            self._local[role] = ComputeSession(member, ask, self._writer)
        await self._local[role].adopt(self._settings)
        return self._local[role]
