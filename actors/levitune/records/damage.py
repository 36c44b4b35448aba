"""Checking a whole run directory against its journal."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from levitune.records import layout
from levitune.records.files import Damaged, read_arrays
from levitune.records.journal import read_database
from levitune.records.preview import read_preview
from levitune.records.reader import Run, read_result

_QUICK_BYTES = 4_000_000


def find_damage(run: Run, *, thorough: bool = False) -> list[Damaged]:
    """Unless `thorough`, raw data of over 4 MB a file, such as frames, are checked by size."""
    found = []
    for check in _checks(run, thorough):
        try:
            check()
        except Damaged as damage:
            found.append(damage)
    return found


def describe(run: Run, damage: Damaged) -> str:
    """Without the folder's own path, which has no place in a report."""
    return f"{damage.path.relative_to(run.path).as_posix()} is damaged: {damage.fault}."


def holds_data(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def unlisted_attempts(run: Run) -> list[Path]:
    """Attempts on the disk that the journal does not know, because it is older than they are."""
    found = [p for p in sorted(run.path.glob("attempts/*")) if p.name.isdecimal() and holds_data(p)]
    run.refresh()  # a live run may have begun one since
    return [folder for folder in found if int(folder.name) > run.attempts]


def _checks(run: Run, thorough: bool) -> Iterator[Callable[[], object]]:
    yield partial(read_database, run.path / layout.JOURNAL)
    for folder in unlisted_attempts(run):
        yield partial(_check_listed, run, folder)
    for attempt in list(run.observed):
        yield partial(_check_table, run, attempt)
    for event in run.attached:
        for name in event.files:
            path = layout.attempt_folder(run.path, event.attempt) / name
            yield partial(_check_attached, run, path, thorough)
    for cycle in range(run.cycles):
        yield partial(run.stored_result, cycle)
        yield partial(run.stored_findings, cycle)
        yield partial(_check_arrays, run, layout.cycle_folder(run.path, cycle) / layout.ARRAYS)
    if run.cycles and run.ending and run.ending.outcome != "failed":
        yield partial(_check_final_result, run)


def _check_listed(run: Run, folder: Path) -> None:
    fault = f"it is older than attempts/{folder.name}, which is kept but does not count"
    raise Damaged(run.path / layout.JOURNAL, fault)


def _check_table(run: Run, attempt: int) -> None:
    if run.checksums(path := layout.attempt_folder(run.path, attempt) / layout.TABLE):
        run.verified(path)
    else:
        run.attempted(attempt)


def _check_attached(run: Run, path: Path, thorough: bool) -> None:
    if run.checksums(path):
        run.verified(path, whole_up_to=math.inf if thorough else _QUICK_BYTES)
    elif not path.exists():
        raise Damaged(path, "it is missing")
    elif path.name == layout.PREVIEW:
        read_preview(path.parent)


def _check_arrays(run: Run, path: Path) -> None:
    if run.checksums(path):
        run.verified(path)
    else:
        read_arrays(path, "samples")


def _check_final_result(run: Run) -> None:
    if read_result(run.path).parameters != run.history[-1].parameters:
        raise Damaged(run.path / layout.RESULT, "it does not hold the latest estimates")
