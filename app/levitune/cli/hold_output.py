"""A hold on the terminal: a line now and then, and its totals at the end."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from levitune.cli.loop import Showing
from levitune.cli.output import Printer
from levitune.figures.hold_wording import field_line, tiles
from levitune.figures.wording import sentence
from levitune.records import layout
from levitune.records.field import PROBING, FieldRow, read_summary
from levitune.records.reader import Run
from levitune.supervision.run import Caller

_FIRST_LINES_S, _LONGEST_SILENCE_S = 60.0, 600.0
FIGURE = "field.png"


class _Lines:
    """One for each change of state but a probe's, and others ever more seldom."""

    def __init__(self, printer: Printer) -> None:
        self._printer, self._state, self._next_s = printer, "", -math.inf

    def __call__(self, row: FieldRow) -> None:
        if row.state not in PROBING and (row.state != self._state or row.time_s >= self._next_s):
            self._printer.write(field_line(row))
            silence_s = min(max(row.time_s / 3, _FIRST_LINES_S), _LONGEST_SILENCE_S)
            self._state, self._next_s = row.state, row.time_s + silence_s


def watch_hold(showing: Showing, path: Path, go: Callable[[Caller], None], heading: str) -> None:
    with showing.shown(path, heading) as printer:
        with showing.carrying_out(path, printer):
            go(Caller(printer.progress, printer.note, _Lines(printer)))
        run = Run(path)
        summary, result = read_summary(run), run.result()
        assert run.ending is not None
        if showing.as_json:
            about = run.ending.model_dump(include={"outcome", "reason", "output"}) | {
                "notes": [note.text for note in run.notes],
                "calibration": result.model_dump(mode="json") if result else None,
                "directory": str(path.absolute()),
            }
            print(json.dumps(summary.model_dump(mode="json") | about, indent=2), flush=True)
        else:
            printer.write(f"\n{sentence(run.ending.reason)}. The output is {run.ending.output}.")
            for title, value, remark in tiles(summary, None):
                printer.write(f"{title}: {value}, {remark}")
        if summary.field:
            from levitune.figures.hold import field_table, render_field

            with suppress(PermissionError):  # on Windows, an earlier one is open in a viewer
                (path / FIGURE).write_bytes(render_field(field_table(path), "png"))
            printer.say(
                f"Record: {path / layout.FIELD}. Figure: {path / FIGURE}. "
                f"Full report: levitune report {path}"
            )
