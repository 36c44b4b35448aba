"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

_MISSING = re.compile(
    r"|[-+]?(?:nan|inf|infinity)|n/?a|<na>|null|none|\\nodata|[-–—.?]+|#[a-z/0]+[!?]|#n/a|#nv",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([ '’.,])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell.strip()) is not None


def is_number(cell: str) -> bool:
    cell = _tidy(cell)
    return bool(_PLAIN.fullmatch(cell) or _GROUPED.fullmatch(cell))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove to be in use. 1,234 proves nothing."""
    marks: set[str] = set()
    for cell in map(_tidy, cells):
        if _EITHER.fullmatch(cell):
            continue
        if _PLAIN.fullmatch(cell):
            marks.update(mark for mark in ".," if mark in cell)
        elif grouped := _GROUPED.fullmatch(cell):
            marks.update(grouped[3] or {".": ",", ",": "."}.get(grouped[2], ""))
    return marks


def to_number(cell: str, marks: set[str]) -> float:
    """NaN for a missing value. The ValueError for anything else completes a sentence."""
    cell = _tidy(cell)
    if either := _EITHER.fullmatch(cell):
        if marks == {either[1]} or (not marks and either[1] == "."):
            return float(cell.replace(",", "."))
        if len(marks) == 1:
            return float(cell.replace(either[1], ""))
        raise ValueError(
            f"could mean {cell.replace(',', '.')} or {cell.replace(either[1], '')}; "
            "write it without a thousands mark, or with a fourth decimal"
        )
    if _PLAIN.fullmatch(cell):
        return float(cell.replace(",", "."))
    if grouped := _GROUPED.fullmatch(cell):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or 0}")
    if is_missing(cell):
        return math.nan
    raise ValueError("is not a number; write the number alone, or leave the cell empty")


def _tidy(cell: str) -> str:
    if cell.isascii():
        return cell.strip()
    # NFKC would turn the exponent of 10³ into a digit.
    wide = (
        c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in cell
    )
    return "".join(wide).replace("−", "-").strip()
