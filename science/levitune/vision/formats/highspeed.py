"""Phantom cine and Norpix seq files, through PIMS."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from levitune.base.errors import InputError
from levitune.vision.formats.source import Picture, Source, check_count, check_shape, damaged

SUFFIXES = (".cine", ".seq")


@contextmanager
def read(path: Path) -> Iterator[Source]:
    import pims  # It loads matplotlib, which other formats need not wait for.

    cine = path.suffix.lower() == ".cine"
    try:
        film = pims.Cine(str(path)) if cine else pims.NorpixSeq(str(path))
    except OSError as error:  # PIMS names the variants that it does not read.
        raise InputError(f"{path} cannot be read: {error}.") from error
    with closing(film):
        check_shape(path, *film.frame_shape)
        check_count(path, len(film))
        stamps_s = _cine_stamps(path, film) if cine else _seq_stamps(path, film)
        pictures = (Picture(np.asarray(film[tick]), tick) for tick in range(len(film)))
        yield Source(pictures, len(film), float(film.frame_rate) or None, stamps_s)


def _cine_stamps(path: Path, film: Any) -> list[float]:
    if film.compression:
        raise InputError(f"{path} is compressed or raw colour. Export it as a grey cine or a TIFF.")
    # Whole seconds and fractions stay apart: their sum since 1970 would round to 0.2 µs.
    start = film.frame_time_stamps[0][0]
    return [(whole - start).total_seconds() + part for whole, part in film.frame_time_stamps]


def _seq_stamps(path: Path, film: Any) -> list[float]:
    stated = film.header_dict["allocated_frames"]
    if len(film) < stated:
        raise damaged(path, len(film), stated)
    stamps = [film.get_time(index) for index in range(len(film))]
    return [(stamp - stamps[0]).total_seconds() for stamp in stamps]
