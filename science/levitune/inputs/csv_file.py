"""CSV that keeps every digit, and that a spreadsheet never runs as a formula."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

Columns = Mapping[str, Any] | pd.DataFrame


def csv_text(columns: Columns) -> str:
    return _inert(columns).to_csv(index=False, lineterminator="\r\n")


def write_csv(target: Path | TextIO, columns: Columns) -> None:
    # With this line end, a cell that holds either of its characters is quoted.
    _inert(columns).to_csv(target, index=False, lineterminator="\r\n")


def _inert(columns: Columns) -> pd.DataFrame:
    frame = pd.DataFrame(columns).copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame[name] = frame[name].map(_as_text)
    return frame.rename(columns=_as_text)


def _as_text(cell: Any) -> Any:
    runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs else cell
