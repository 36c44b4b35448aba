"""The append-only journal: an SQLite file, and a copy as text that makes up for damage to it."""

import json
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from levitune.base.errors import InputError
from levitune.records.events import EVENTS, Created, Event, Noted
from levitune.records.files import Damaged, sync_folder, write_text
from levitune.records.layout import FORMAT, JOURNAL, JOURNAL_COPY

_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE events (number INTEGER PRIMARY KEY, type TEXT NOT NULL, body TEXT NOT NULL);
CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'append only'); END;
"""
_READER_PATIENCE_MS = 200
_NO_COPY = (
    f"There is no {JOURNAL_COPY} to rebuild it from, so restore it from a backup. The tables in "
    "attempts/ and the results in cycles/ can be read without it."
)


def create_journal(folder: Path, events: Sequence[Event]) -> None:
    """The journal appears whole, with these entries, or not at all."""
    path = folder / JOURNAL
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    with closing(sqlite3.connect(partial, isolation_level=None)) as database:
        database.executescript(f"BEGIN; {_SCHEMA}")
        _insert(database, events)
        database.execute("COMMIT")
    for ending in ("-wal", "-shm"):
        path.with_name(JOURNAL + ending).unlink(missing_ok=True)
    partial.replace(path)
    sync_folder(folder)


class Journal:
    """Opening it mends whichever of the two files is behind, and brings the format up to date."""

    def __init__(self, folder: Path) -> None:
        path = folder / JOURNAL
        try:
            events = read_database(path)
        except Damaged as damage:
            events = _copy_instead(damage)
            events.append(Noted(text=f"{JOURNAL} was rebuilt from its copy, as {damage.fault}"))
            if path.exists() and path.stat().st_size:
                path.replace(path.with_suffix(".damaged"))
            create_journal(folder, events)
        else:
            if copied := _read_copy(folder, longer_than=len(events)):
                create_journal(folder, events := copied)
        self._copy = folder / JOURNAL_COPY
        write_text(self._copy, json.dumps({"format": FORMAT}) + "\n" + _lines(events))
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        # With a write-ahead log, no reader can hold up the run.
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.execute("PRAGMA synchronous = FULL")
        self._database.execute(f"PRAGMA user_version = {FORMAT}")

    def append(self, *events: Event) -> None:
        """The entries are on disk when this returns."""
        try:
            with self._copy.open("ab") as copy:
                copy.write(_lines(events).encode())
                copy.flush()
                os.fsync(copy.fileno())
        finally:
            with self._database:
                self._database.execute("BEGIN")
                _insert(self._database, events)
        # Copies and sync tools lose the log, so it is emptied into the file each time.
        self._unless_a_reader_objects("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        # One plain file can be copied anywhere and read from a read-only archive.
        with closing(self._database), suppress(sqlite3.Error):
            self._unless_a_reader_objects("PRAGMA journal_mode = DELETE")

    def _unless_a_reader_objects(self, statement: str) -> None:
        (usual_ms,) = self._database.execute("PRAGMA busy_timeout").fetchone()
        self._database.execute(f"PRAGMA busy_timeout = {_READER_PATIENCE_MS}")
        self._database.execute(statement).fetchall()
        self._database.execute(f"PRAGMA busy_timeout = {usual_ms}")


def read_events(folder: Path, after: int = 0) -> list[Event]:
    """The entries that follow the first `after`, from whichever file has more."""
    try:
        events = read_database(folder / JOURNAL, after)
    except Damaged as damage:
        return _copy_instead(damage)[after:]
    return events if after else _read_copy(folder, longer_than=len(events)) or events


def read_database(path: Path, after: int = 0) -> list[Event]:
    if not path.is_file():
        raise Damaged(path, "it is missing")
    try:
        with closing(sqlite3.connect(path)) as database:
            _require_known(path.parent, database.execute("PRAGMA user_version").fetchone()[0])
            query = "SELECT number, type, body FROM events WHERE number > ? ORDER BY number"
            rows = database.execute(query, (after,)).fetchall()
    except sqlite3.Error as error:
        raise Damaged(path, f"it cannot be read ({error})") from None
    try:
        events = [EVENTS[name].model_validate_json(body) for _, name, body in rows]
    except (KeyError, ValueError):
        raise Damaged(path, "it holds an entry that is not valid") from None
    if (rows and rows[-1][0] != after + len(rows)) or not (after or _begins_well(events)):
        raise Damaged(path, "it has lost entries")
    return events


def _copy_instead(damage: Damaged) -> list[Event]:
    if not (copied := _read_copy(damage.path.parent)):
        raise Damaged(damage.path, damage.fault, _NO_COPY) from None
    return copied


def _read_copy(folder: Path, longer_than: int = 0) -> list[Event]:
    """Up to the first line that is not whole, or nothing if that makes too few."""
    events: list[Event] = []
    try:
        head, *lines = (folder / JOURNAL_COPY).read_bytes().split(b"\n")[:-1]
        version = int(json.loads(head)["format"])
    except (OSError, ValueError, KeyError, TypeError):
        return []
    _require_known(folder, version)
    with suppress(ValueError, KeyError, TypeError):
        for entry in map(json.loads, lines if len(lines) > longer_than else ()):
            events.append(EVENTS[entry["type"]].model_validate(entry["body"]))
    return events if len(events) > longer_than and _begins_well(events) else []


def _begins_well(events: Sequence[Event]) -> bool:
    return bool(events) and isinstance(events[0], Created)


def _require_known(folder: Path, version: int) -> None:
    if version > FORMAT:
        raise InputError(
            f"{folder} is in run format {version}, and this levitune reads formats up to "
            f"{FORMAT}. Open it with the version that made it, or a newer one."
        )


def _insert(database: sqlite3.Connection, events: Sequence[Event]) -> None:
    rows = [(type(event).__name__, event.model_dump_json()) for event in events]
    database.executemany("INSERT INTO events (type, body) VALUES (?, ?)", rows)


def _lines(events: Sequence[Event]) -> str:
    return "".join(
        f'{{"type":"{type(e).__name__}","body":{e.model_dump_json()}}}\n' for e in events
    )
