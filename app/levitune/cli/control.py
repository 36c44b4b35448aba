"""``levitune status``, ``pause`` and ``stop``."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levitune.base.errors import InputError, RunError
from levitune.cli.options import Json

if TYPE_CHECKING:
    from levitune.levitation.holding.values import Change
    from levitune.protocol.control import Action, Status

Which = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help="The run directory. By default, the live run in runs/."),
]

_STOP_WITHIN_S = 90.0
_OUTPUT = {"on": "ON", "off": "off", "unconfirmed": "NOT CONFIRMED OFF. Check the generator."}


def status(directory: Which = None, as_json: Json = False) -> None:
    """Show how a run is going, and whether its output is on."""
    path = directory or find_run()
    show(path, ask(path, "status"), as_json)


def pause(
    directory: Which = None,
    carry_on: Annotated[bool, typer.Option("--continue", help="End the pause.")] = False,
    as_json: Json = False,
) -> None:
    """Switch off and wait, once the experiment in hand is done."""
    path = directory or find_run()
    show(path, ask(path, "continue" if carry_on else "pause"), as_json)


def stop(directory: Which = None, as_json: Json = False) -> None:
    """Switch the output off at once and end a run. It can be resumed."""
    path = directory or find_run()
    deadline = time.monotonic() + _STOP_WITHIN_S
    while True:
        with suppress(RunError):  # it may have ended already, or not have begun to listen
            ask(path, "stop")
        state = ask(path, "status")
        if not (state.live or state.stage == "starting") or time.monotonic() > deadline:
            break
        time.sleep(0.1)
    show(path, state, as_json)
    if state.output not in (None, "off"):
        raise RunError("THE OUTPUT MAY STILL BE ON. Switch it off by hand.")
    if state.live or state.stage in ("starting", "unresponsive"):
        raise RunError(f"{path} did not stop. Kill its levitune; the run can still be resumed.")


def ask(path: Path, action: "Action", change: "Change | None" = None) -> "Status":
    from levitune.protocol.sockets import run_loop
    from levitune.supervision.control import control

    return run_loop(control(path, action, change))


def find_run() -> Path:
    from levitune.records.opening import RUNS, is_claimed
    from levitune.records.reader import is_run

    runs = [path for path in sorted(RUNS.glob("*")) if is_run(path)]
    live = [path for path in runs if is_claimed(path)]
    if len(live) > 1:
        raise InputError(f"several runs are live, so name one: {', '.join(map(str, live))}")
    if not runs:
        raise InputError(f"there is no run in {RUNS.absolute()}, so name its directory")
    return (live or runs)[-1]


def show(path: Path, state: "Status", as_json: bool) -> None:
    if as_json:
        print(state.model_dump_json(indent=2))
        return
    when = "in a moment" if state.hold and state.hold["field"] else "after this experiment"
    pausing = f", and will pause {when}" * (state.paused and state.stage != "paused")
    lines = [f"{path}: {state.message or state.stage}{pausing}"]
    if state.hold and state.hold["field"]:
        lines += _hold_lines(state)
    else:
        lines.append(f"Experiments: {state.completed} of at most {state.planned}")
    if state.output:
        lines.append(f"Output: {_OUTPUT[state.output]}")
    if state.live:
        lines.append(
            f"Computing: on {'a worker' if state.computing == 'remote' else 'this machine'}"
        )
    for actor in state.actors:
        restarts = f", {actor.restarts} restart{'s' * (actor.restarts > 1)}" * (actor.restarts > 0)
        lines.append(f"  {actor.role:<10} {actor.condition}{restarts}")
    if state.paused:
        lines.append(f"To go on: levitune pause {path} --continue")
    from levitune.cli.output import Printer

    Printer().write("\n".join(lines))


def _hold_lines(state: "Status") -> list[str]:
    from levitune.figures.hold_wording import tiles
    from levitune.records.field import HoldSummary

    summary = HoldSummary.model_validate(state.hold)
    shown = tiles(summary, summary.field if state.live else None)
    lines = [f"{title}: {value}, {remark}" for title, value, remark in shown]
    return lines + [f"Warning: {text}" for text in summary.warnings]
