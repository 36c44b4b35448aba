"""Writing a hold's files, in the order and the thread of the run's other records."""

import os
import shutil
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from levitune.base.values import Arrays, Value
from levitune.records import files, layout
from levitune.records.field import FieldRow, ProbeRow, read_totals
from levitune.records.opening import MB
from levitune.records.writer import Writer


class _Table:
    """It stays open, so that a spreadsheet on Windows cannot lock it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: IO[bytes] | None = None

    def append(self, row: Value) -> None:
        if self._file is None:
            self._path.parent.mkdir(exist_ok=True)
            self._file = self._path.open("a+b")
            self._file.seek(0)
            self._file.truncate(whole := self._file.read().rfind(b"\n") + 1)
            self._file.write(b"" if whole else f"{','.join(type(row).model_fields)}\r\n".encode())
            files.sync_folder(self._path.parent)
        cells = ("" if value is None else str(value) for _, value in row)
        self._file.write(f"{','.join(cells)}\r\n".encode())
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                self._file.close()


class HoldWriter:
    def __init__(self, writer: Writer, on_row: Callable[[FieldRow], None]) -> None:
        self._writer, self._on_row, path = writer, on_row, writer.path
        self._field, self._probes = _Table(path / layout.FIELD), _Table(path / layout.PROBES)
        self.totals = read_totals(path)
        kept = sorted(p for p in path.glob(f"{layout.PROBE_FOLDERS}/*") if p.name.isdecimal())
        self._kept = deque((folder, _size(folder)) for folder in kept)
        self._number = int(kept[-1].name) if kept else 0
        with suppress(OSError, ValueError, IndexError):
            last = (path / layout.PROBES).read_bytes().split(b"\n")[-2]
            self._number = max(self._number, int(last.partition(b",")[0]))

    def row(self, row: FieldRow) -> None:
        self.totals = self.totals.then(row)
        self._writer.queue(partial(self._field.append, row))
        self._writer.queue(partial(self._on_row, row))

    def probe(self, row: ProbeRow) -> None:
        self._writer.queue(partial(self._probes.append, row))

    def state(self, state: Arrays) -> None:
        def store() -> None:
            with suppress(PermissionError):  # on Windows, while a backup reads it
                files.write_arrays(self._writer.path / layout.HOLD_STATE, {"state": state})

        self._writer.queue(store)

    def next_probe(self) -> tuple[int, Path]:
        self._number += 1
        folder = self._writer.path.absolute() / layout.PROBE_FOLDERS / f"{self._number:06d}"
        return self._number, folder

    def make_room(self, needed: float, budget_mb: float, reserve_mb: float) -> bool:
        """Delete the oldest probes' files until so many more bytes fit. False if they never do."""
        used = sum(size for _, size in self._kept)
        free = shutil.disk_usage(self._writer.path).free - reserve_mb * MB
        room = min(budget_mb * MB, used + free)
        while self._kept and used + needed * (needed <= room) > room:
            folder, size = self._kept.popleft()
            shutil.rmtree(folder, ignore_errors=True)
            used -= size
        return needed <= room

    def keep(self, folder: Path) -> None:
        self._kept.append((folder, _size(folder)))

    def close(self) -> None:
        """Once nothing more is queued."""
        self._field.close()
        self._probes.close()


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*"))
