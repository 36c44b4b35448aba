"""The append-only SQLite journal."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from levitune.base.errors import InputError
from levitune.records.events import EVENTS, Created, Event
from levitune.records.layout import FORMAT

_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE events (number INTEGER PRIMARY KEY, type TEXT NOT NULL, body TEXT NOT NULL);
CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'append only'); END;
"""


def create_journal(path: Path, created: Created) -> None:
    """The journal appears whole, with its first entry, or not at all."""
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    with closing(sqlite3.connect(partial, isolation_level=None)) as database:
        database.executescript(f"BEGIN; {_SCHEMA}")
        _insert(database, created)
        database.execute("COMMIT")
    partial.replace(path)


class Journal:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        # With a write-ahead log, no reader can hold up the run.
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.execute("PRAGMA synchronous = FULL")

    def append(self, event: Event) -> None:
        """The entry is on disk when this returns."""
        _insert(self._database, event)

    def close(self) -> None:
        # One plain file can be copied anywhere and read from a read-only archive. If a reader is
        # in the way, the log stays beside it and nothing is lost.
        with closing(self._database), suppress(sqlite3.Error):
            self._database.execute("PRAGMA busy_timeout = 200")
            self._database.execute("PRAGMA journal_mode = DELETE")


def _insert(database: sqlite3.Connection, event: Event) -> None:
    row = type(event).__name__, event.model_dump_json()
    database.execute("INSERT INTO events (type, body) VALUES (?, ?)", row)


def read_events(path: Path, after: int = 0) -> list[Event]:
    """The entries that follow the first `after`."""
    with _damage_reported(path), closing(sqlite3.connect(path)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version != FORMAT:
            raise InputError(
                f"{path.parent} is in run format {version}, and this levitune reads format "
                f"{FORMAT}. Open it with the version that made it, or a newer one."
            )
        query = "SELECT type, body FROM events WHERE number > ? ORDER BY number"
        rows = database.execute(query, (after,)).fetchall()
        return [EVENTS[name].model_validate_json(body) for name, body in rows]


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    except (KeyError, ValidationError):
        raise InputError(f"{path} is damaged: it holds an entry that is not valid") from None
