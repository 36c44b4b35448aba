"""A recording's files in the run directory."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from levitune.base.values import Floats
from levitune.records.files import Damaged, damage_reported, read_table, whole_file, write_table
from levitune.records.layout import FRAME_TIMES, FRAMES
from levitune.records.preview import Mark, Preview
from levitune.vision.results import Survey

_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_COLUMNS = {"frame": "int64", "time_s": "float64"}
_PROVISIONAL = "provisional_time_s"

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # damage is reported once


def write_frames(
    folder: Path,
    images: Sequence[NDArray[Any]],
    time_s: Floats,
    provisional_s: Floats,
    pixel_um: float | None,
) -> None:
    """An OME-TIFF that holds each frame's time, and the same times as a table."""
    about: dict[str, Any] = {"axes": "TYX", "Plane": {"DeltaT": time_s.tolist()}}
    if pixel_um:
        about |= {"PhysicalSizeX": pixel_um, "PhysicalSizeY": pixel_um}
    with whole_file(folder / FRAMES) as file:
        tifffile.imwrite(
            file,
            iter(images),
            shape=(len(images), *images[0].shape),
            dtype=images[0].dtype,
            photometric="minisblack",
            ome=True,
            bigtiff=len(images) * images[0].nbytes > _CLASSIC_TIFF_BYTES,
            metadata=about,
        )
    times = {"frame": np.arange(len(time_s)), "time_s": time_s, _PROVISIONAL: provisional_s}
    write_table(folder / FRAME_TIMES, times)


def read_times(folder: Path) -> tuple[Floats, Floats]:
    """Final and provisional. Format 1 kept only the final ones, which then stand for both."""
    try:
        times = read_table(folder / FRAME_TIMES, _COLUMNS | {_PROVISIONAL: "float64"})
    except Damaged:
        times = read_table(folder / FRAME_TIMES, _COLUMNS)
    return times["time_s"], times.get(_PROVISIONAL, times["time_s"])


def read_frames(folder: Path, count: int) -> Iterator[NDArray[Any]]:
    with (
        damage_reported(path := folder / FRAMES, tifffile.TiffFileError),
        tifffile.TiffFile(path) as stack,
    ):
        if not 0 < len(stack.pages) == count:
            raise Damaged(path, f"it has {len(stack.pages)} frames, and {FRAME_TIMES} has {count}")
        yield from (page.asarray() for page in stack.pages)


def preview_of(image: NDArray[Any], seen: Survey, pixel_um: float | None) -> Preview:
    radius_px = (seen.diameter_px or 0) / 2
    marks = [
        Mark(radius_px=radius_px, rejected=mark.reason or "", **mark.model_dump(exclude={"reason"}))
        for mark in seen.marks
    ]
    focus = seen.model_dump(
        include={"brightness", "saturated_fraction", "contrast_to_noise"}, exclude_none=True
    )
    return Preview(
        frame=image, marks=marks, pixel_um=pixel_um, focus=focus | {"sharpness": seen.focus}
    )
