"""``levitune resume``."""

from functools import partial
from typing import Annotated

import typer

from levitune.base.errors import InputError
from levitune.cli.loop import Page, Port, RunDirectory, Showing
from levitune.cli.options import Json


def resume(
    directory: RunDirectory,
    experiments: Annotated[
        int | None,
        typer.Option(metavar="N", help="Go on to N experiments in all, even if it had finished."),
    ] = None,
    change: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a setting that the data do not depend on, such as run.reserve_mb.",
        ),
    ] = None,
    page: Page = True,
    port: Port = 0,
    as_json: Json = False,
) -> None:
    """Carry on a run or a hold that was interrupted or stopped."""
    from levitune.records.opening import claimed
    from levitune.records.reader import Run
    from levitune.supervision.run import resume_run

    run = Run(directory)
    done = run.completed
    with claimed(directory):
        heading = f"Resuming {directory} after {done} experiment{'s' * (done != 1)}"
    changes = {}
    for text in change or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {text!r}")
        changes[key.strip()] = value.strip()
    showing = Showing(as_json, page, port)
    if run.goal and experiments is None:
        from levitune.cli.hold_output import watch_hold
        from levitune.supervision.holding.run import resume_hold

        heading = f"Resuming the hold in {directory}. Ctrl-C stops it safely."
        watch_hold(showing, directory, partial(resume_hold, directory, changes=changes), heading)
        return
    go = partial(resume_run, directory, experiments=experiments, changes=changes)
    showing.watch(directory, go, heading)
