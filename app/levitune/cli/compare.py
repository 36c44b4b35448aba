"""``levitune compare``: what has changed between calibrations."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levitune.cli.options import Figure, Json, default_figure, require_room

if TYPE_CHECKING:
    from levitune.api.comparison import Compared
    from levitune.cli.output import Printer


def compare(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR DIR...", help="Runs or saved analyses.")
    ],
    figure: Figure = None,
    as_json: Json = False,
) -> None:
    """Say what has changed between calibrations, beyond their errors.

    Each is compared with the first. Without --figure or --json, the figure is saved in the current
    folder as comparison.png.
    """
    from levitune.api import comparison
    from levitune.cli.output import Printer

    if not (figure or as_json):
        figure = default_figure("comparison")
    require_room(None, figure)
    done, printer = comparison.compare(*directories), Printer(as_json)
    if as_json:
        print(done.result.model_dump_json(indent=2))
    else:
        _print(printer, done.result)
    if figure:
        done.save_figure(figure)
        printer.say(f"Figure: {figure}")


def _print(printer: "Printer", result: "Compared") -> None:
    from levitune.figures.wording import estimate_row, words

    first, *later = result.calibrations
    for each in later:
        rows = [
            (
                *estimate_row(name, first.parameters[name])[:2],
                estimate_row(name, each.parameters[name])[1],
                estimate_row(name, change.difference)[1],
                "changed" if change.changed else "within the errors",
            )
            for name, change in each.changes.items()
        ]
        printer.table(["", first.name, each.name, "Difference", ""], rows)
        printer.write("")
    for each in result.calibrations:
        if each.failed_checks:
            failed = ", ".join(map(words, each.failed_checks))
            printer.write(f"{each.name} failed a check ({failed}), so its errors may be too small.")
    for note in result.notes:
        printer.write(f"Note: {note}")
