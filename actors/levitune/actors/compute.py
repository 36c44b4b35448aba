"""Inference and design: on a worker while there is one, and otherwise on this machine."""

import asyncio
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

from levitune.actors.crew import Crew
from levitune.actors.designer import Design
from levitune.actors.failures import Crashed, Interrupted, as_error
from levitune.actors.hub import Grant, Member
from levitune.actors.inferrer import Infer, Summarise
from levitune.actors.tasks import Tasks
from levitune.actors.thinker import Adopt, Adopted
from levitune.base.errors import InputError, RunError
from levitune.bayes.contract import Posterior, Proposal
from levitune.experiments.kind import ActorSpec
from levitune.experiments.settings import Supervision
from levitune.protocol.calls import Failed, Unanswered
from levitune.protocol.codec import ProtocolError
from levitune.protocol.messages import Reply, Request, Start
from levitune.protocol.sockets import BEAT_S
from levitune.records.events import Noted
from levitune.records.writer import Writer

INFERRER, DESIGNER, REMOTE = "inferrer", "designer", "remote-"
THINKERS = (
    ActorSpec(INFERRER, "levitune.actors.inferrer:Inferrer"),
    ActorSpec(DESIGNER, "levitune.actors.designer:Designer"),
)

T = TypeVar("T")


@dataclass
class _Desk:
    """What one session of a thinker has been told."""

    member: Member
    ask: Callable[[Request[Any]], Awaitable[Any]]
    settings: dict[str, Any] | None = None
    known: int = 0
    """How many experiments it has summarised."""


class Compute:
    def __init__(self, crew: Crew, writer: Writer, rules: Supervision) -> None:
        self._crew, self._writer, self._rules = crew, writer, rules
        self._settings: dict[str, Any] = {}
        self._local: dict[str, _Desk] = {}
        self._remote: dict[str, _Desk] = {}
        self._adopted: Adopted | None = None
        self._refused = ""
        self._tasks = Tasks()

    @property
    def where(self) -> Literal["local", "remote"]:
        return "remote" if INFERRER in self._remote else "local"

    async def adopt(self, settings: dict[str, Any]) -> None:
        self._settings = settings

        async def nothing(desk: _Desk) -> None:
            pass

        both = [asyncio.create_task(self._do(role, nothing)) for role in (INFERRER, DESIGNER)]
        try:
            await asyncio.gather(*both)
        finally:
            for task in both:
                task.cancel()

    async def summarise(self, request: Summarise) -> None:
        async def work(desk: _Desk) -> None:
            await self._catch_up(desk, request.experiment - 1)
            await desk.ask(request)
            desk.known = request.experiment

        await self._do(INFERRER, work)

    async def infer(self, seed: int, completed: int) -> Posterior:
        async def work(desk: _Desk) -> Posterior:
            await self._catch_up(desk, completed)
            posterior: Posterior = (await desk.ask(Infer(seed=seed, completed=completed))).posterior
            return posterior

        return await self._do(INFERRER, work)

    async def design(self, seed: int, completed: int, posterior: Posterior) -> Proposal:
        request = Design(seed=seed, completed=completed, posterior=posterior)
        proposal: Proposal = (await self._do(DESIGNER, lambda desk: desk.ask(request))).proposal
        return proposal

    def admit_workers(self, enrolled: Container[str]) -> None:
        roles = [REMOTE + INFERRER, REMOTE + DESIGNER]

        def join(member: Member) -> None:
            self._tasks.spawn(self._employ(member))

        self._crew.hub.grants.append(
            Grant(lambda key: roles if key in enrolled else [], join, self._note_refusal)
        )

    async def close(self) -> None:
        await self._tasks.close()

    async def _do(self, role: str, work: Callable[[_Desk], Awaitable[T]]) -> T:
        """Work is a pure function of its request, so it is simply done again if it is lost."""
        crashed = False
        while True:
            try:
                desk = self._remote.get(role) or await self._local_desk(role)
                return await work(desk)
            except Crashed as error:
                if crashed:
                    log_path = self._crew.watch.log_folder / f"{role}.log"
                    raise RunError(f"{error}, twice. See {log_path}.") from None
                crashed = True
            except Interrupted:
                continue

    async def _local_desk(self, role: str) -> _Desk:
        post = self._crew.posts[role]
        member = await post.session()
        if role not in self._local or self._local[role].member is not member:
            ask = partial(post.ask, member, timeout_s=self._rules.max_compute_s)
            self._local[role] = _Desk(member, ask)
        desk = self._local[role]
        if desk.settings != self._settings:
            adopted = await desk.ask(Adopt(settings=self._settings))
            desk.settings, desk.known, self._adopted = self._settings, 0, self._adopted or adopted
        return desk

    async def _catch_up(self, desk: _Desk, count: int) -> None:
        if desk.known < count:
            await self._writer.flush()
        while desk.known < count:
            observation = await asyncio.to_thread(self._writer.run.observation, desk.known + 1)
            await desk.ask(Summarise(experiment=desk.known + 1, observation=observation))
            desk.known += 1

    async def _employ(self, member: Member) -> None:
        """Bring a worker up to date while the run goes on without it, then watch it."""
        role = member.hello.role.removeprefix(REMOTE)
        desk = _Desk(member, partial(self._ask_worker, member))
        watching = self._tasks.spawn(self._watch_worker(member))
        try:
            await desk.ask(Start(config={}))
            self._require_same(await desk.ask(Adopt(settings=self._settings)))
            if role == INFERRER:
                await self._catch_up(desk, self._writer.run.completed)
        except Interrupted:
            return
        except (InputError, RunError) as error:
            self._reject(member, str(error))
            return
        self._remote[role] = desk
        if role == INFERRER:
            self._writer.add(Noted(text="a worker has joined, and computes from here on"))
        await watching

    async def _watch_worker(self, member: Member) -> None:
        while not member.calls.ended and member.silent_s < self._rules.hang_s:  # noqa: ASYNC110
            await asyncio.sleep(BEAT_S)
        self._drop(member)

    async def _ask_worker(self, member: Member, request: Request[Reply]) -> Reply:
        try:
            return await member.calls.call(request, self._rules.max_compute_s)
        except Failed as failed:
            error = as_error("worker", failed)
            if failed.cause not in ("crash", "refused", "interrupted"):
                raise error from None
            if failed.cause != "interrupted":
                self._reject(member, str(error))
        except ProtocolError as error:
            self._reject(member, f"its answer was not valid: {error}")
        except Unanswered:
            pass
        self._drop(member)
        raise Interrupted("the worker has gone")

    def _require_same(self, theirs: Adopted) -> None:
        assert self._adopted
        if theirs.model != self._adopted.model:
            raise InputError("its copy of the model differs from the run's")
        if theirs.code != self._adopted.code:
            raise InputError("its levitune has the run's version number but different code")

    def _reject(self, member: Member, reason: str) -> None:
        self._note_refusal(reason)
        self._crew.hub.forget(member, reason, for_good=True)

    def _note_refusal(self, reason: str) -> None:
        if reason != self._refused:
            self._refused = reason
            self._writer.add(Noted(text=f"a worker was refused: {reason}"))

    def _drop(self, member: Member) -> None:
        self._crew.hub.forget(member, "has gone")
        role = member.hello.role.removeprefix(REMOTE)
        if role in self._remote and self._remote[role].member is member:
            del self._remote[role]
            if role == INFERRER:
                self._writer.add(Noted(text="the worker has gone, so this machine computes again"))
