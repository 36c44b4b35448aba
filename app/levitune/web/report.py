"""One HTML file that holds a run's or an analysis's answer, figures and provenance."""

import base64
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from levitune.base.errors import InputError
from levitune.figures import catalogue
from levitune.figures.hold import render_field
from levitune.figures.scene import Scene
from levitune.inputs.csv_file import csv_text
from levitune.records.files import Damaged
from levitune.records.outputs import replacing, require_replaceable
from levitune.records.settings_copy import dotted
from levitune.web.report_data import ReportData, gather
from levitune.web.tables import tables
from levitune.web.templating import templates

_EMBEDDED_TABLES = ("estimates", "experiments", "samples")
_STYLES = ("shared.css", "report.css")


def write_report(source: Path | Scene | ReportData, path: Path) -> None:
    """`source` is a run directory, a saved analysis, or an analysis in memory."""
    require_report_path(path)
    data = source if isinstance(source, ReportData) else gather(source)
    html = report_html(data)
    with replacing(path, "report"):
        path.write_text(html, encoding="utf-8")


def require_report_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    require_replaceable(path)


def report_html(data: ReportData) -> str:
    scene, figures, downloads, undrawn = data.scene, [], {}, []
    if scene is not None:
        for plot in catalogue.plots(scene):
            try:
                image = catalogue.render(plot, scene, "svg")
            except Damaged:
                undrawn.append(plot.title)
            else:
                figures.append((plot, _data_address("image/svg+xml", image)))
        downloads = {
            name: _data_address("text/csv", csv_text(table()).encode())
            for name, table in tables(scene).items()
            if name in _EMBEDDED_TABLES
        }
    field_figure = field_table = ""
    if data.hold:
        field_figure = _data_address("image/svg+xml", render_field(data.hold.table, "svg"))
        field_table = _data_address("text/csv", csv_text(data.hold.table).encode())
    static = Path(__file__).with_name("static")
    return templates.get_template("report.html").render(
        data=data,
        result=data.result,
        undrawn=undrawn,
        field_figure=field_figure,
        field_table=field_table,
        figures=figures,
        downloads=downloads,
        flatten=_flatten,
        style="\n".join((static / name).read_text(encoding="utf-8") for name in _STYLES),
    )


def _data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _flatten(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """What is not set is left out."""
    for key, value in dotted(values):
        if value not in (None, ""):
            yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
