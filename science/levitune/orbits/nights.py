"""A list of the nights that an observer has."""

from pathlib import Path

import numpy as np

from levitune.base.errors import InputError
from levitune.inputs.numerals import is_number, to_number
from levitune.inputs.tables import read_table
from levitune.inputs.text import read_text
from levitune.orbits.settings import MAX_NIGHTS, Night

_START = ("start", "start_d", "time", "time_d", "night", "bjd", "jd", "mjd")
_END = ("end", "end_d", "stop")
_MAX_BYTES = 5_000_000


def read_nights(path: Path) -> tuple[Night, ...]:
    """One time on each line; or a table with a start and an end, and perhaps a cost."""
    if times := _bare_times(path):
        rows = [(time, time, 0.0) for time in times]
    else:
        table = read_table(path, (*_START, *_END, "cost"))
        where: list[int | None] = [c if c < table.width else None for c in range(3)]
        if table.names:
            where = [table.require(*_START), table.find(*_END), table.find("cost")]
        start, end, cost = (None if c is None else table.numbers(c) for c in where)
        assert start is not None
        end = start if end is None else end
        cost = 0 * start if cost is None else np.nan_to_num(cost)
        if (bad := ~((end >= start) & (cost >= 0))).any():
            problem = "a night needs a start, an end after it, and no negative cost"
            raise table.error(int(np.argmax(bad)), problem)
        rows = list(zip(start.tolist(), end.tolist(), cost.tolist(), strict=True))
    if len(rows) > MAX_NIGHTS:
        raise InputError(f"{path} has more than the limit of {MAX_NIGHTS:,} nights")
    return tuple(Night(start_d=start, end_d=end, cost=cost) for start, end, cost in sorted(rows))


def _bare_times(path: Path) -> list[float]:
    """A single column, which has no delimiter to mark it as a table."""
    if path.suffix.lower() == ".xlsx":
        return []
    lines = [line.partition("#")[0].strip() for line in read_text(path, _MAX_BYTES).splitlines()]
    cells = [line for line in lines if line]
    cells = cells[1:] if cells and cells[0].isidentifier() else cells
    if not all(is_number(cell) and len(cell.split()) == 1 for cell in cells):
        return []
    try:
        return [to_number(cell, {"."}) for cell in cells]
    except ValueError:
        return []
