"""Files that appear whole or not at all, and hold numbers exactly."""

import csv
import hashlib
import os
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Value

_GARBLED = ValueError, KeyError, EOFError, csv.Error, struct.error, zipfile.BadZipFile


class Damaged(InputError):
    """A stored file is missing, cut short or changed."""

    def __init__(self, path: Path, fault: str, advice: str = "") -> None:
        super().__init__(f"{path} is damaged: {fault}. {advice}".rstrip())
        self.path, self.fault = path, fault


class Checksum(Value):
    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            return cls(size=file.tell(), sha256=sha256)

    def matches(self, text: str) -> bool:
        return hashlib.sha256(text.encode()).hexdigest() == self.sha256

    def verify(self, path: Path, *, size_only: bool = False) -> None:
        with damage_reported(path):
            if (size := path.stat().st_size) != self.size:
                raise Damaged(path, f"it has {size:,} bytes, and was stored with {self.size:,}")
            if not size_only and Checksum.of(path) != self:
                raise Damaged(path, "it has changed since it was stored")


@contextmanager
def whole_file(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """Write, sync, then rename. A private file is readable by its owner alone from the start."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    mode = 0o600 if private else 0o666
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    with whole_file(path, private=private) as file:
        file.write(text.encode())


def sync_file(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Make new names durable. Windows cannot open a folder, and journals names by itself."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def table_text(table: Arrays) -> str:
    from levitune.inputs.csv_file import csv_text  # pandas is slow to import, and readers lack it

    wide = {"b": np.uint8, "f": np.float64}
    return csv_text({n: c.astype(wide.get(c.dtype.kind, c.dtype)) for n, c in table.items()})


def write_table(path: Path, table: Arrays) -> None:
    write_text(path, table_text(table))


def read_table(path: Path, columns: Mapping[str, str]) -> Arrays:
    """`columns` gives each column's name and numpy type, in order."""
    rows = np.empty(0, [("", dtype) for dtype in columns.values()])
    with damage_reported(path), path.open(encoding="utf-8", newline="") as file:
        header, lines = next(csv.reader(file), None), file.readlines()
        # A name that a spreadsheet would run as a formula is stored behind an apostrophe.
        names = [[name.lstrip("'") for name in row] for row in (header or (), columns)]
        if header is None or (columns and names[0] != names[1]):
            raise Damaged(path, f"its columns should be {', '.join(columns)}")
        if lines and not lines[-1].endswith("\n"):
            raise Damaged(path, "its last row is cut short")
        if lines and columns:
            rows = np.loadtxt(lines, rows.dtype, delimiter=",", ndmin=1)
    return {name: rows[f"f{place}"].copy() for place, name in enumerate(columns)}


def write_arrays(path: Path, groups: Mapping[str, Arrays]) -> None:
    flat = {f"{group}/{name}": a for group, arrays in groups.items() for name, a in arrays.items()}
    with whole_file(path) as file:
        np.savez(file, allow_pickle=False, **flat)


def read_arrays(path: Path, group: str) -> Arrays:
    prefix = f"{group}/"
    with damage_reported(path), path.open("rb") as file:
        stored = np.load(file, allow_pickle=False)
        return {n.removeprefix(prefix): stored[n] for n in stored.files if n.startswith(prefix)}


def reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)


@contextmanager
def damage_reported(path: Path, *garbled: type[Exception]) -> Iterator[None]:
    """`garbled` are any errors of its own that the reading library raises."""
    try:
        yield
    except Damaged:
        raise
    except FileNotFoundError:
        raise Damaged(path, "it is missing") from None
    except OSError as error:
        raise Damaged(path, f"it cannot be read ({reason(error)})") from None
    except _GARBLED + garbled:
        raise Damaged(path, "it is cut short or garbled") from None
