"""``levitune report``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from levitune.base.errors import InputError


class Format(StrEnum):
    PDF = "pdf"
    SVG = "svg"
    PNG = "png"


def report(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run directory, or a saved analysis.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The HTML file. The default is report.html in DIR."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also save each figure, and each table as CSV."),
    ] = None,
    formats: Annotated[
        list[Format] | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="Of exported figures; may be repeated. The default is pdf.",
        ),
    ] = None,
) -> None:
    """Write one self-contained page about a run or an analysis, finished or not."""
    if formats and export is None:
        raise InputError("--format applies to exported figures; add --export FOLDER")

    from levitune.cli.output import Printer
    from levitune.web import export as exports
    from levitune.web.report import write_report
    from levitune.web.report_data import gather

    data, out = gather(directory), out or directory / "report.html"
    write_report(data, out)
    warn = Printer().say
    for damage in data.damage:
        warn(damage)
    print(f"Wrote {out}")
    if export is not None:
        if data.scene is None and data.hold is None:
            raise InputError(f"the run in {directory} has no posterior, so nothing to export")
        hold = data.hold.table if data.hold else None
        files = exports.export(data.scene, export, formats or [Format.PDF], warn, hold)
        print(f"Wrote {len(files)} figures and tables in {export}")
