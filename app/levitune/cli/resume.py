"""``levitune resume``."""

from functools import partial
from typing import Annotated

import typer

from levitune.cli.loop import Page, Port, RunDirectory, watch
from levitune.cli.options import Json


def resume(
    directory: RunDirectory,
    experiments: Annotated[
        int | None,
        typer.Option(metavar="N", help="Go on to N experiments in all, even if it had finished."),
    ] = None,
    page: Page = True,
    port: Port = 0,
    as_json: Json = False,
) -> None:
    """Carry on a run that was interrupted or stopped."""
    from levitune.actors.session import carry_on
    from levitune.records.opening import claimed
    from levitune.records.reader import Run

    done = Run(directory).completed
    with claimed(directory):
        heading = f"Resuming {directory} after {done} experiment{'s' * (done != 1)}"
    go = partial(carry_on, directory, experiments=experiments)
    watch(directory, go, heading=heading, as_json=as_json, page=page, port=port)
