"""Making a run directory, and being its only supervisor."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import filelock

from levitune.base.errors import InputError, RunError
from levitune.records import events, files, layout
from levitune.records.journal import create_journal
from levitune.records.reader import is_run

MB = 1e6
RUNS = Path("runs")


def dated_directory() -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    names = (RUNS / (f"{stamp}-{n}" if n > 1 else stamp) for n in count(1))
    return next(path for path in names if not path.exists())


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be the only supervisor of a run. The system lets go of the lock if the process dies."""
    # It waits a little, because `is_claimed` holds the lock for an instant.
    lock = filelock.FileLock(path / layout.LOCK, timeout=0.2)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"{path} is open in another levitune. Use `levitune status`, `levitune pause "
            "--continue` or `levitune stop`."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def is_claimed(path: Path) -> bool:
    if not is_run(path):
        return False
    try:
        with filelock.FileLock(path / layout.LOCK, timeout=0):
            return False
    except OSError as error:
        # Another user's lock cannot even be tried.
        return isinstance(error, filelock.Timeout) or (path / layout.CONTROL).exists()


def require_unused(path: Path) -> None:
    if is_run(path):
        raise InputError(
            f"{path} already holds a run, which is never overwritten. Choose another --out, or "
            "carry it on with `levitune resume`."
        )
    # A crash at the very start leaves only these, and nothing is lost by starting again.
    traces = {layout.LOCK, "journal.partial", "journal.partial-journal"}
    if path.exists() and (not path.is_dir() or {p.name for p in path.iterdir()} - traces):
        raise InputError(f"{path} exists and is not an empty folder. Choose another --out.")


def create_run(path: Path, created: events.Created, *then: events.Event) -> None:
    require_unused(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        with claimed(path):
            require_unused(path)
            create_journal(path, [created, *then])
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{path} cannot be written: {files.reason(error)}") from None
    files.sync_folder(path.absolute().parent)


def space_for(experiments: int, raw_bytes: int, reserve_mb: float) -> float:
    """Each experiment needs room for its raw data, and for its table and posterior."""
    return experiments * (raw_bytes + MB) + reserve_mb * MB


def require_space(path: Path, needed_bytes: float, purpose: str) -> None:
    existing = next(p for p in (path.absolute(), *path.absolute().parents) if p.exists())
    if (free := shutil.disk_usage(existing).free) < needed_bytes:
        raise RunError(
            f"the disk that holds {path} has {free / MB:,.0f} MB free, and {purpose} would need "
            f"{needed_bytes / MB:,.0f} MB with the reserve. Free some space."
        )
