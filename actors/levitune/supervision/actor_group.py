"""The actors' processes: started together, watched, restarted within a budget, and dismissed."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

import structlog

from levitune.experiments.kind import ActorSpec
from levitune.experiments.settings import Supervision
from levitune.protocol.keys import KeyPair
from levitune.protocol.messages import Output, Ping, Reply, Request, State
from levitune.records.events import Event, Noted
from levitune.runtime.failures import Interrupted
from levitune.runtime.hub import Hub
from levitune.runtime.logs import logging_to
from levitune.runtime.tasks import Tasks
from levitune.supervision.actor_handle import ActorHandle
from levitune.supervision.group_context import GroupContext

T = TypeVar("T")

STILL_ON = "THE OUTPUT MAY STILL BE ON"
_CHECK_S = 0.1
_SAFE_WITHIN_S = 60.0
_WORST_FIRST: tuple[Output, ...] = ("on", "unconfirmed", "off")

log = structlog.get_logger()


class ActorGroup:
    """`rig` are the actors that acquire: the loss of one makes them all safe. `others` compute."""

    def __init__(
        self,
        rig: Sequence[ActorSpec],
        log_folder: Path,
        *,
        others: Sequence[ActorSpec] = (),
        rules: Supervision | None = None,
        key: KeyPair | None = None,
        record: Callable[[Event], None] = lambda event: None,
        left_on: bool = False,
    ) -> None:
        """`left_on` says that an earlier run may have left the output on."""
        self._left_on = left_on
        self._specs, self._rig_roles = [*rig, *others], {spec.role for spec in rig}
        self._log_folder, self._rules = log_folder, rules or Supervision()
        self._key, self._record = key or KeyPair.generate(), record
        self._tasks, self._stack = Tasks(), ExitStack()
        self._guarded: dict[asyncio.Task[Any], str | None] = {}
        self._unsafe = False
        self.handles: dict[str, ActorHandle] = {}

    async def __aenter__(self) -> Self:
        self._stack.enter_context(logging_to(self._log_folder / "supervisor.log"))
        self.hub = Hub(self._key)
        self._stack.callback(self.hub.close)
        self.context = GroupContext(
            self.hub, self._rules, self._log_folder, self._record, self._lost, self._may_restart
        )
        self.handles.update(
            {s.role: ActorHandle(s, self.handles, self.context) for s in self._specs}
        )
        try:
            for handle in self.handles.values():
                handle.launch()
        except BaseException:
            await self._dismiss()
            raise
        self._tasks.spawn(self._watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.begin_stopping()
        try:
            await self.make_safe(hardware_only=True)
        finally:
            await self._dismiss()

    @property
    def rig(self) -> list[ActorHandle]:
        return [handle for role, handle in self.handles.items() if role in self._rig_roles]

    @property
    def output(self) -> Output | None:
        outputs = {handle.state.get("output") for handle in self.rig}
        return next((output for output in _WORST_FIRST if output in outputs), None)

    def state(self, role: str) -> State:
        return self.handles[role].state

    async def ready(self) -> None:
        """Wait for every actor of the rig. If any cannot start, one error names them all."""
        await self.context.until(
            lambda: all(handle.available or handle.error for handle in self.rig)
        )
        if errors := [handle.error for handle in self.rig if handle.error]:
            raise type(errors[0])("; ".join(dict.fromkeys(map(str, errors))))

    async def call(
        self, role: str, request: Request[Reply], timeout_s: float | None = None
    ) -> Reply:
        """Waits for an actor that is starting. Raises `Interrupted` if it is lost meanwhile."""
        return await self.handles[role].call(request, timeout_s)

    async def undisturbed(self, work: Coroutine[Any, Any, T]) -> T:
        """Do `work`, but cancel it and raise `Interrupted` as soon as the rig loses an actor."""
        task = asyncio.create_task(work)
        self._guarded[task] = None
        try:
            return await task
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if (reason := self._guarded[task]) is None or (caller and caller.cancelling()):
                raise
            raise Interrupted(reason) from None
        finally:
            del self._guarded[task]

    async def confirm_sessions(self) -> None:
        """Hardware may have made itself safe a moment ago, and the news may not have come yet."""
        for handle in self.rig:
            if handle.hardware:
                await handle.call(Ping())

    async def make_safe(self, *, hardware_only: bool = False) -> None:
        """Never raises: `output` tells how it went."""
        if self.rig:
            asked = [self._tasks.spawn(handle.make_safe(hardware_only)) for handle in self.rig]
            await asyncio.wait(asked, timeout=_SAFE_WITHIN_S)
        warned, self._unsafe = self._unsafe, self.output not in (None, "off")
        if self._unsafe and not warned:
            self._record(Noted(text=f"{STILL_ON}: it could not be confirmed off"))

    def begin_stopping(self) -> None:
        """From now on an actor is restarted only if the output cannot be switched off without."""
        self.context.stopping = True
        self.context.changed()

    def _may_restart(self, role: str) -> bool:
        def needs_it(handle: ActorHandle) -> bool:
            if role == handle.spec.role:
                return self._may_be_on(handle)
            will_switch_off = handle.hardware and (handle.alive or self._may_be_on(handle))
            return bool(will_switch_off) and role in handle.spec.calls

        return not self.context.stopping or any(map(needs_it, self.rig))

    def _may_be_on(self, handle: ActorHandle) -> bool:
        drives = self._left_on if handle.hardware is None else handle.hardware
        return drives and handle.state.get("output") != "off"

    def _lost(self, role: str, reason: str) -> None:
        log.warning("actor lost", role=role, reason=reason)
        if role in self._rig_roles:
            for task in self._guarded:
                self._guarded[task] = self._guarded[task] or reason
                task.cancel()
            # The lost actor makes itself safe as it starts again.
            for handle in self.rig:
                if handle.ready and handle.hardware:
                    self._tasks.spawn(handle.make_safe(hardware_only=True))

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_S)
            for handle in self.handles.values():
                handle.check(_CHECK_S)

    async def _dismiss(self) -> None:
        with self._stack:
            await self._tasks.close()
            await self.context.tasks.close()
            # Callers leave first, since their last act may be a call.
            left = list(self.handles.values())
            while left:
                called = {role for handle in left for role in handle.spec.calls}
                wave = [handle for handle in left if handle.spec.role not in called] or left
                await asyncio.gather(*(handle.dismiss() for handle in wave))
                left = [handle for handle in left if handle not in wave]
