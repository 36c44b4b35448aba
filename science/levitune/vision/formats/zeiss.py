"""Zeiss's CZI files, through pylibCZIrw."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from levitune.vision.formats.selection import Chooser
from levitune.vision.formats.source import Picture, Source, check_count, check_shape, extra

SUFFIXES = (".czi",)
_DIMENSIONS = "Metadata/Information/Image/Dimensions"
# In bytes: where the file says that its attachments are listed, how far into that list or into an
# attachment the content starts, and one entry of the list.
_DIRECTORY_FIELD, _HEADERS, _ENTRY = 104, 288, 128


@contextmanager
def read(path: Path, chooser: Chooser) -> Iterator[Source]:
    with extra("pylibCZIrw.czi", path).open_czi(str(path)) as file:
        about = ElementTree.fromstring(file.raw_metadata)
        scenes = file.scenes_bounding_rectangle
        numbers = sorted(scenes) or [0]
        scene = numbers[chooser.choose("position", [""] * len(numbers), numbers)]
        box = scenes.get(scene, file.total_bounding_rectangle)
        check_shape(path, box.h, box.w)
        spans = {
            axis: end for axis, (_, end) in file.total_bounding_box.items() if axis not in "XY"
        }
        channels = [c.get("Name", "") for c in about.iterfind(f"{_DIMENSIONS}/Channels/Channel")]
        along, kept = chooser.film(spans, {"C": channels})
        check_count(path, spans[along])
        planes = (
            file.read(plane=kept | {along: index}, scene=scene if scenes else None)
            for index in range(spans[along])
        )
        # Colours come as blue, green, red.
        pictures = (Picture(plane[..., ::-1], tick) for tick, plane in enumerate(planes))
        period_s = float(about.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment") or 0)
        stamps_s = _stamps_s(path, spans[along]) if along == "T" else []
        yield Source(pictures, spans[along], 1 / period_s if period_s > 0 else None, stamps_s)


def _stamps_s(path: Path, count: int) -> list[float]:
    """The attachment with a stamp for each time point. pylibCZIrw reads no attachments."""
    with path.open("rb") as file:

        def fields(layout: str, at: int) -> tuple[Any, ...]:
            file.seek(at)
            return struct.unpack(layout, file.read(struct.calcsize(layout)))

        (directory,) = fields("<q", _DIRECTORY_FIELD)
        if not directory:
            return []
        (entries,) = fields("<32xi", directory)
        for entry in range(entries):
            at, kind = fields("<12xq20x8s", directory + _HEADERS + _ENTRY * entry)
            if kind.startswith(b"CZTIMS") and fields("<4xi", at + _HEADERS)[0] == count:
                return list(fields(f"<8x{count}d", at + _HEADERS))
    return []
