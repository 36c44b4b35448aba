"""Start or resume a run, from a command, a script or a notebook.

The supervisor has a thread of its own. The caller's thread only reports, so a blocked terminal or
a slow callback never holds up the heartbeats.
"""

import asyncio
import queue
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from levitune.base.errors import InputError, RunError
from levitune.base.values import Value
from levitune.bayes.progress import Result
from levitune.experiments.kind import Simulated
from levitune.experiments.registry import Plan, amended, exactly, import_from, kind_of
from levitune.protocol.sockets import run_loop
from levitune.records import events, layout
from levitune.records.field import FieldRow
from levitune.records.opening import claimed, create_run, require_space, require_unused, space_for
from levitune.records.reader import Run, read_result
from levitune.records.settings_copy import require_unedited
from levitune.records.versions import levitune_version, versions
from levitune.runtime.failures import SeeLog
from levitune.runtime.process import end_leftovers
from levitune.runtime.signals import termination_requests
from levitune.supervision.actor_group import STILL_ON
from levitune.supervision.lifecycle import Lifecycle, StillOn
from levitune.supervision.repair import keep_unlisted_cycles, repair, require_tables

OnResult = Callable[[Result], None]
OnNote = Callable[[str], None]


def require_possible(plan: Plan, path: Path) -> None:
    """Whatever can be found wrong before anything is made or started."""
    kind, count = plan.kind, plan.kind.settings.stop.count
    kind.actors(plan.seed, plan.simulation)
    require_unused(path)
    needed = space_for(count, kind.bytes_per_experiment(), kind.settings.run.reserve_mb)
    require_space(path, needed, f"the run's {count} experiments")


def start_run(
    plan: Plan, path: Path, on_result: OnResult | None = None, on_note: OnNote | None = None
) -> Result:
    """Run to the end in a new directory. `on_result` hears of each cycle once it is on disk."""
    result = start(plan, path, Caller(on_result, on_note))
    assert result is not None
    return result


def start(
    plan: Plan,
    path: Path,
    caller: "Caller",
    lifecycle: type[Lifecycle] = Lifecycle,
    entries: Sequence[events.Event] = (),
    prepare: Callable[[], object] = lambda: None,
) -> Result | None:
    """The journal begins with `entries`, and `prepare` may add files to the new directory."""
    settings, existed = plan.kind.settings, path.exists()
    require_possible(plan, path)
    created = events.Created(
        seed=plan.seed,
        settings=settings.model_dump(mode="json"),
        simulation=plan.simulation.truth if plan.simulation else None,
        real_time=bool(plan.simulation and plan.simulation.real_time),
        folder=str(plan.folder or Path.cwd()),
        versions=versions(),
    )
    create_run(path, created, *entries)
    with claimed(path):
        try:
            prepare()
            return _supervise(lifecycle, plan, path, caller)
        except (InputError, RunError) as error:
            run = Run(path)
            failed = run.ending is not None and run.ending.outcome == "failed"
            if run.has_data or not failed or isinstance(error, SeeLog):
                raise
            refusal = error
    # Nothing was measured, so the same command should work once the cause is put right.
    shutil.rmtree(path, ignore_errors=True)
    if existed:
        path.mkdir(exist_ok=True)
    raise refusal


def resume_run(
    path: Path,
    on_result: OnResult | None = None,
    on_note: OnNote | None = None,
    *,
    experiments: int | None = None,
    changes: Mapping[str, str] | None = None,
) -> Result:
    """Resume a run. `experiments` replaces its stopping rules; `changes` are by dotted key."""
    if Run(path).goal:
        raise InputError(f"{path} is a hold, whose calibration cannot be extended")
    carry_on(path, Caller(on_result, on_note), Lifecycle, experiments, changes or {})
    return Run(path).final_result()


def carry_on(
    path: Path,
    caller: "Caller",
    lifecycle: type[Lifecycle],
    experiments: int | None,
    changes: Mapping[str, str],
) -> None:
    run, say = Run(path), caller.on_note or (lambda note: None)
    with claimed(path):
        (path / layout.CONTROL).unlink(missing_ok=True)
        run.refresh()
        if experiments is not None and experiments < run.completed:
            raise InputError(f"{path} already has {run.completed} experiments, not {experiments}")
        import_from(run.settings_folder)
        finished = run.ending and run.ending.outcome == "finished" and not run.may_be_on
        if finished and experiments in (None, run.completed):
            amended(run.settings, changes)  # names a key that could not be changed anyway
            require_unedited(run, run.settings)
        else:
            plan = _plan_to_resume(run, experiments, changes)
            if run.versions["levitune"] != levitune_version():
                say(f"the run began with levitune {run.versions['levitune']}; this is another")
            end_leftovers(run.processes)
            if not run.may_be_on:  # nothing more is measured if it cannot be analysed
                require_tables(run, plan.kind, say)
            keep_unlisted_cycles(run)
            _supervise(lifecycle, plan, path, caller)
        # Last, because it may take long, and a crash may have left the output on.
        repair(path, partial(kind_of, run.settings, path), say)


def _plan_to_resume(run: Run, experiments: int | None, changes: Mapping[str, str]) -> Plan:
    stop = {} if experiments is None else {"stop": exactly(experiments).model_dump()}
    try:
        kind = kind_of(amended({**run.settings, **stop}, changes), run.path)
        require_unedited(run, kind.settings.model_dump(mode="json"))
    except InputError as error:
        if not run.may_be_on:
            raise
        raise InputError(f"{str(error).rstrip('.')}. Until it resumes, {STILL_ON}.") from None
    simulation = None if run.simulation is None else Simulated(run.simulation, run.real_time)
    return Plan(kind, run.seed, simulation)


@dataclass(frozen=True)
class Caller:
    """What the caller hears, in its own thread, and its way of stopping the run from any other."""

    on_result: OnResult | None = None
    on_note: OnNote | None = None
    on_field: Callable[[FieldRow], None] | None = None
    stop: Future[None] = field(default_factory=Future)

    def ask_to_stop(self) -> None:
        with suppress(InvalidStateError):
            self.stop.set_result(None)

    def tell(self, path: Path, event: Value) -> None:
        match event:
            case FieldRow() if self.on_field:
                self.on_field(event)
            case events.Concluded(cycle=cycle) if self.on_result:
                self.on_result(read_result(layout.cycle_folder(path, cycle)))
            case events.Failed(attempt=attempt, reason=reason) if self.on_note:
                self.on_note(f"attempt {attempt} does not count: {reason}")
            case events.Noted(text=text) if self.on_note:
                self.on_note(text)


def _supervise(lifecycle: type[Lifecycle], plan: Plan, path: Path, caller: Caller) -> Result | None:
    written: queue.SimpleQueue[Value | None] = queue.SimpleQueue()
    signals: list[int] = []
    ended = threading.Event()

    async def supervise() -> Result | None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        caller.stop.add_done_callback(
            lambda _: loop.is_closed() or loop.call_soon_threadsafe(stop.set)
        )
        await (life := lifecycle(plan, path, written.put)).run(stop)
        return life.result

    def ask_to_stop(number: int = 0) -> None:
        signals.append(number)
        caller.ask_to_stop()

    with (
        termination_requests(ask_to_stop, ended, first=True),
        ThreadPoolExecutor(1, "supervisor") as thread,
    ):
        outcome = thread.submit(lambda: run_loop(supervise()))
        outcome.add_done_callback(lambda _: ended.set())
        outcome.add_done_callback(lambda _: written.put(None))
        try:
            for event in _until_none(written):
                caller.tell(path, event)
        except BaseException:
            ask_to_stop()
            raise
    if signal.SIGINT in signals and not isinstance(outcome.exception(), StillOn):
        raise KeyboardInterrupt
    return outcome.result()


def _until_none(written: queue.SimpleQueue[Value | None]) -> Iterator[Value]:
    while True:
        with suppress(queue.Empty):  # on Windows, only a wait that ends lets Ctrl-C through
            if (event := written.get(timeout=0.1)) is None:
                return
            yield event
