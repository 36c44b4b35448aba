"""One role in the group, and the succession of processes that fill it."""

import time
from collections.abc import Mapping
from contextlib import suppress

import psutil
from pydantic_core import to_jsonable_python

from levitune.base.errors import InputError, RunError
from levitune.experiments.kind import ActorSpec
from levitune.protocol.calls import Disconnected, Failed, Unanswered
from levitune.protocol.codec import ProtocolError
from levitune.protocol.control import Condition, Health
from levitune.protocol.keys import KeyPair
from levitune.protocol.messages import MakeSafe, Peer, Reply, Request, Start, State
from levitune.records.events import Noted
from levitune.runtime.failures import Crashed, Interrupted, SeeLog, as_error
from levitune.runtime.hub import Grant, Member
from levitune.runtime.launch import Ticket
from levitune.runtime.process import Process
from levitune.supervision.group_context import GroupContext
from levitune.supervision.liveness import SILENT_S, Liveness

MAX_RECONNECTIONS = 10
"""Of one actor within ten minutes."""
_BUDGET_S = 600.0
_STOP_MAY_FOLLOW_S = 1.0
"""A signal that ends one actor may be on its way to the supervisor too, so a restart waits."""
_FINISH_WORK_S = 30.0
_TERMINATED = "was asked to terminate"
_LOST_TOUCH = "lost touch with the supervisor and made itself safe"


class ActorHandle:
    def __init__(
        self, spec: ActorSpec, handles: Mapping[str, "ActorHandle"], context: GroupContext
    ) -> None:
        self.spec, self.key = spec, KeyPair.generate()
        self.member: Member | None = None
        self.ready = False
        self.hardware: bool | None = None
        """None until it has said hello."""
        self.error: Exception | None = None
        """Why the handle cannot be relied on any more."""
        self._handles, self._context = handles, context
        self._process: Process | None = None
        self._restarts: list[float] = []
        self._reconnections: list[float] = []
        self._has_signed_in = False
        self._unsent: str | None = None
        """The request that ended its last session, if one did."""
        self._restart_at: float | None = None
        self._leaving_since: float | None = None
        self._has_started = False
        self._last_state: State = {}
        context.hub.grants.append(Grant(self._roles_of, self._joined))

    @property
    def state(self) -> State:
        if self.member and self.member.state and self.member.silent_s <= SILENT_S:
            return self.member.state
        return _doubted(self.member.state or self._last_state) if self.member else self._last_state

    @property
    def alive(self) -> bool:
        return self._process is not None

    @property
    def available(self) -> bool:
        """Ready for a new piece of work."""
        return self.ready and self._leaving_since is None

    @property
    def _gone(self) -> bool:
        return not (self.alive or (self._restart_at and self._context.may_restart(self.spec.role)))

    def health(self) -> Health:
        condition: Condition = "restarting" if self._restarts else "starting"
        if self._process is None:
            condition = "stopped" if self._gone else "restarting"
        elif self.member and self.member.silent_s > SILENT_S:
            condition = "silent"
        elif self.member and self.ready:
            condition = "busy" if self.member.calls.busy else "ready"
        pid = self._process.pid if self._process else None
        role, restarts = self.spec.role, len(self._restarts)
        return Health(role=role, condition=condition, restarts=restarts, pid=pid, state=self.state)

    def launch(self) -> None:
        role, context = self.spec.role, self._context
        callers = [
            handle.key.public for handle in self._handles.values() if role in handle.spec.calls
        ]
        ticket = Ticket(
            role=role,
            actor=self.spec.actor,
            supervisor=context.hub.address,
            key=self.key,
            callers=callers,
        )
        self._process = Process(ticket, context.log_folder / f"{role}.log")
        self._liveness, self._has_signed_in = Liveness(self._process, context.rules), False
        context.record(self._process.launched)

    async def dismiss(self) -> None:
        self._last_state, self._restart_at = self.state, None
        if self._process:
            await self._process.dismiss(10.0 if self.hardware else 2.0 * self.ready)
        self._process, self.member, self.ready = None, None, False

    async def session(self) -> Member:
        await self._context.until(lambda: self.ready or self.error or self._gone)
        if self.error or self.member is None:
            raise self.error or RunError(f"the {self.spec.role} has stopped")
        return self.member

    async def call(self, request: Request[Reply], timeout_s: float | None = None) -> Reply:
        return await self.ask(await self.session(), request, timeout_s)

    async def ask(
        self, member: Member, request: Request[Reply], timeout_s: float | None = None
    ) -> Reply:
        role = self.spec.role
        try:
            return await member.calls.call(request, timeout_s)
        except Failed as failed:
            if isinstance(error := as_error(role, failed), Crashed):
                self._replace(member, f"failed with {failed}")
            raise error from None
        except Disconnected as reason:
            self._await_new_session(member, type(request).__name__)
            raise Interrupted(f"the {role} {reason}") from None
        except Unanswered as reason:
            self._replace(member, str(reason))
            raise Interrupted(f"the {role} {reason}") from None
        except ProtocolError as error:
            raise RunError(f"{type(request).__name__} to the {role}: {error}") from None

    async def make_safe(self, hardware_only: bool) -> None:
        """Hardware is followed through restarts until it answers or cannot be started."""
        while True:
            await self._context.until(lambda: self.ready or self.hardware is False or self._gone)
            if not (self.member and self.ready) or (hardware_only and not self.hardware):
                return
            member = self.member
            with suppress(RunError, InputError):
                member.state = (await self.ask(member, MakeSafe())).state
            if self.member is member:
                return

    def check(self, since_s: float) -> None:
        if self._process is None:
            self._restart_if_due()
        elif trouble := self._liveness.trouble(self.member, since_s):
            self._replace(self.member, trouble)
        elif self._leaving_since is not None and not self._context.stopping:
            busy = self.member is not None and self.member.calls.busy
            patience_s = _FINISH_WORK_S if busy else _STOP_MAY_FOLLOW_S
            if time.monotonic() > self._leaving_since + patience_s:
                self._process.ask_to_leave()

    def _roles_of(self, public_key: str) -> list[str]:
        return [self.spec.role] if public_key == self.key.public else []

    def _joined(self, member: Member) -> None:
        if not psutil.pid_exists(member.hello.pid):
            self._context.hub.forget(member, "has gone")  # the last words of one that was replaced
            return
        if self.ready:
            self._lose(_LOST_TOUCH)
        self.member, self.hardware = member, member.hello.drives_hardware
        if self._reconnects_too_often():
            return
        member.peers, member.on_leaving = self._peers, self._leaving
        self._context.tasks.spawn(self._start(member))
        self._context.changed()

    def _reconnects_too_often(self) -> bool:
        """If so it is given up: signing in again has not mended whatever breaks its link."""
        again, self._has_signed_in = self._has_signed_in, True
        unsent, self._unsent = self._unsent, None
        if not again:
            return False
        self._reconnections.append(time.monotonic())
        if (count := _recent(self._reconnections)) <= MAX_RECONNECTIONS:
            return False
        cause = f"{unsent} could not be sent to it" if unsent else "it heard nothing for too long"
        reason = (
            f"lost its link to the supervisor {count} times in ten minutes, last because {cause}"
        )
        advice = "The computer may be overloaded, or a firewall may be cutting local connections"
        self._replace(self.member, reason, for_good=advice)
        return True

    def _peers(self) -> dict[str, Peer]:
        return {
            role: Peer(endpoint=handle.member.hello.endpoint, public_key=handle.key.public)
            for role in self.spec.calls
            if (handle := self._handles[role]).member and handle.member.hello.endpoint
        }

    async def _start(self, member: Member) -> None:
        losses = self._context.losses
        try:
            report = await self.ask(member, Start(config=to_jsonable_python(self.spec.config)))
        except Exception as error:
            if self.member is not member:
                return
            # It is worth trying again if it has worked before, or if another actor was lost.
            if isinstance(error, RunError) and (self._has_started or self._context.losses > losses):
                self._replace(member, f"could not start: {error}")
            else:
                self.error = error
                self._end_process("could not start")
        else:
            if self.member is member:
                member.state, self.ready, self._has_started = report.state, True, True
                self._liveness.started = True
        self._context.changed()

    def _end_process(self, reason: str) -> None:
        self._last_state = self.state
        if self._process:
            self._process.kill()
        if self.member:
            self._context.hub.forget(self.member, reason)
        self._process, self.member, self.ready = None, None, False
        self._context.hub.pulse()

    def _leaving(self) -> None:
        if self._leaving_since is None:
            self._leaving_since = time.monotonic()
            self._context.on_loss(self.spec.role, f"the {self.spec.role} {_TERMINATED}")

    def _await_new_session(self, member: Member, unsent: str) -> None:
        """An actor that hangs up is switching off, which killing it now would prevent."""
        if member is not self.member:
            return
        if self._process and (death := self._process.death()):
            self._replace(member, death)
            return
        self._context.hub.forget(member, _LOST_TOUCH)
        self._unsent = unsent
        if self.available:
            self._lose(_LOST_TOUCH)
        self._last_state, self.member, self.ready = _doubted(self.state), None, False
        self._context.changed()

    def _lose(self, reason: str) -> None:
        self._last_state, self.ready = self.state, False
        self._context.losses += 1
        self._context.record(Noted(text=(text := f"the {self.spec.role} {reason}")))
        self._context.on_loss(self.spec.role, text)

    def _replace(self, member: Member | None, reason: str, *, for_good: str = "") -> None:
        """`for_good` is the advice to give, if a restart is not to be tried."""
        if member is not self.member or self._process is None:
            return  # that session's loss has been dealt with
        state = _doubted(self.state)
        wait = self._process.was_terminated and "output" not in state
        reason = reason if self._leaving_since is None else _TERMINATED
        self._end_process(reason)
        self._last_state, self._leaving_since = state, None
        budget = self._context.rules.max_restarts
        spent = bool(for_good) or _recent(self._restarts) >= budget
        # Hardware gets one start beyond its budget, for no purpose but to switch off.
        if not spent or (self.hardware and not self.error):
            self._restart_at = time.monotonic() + _STOP_MAY_FOLLOW_S * wait
        if spent and not self.error:
            ending = f". {for_good}" if for_good else f", and has used up its {budget} restarts"
            log_path = self._context.log_folder / f"{self.spec.role}.log"
            self.error = SeeLog(f"the {self.spec.role} {reason}{ending}. See {log_path}.")
        self._lose(reason + ("" if spent or wait or self._gone else ", and is being restarted"))
        self._restart_if_due()
        self._context.changed()

    def _restart_if_due(self) -> None:
        if self._restart_at is None or self._restart_at > time.monotonic() or self._gone:
            return
        self._restart_at = None
        self._restarts.append(time.monotonic())
        try:
            self.launch()
        except OSError as error:
            self.error = RunError(f"the {self.spec.role} cannot be restarted: {error}")
        self._context.changed()


def _recent(moments: list[float]) -> int:
    return sum(time.monotonic() - then < _BUDGET_S for then in moments)


def _doubted(state: State) -> State:
    return {**state, "output": "unconfirmed"} if "output" in state else state
