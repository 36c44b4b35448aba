"""What simulate, run and resume share: options, the live page, progress and the summary."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levitune.base.errors import RunError

if TYPE_CHECKING:
    from levitune.bayes.progress import Result
    from levitune.cli.output import Printer
    from levitune.experiments.registry import Plan
    from levitune.supervision.run import OnNote, OnResult

Experiments = Annotated[
    int | None,
    typer.Option(metavar="N", help="Complete exactly N experiments, whatever [stop] says."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A new run directory. By default, runs/DATE-TIME."),
]
From = Annotated[
    Path | None,
    typer.Option("--from", metavar="DIR", help="Start from an earlier calibration of this cell."),
]
Page = Annotated[bool, typer.Option(help="Serve the live page on this machine.")]
Port = Annotated[
    int,
    typer.Option(min=0, max=65535, metavar="N", help="The live page's port.", show_default=False),
]
RunDirectory = Annotated[Path, typer.Argument(metavar="DIR", help="The run directory.")]


@dataclass(frozen=True)
class Showing:
    as_json: bool
    page: bool
    port: int

    def begin(
        self, read_plan: "Callable[[], Plan]", out: Path | None, earlier: Path | None
    ) -> None:
        from levitune.api.earlier import starting_from
        from levitune.records.opening import dated_directory
        from levitune.supervision.run import require_possible, start_run

        path = out or dated_directory()
        with redirect_stdout(sys.stderr):  # a user's module may print as it is imported
            require_possible(plan := starting_from(read_plan(), earlier), path)
        verb = "Simulating" if plan.simulation else "Running"
        heading = f"{verb} with seed {plan.seed}, into {path}. Ctrl-C stops it safely."
        self.watch(path, partial(start_run, plan, path), heading)

    def watch(self, path: Path, go: "Callable[[OnResult, OnNote], Result]", heading: str) -> None:
        """Show a run as `go` carries it out."""
        from levitune.records.files import Damaged

        with self.shown(path, heading) as printer:
            with self.carrying_out(path, printer):
                result = go(printer.progress, printer.note)
            printer.final(result)

            from levitune.figures.summary import save_summary

            try:
                figure = f"Figure: {save_summary(path)}."
            except Damaged as damage:
                figure = f"There is no figure. {damage}"
            printer.say(f"{figure} Full report: levitune report {path}")

    @contextmanager
    def shown(self, path: Path, heading: str) -> "Iterator[Printer]":
        from levitune.cli.output import Printer
        from levitune.web.launch import live_page

        printer = Printer(self.as_json)
        with live_page(path, port=self.port) if self.page else nullcontext() as address:
            printer.say(heading + (f"\nLive page: {address}" if address else ""))
            yield printer

    @contextmanager
    def carrying_out(self, path: Path, printer: "Printer") -> Iterator[None]:
        from levitune.records.reader import Run, is_run

        try:
            with redirect_stdout(sys.stderr) if self.as_json else nullcontext():
                yield
        except (KeyboardInterrupt, RunError):
            if is_run(path) and Run(path).has_data:
                printer.say(f"The data so far are kept. Carry on with: levitune resume {path}")
            raise
