"""What simulate, run and resume share: options, the live page, progress and the summary."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from levitune.actors.session import OnNote, OnResult
    from levitune.bayes.progress import Result

Experiments = Annotated[
    int | None,
    typer.Option(metavar="N", help="Complete exactly N experiments, whatever [stop] says."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A new run directory. By default, runs/DATE-TIME."),
]
Page = Annotated[bool, typer.Option(help="Serve the live page on this machine.")]
Port = Annotated[
    int,
    typer.Option(min=0, max=65535, metavar="N", help="The live page's port.", show_default=False),
]
RunDirectory = Annotated[Path, typer.Argument(metavar="DIR", help="The run directory.")]

RUNS = Path("runs")


def new_directory(out: Path | None) -> Path:
    from levitune.records.opening import require_unused

    if out is not None:
        require_unused(out)
        return out
    stamp = time.strftime("%Y%m%d-%H%M%S")
    names = (RUNS / (f"{stamp}-{n}" if n > 1 else stamp) for n in count(1))
    return next(path for path in names if not path.exists())


def watch(
    path: Path,
    go: "Callable[[OnResult, OnNote], Result]",
    *,
    heading: str,
    as_json: bool,
    page: bool,
    port: int,
) -> None:
    """Show a run as `go` carries it out."""
    from levitune.cli.output import Printer
    from levitune.records.reader import is_run
    from levitune.web.launch import live_page

    printer = Printer(as_json)
    with ExitStack() as stack:
        printer.say(heading)
        if page:
            printer.say(f"Live page: {stack.enter_context(live_page(path, port=port))}")
        try:
            result = go(printer.progress, lambda note: printer.say(f"     Note: {note}"))
        except KeyboardInterrupt:
            if is_run(path):
                printer.say(f"Stopped safely. Carry on with: levitune resume {path}")
            raise
        printer.final(result)

        from levitune.figures.summary import save_summary

        printer.say(f"Figure: {save_summary(path)}. For the full report: levitune report {path}")
