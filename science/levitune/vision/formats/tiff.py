"""TIFF stacks: plain, ImageJ, OME and BigTIFF, in either byte order."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from levitune.base.errors import InputError
from levitune.vision.formats.source import (
    Picture,
    Pixels,
    Source,
    check_count,
    check_shape,
    damaged,
    grey,
)

# tifffile logs the damage that it reads past. Here it becomes the one line of an error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_SECONDS = {"ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "msec": 1e-3, "min": 60.0, "h": 3600.0}


@contextmanager
def read(path: Path) -> Iterator[Source]:
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        check_shape(path, first.imagelength, first.imagewidth)
        count, planes = _planes(path, tiff)
        channels, period_s, stamps_s = _layout(path, tiff, count)
        frames = count // channels
        pictures = (
            Picture(_merged(list(islice(planes, channels))), tick) for tick in range(frames)
        )
        yield Source(pictures, frames, 1 / period_s if period_s > 0 else None, stamps_s)


def _merged(channels: list[Pixels]) -> Pixels:
    if len(channels) == 1:
        return channels[0]
    return np.asarray(np.mean([grey(channel) for channel in channels], axis=0), np.float32)


def _planes(path: Path, tiff: tifffile.TiffFile) -> tuple[int, Iterator[Pixels]]:
    first, file = tiff.pages.first, tiff.filehandle
    stated, pages = _stated_planes(tiff), len(tiff.pages)
    check_count(path, max(stated, pages))
    # ImageJ describes only the first plane of a large stack, and the rest follow it directly.
    if pages == 1 < stated and first.is_final:
        held = (file.size - first.dataoffsets[0]) // first.nbytes
        if held < stated:
            raise damaged(path, held, stated)
        return stated, (_following_plane(tiff, index) for index in range(stated))
    file.seek(tiff.pages.next_page_offset or 0)
    if pages < stated or any(file.read(tiff.tiff.offsetsize)):
        last = tiff.pages[pages - 1]
        complete = last.dataoffsets[-1] + last.databytecounts[-1] <= file.size
        raise damaged(path, pages if complete else pages - 1, stated if stated > pages else None)
    return pages, (_plane(path, tiff.pages[index]) for index in range(pages))


def _stated_planes(tiff: tifffile.TiffFile) -> int:
    if tiff.imagej_metadata:
        return int(tiff.imagej_metadata.get("images", 1))
    description = tiff.pages.first.shaped_description
    if description:
        shape = tifffile.tifffile.shaped_description_metadata(description)["shape"]
        return int(math.prod(shape) // tiff.pages.first.size)
    return 1


def _following_plane(tiff: tifffile.TiffFile, index: int) -> Pixels:
    first = tiff.pages.first
    tiff.filehandle.seek(first.dataoffsets[0] + index * first.nbytes)
    flat = tiff.filehandle.read_array(f"{tiff.byteorder}{np.dtype(first.dtype).char}", first.size)
    return _samples_last(flat.reshape(first.shape), first.axes)


def _plane(path: Path, page: tifffile.TiffPage | tifffile.TiffFrame) -> Pixels:
    check_shape(path, *page.shaped[2:4])
    return _samples_last(page.asarray(maxworkers=1), page.axes)


def _samples_last(pixels: Pixels, axes: str) -> Pixels:
    return np.moveaxis(pixels, 0, -1) if axes == "SYX" else pixels


def _layout(path: Path, tiff: tifffile.TiffFile, planes: int) -> tuple[int, float, list[float]]:
    """Planes to a frame, the stated period or zero, and the time stamps if there are any."""
    stamps_s: list[float] = []
    period_s, channels, depths, times = 0.0, 1, 1, planes
    if meta := tiff.imagej_metadata:
        channels, depths, times = (int(meta.get(k, 1)) for k in ("channels", "slices", "frames"))
        # The "fps" beside it is only the speed of ImageJ's animation.
        period_s = float(meta.get("finterval", 0)) * _SECONDS.get(meta.get("tunit", "s"), 1.0)
    elif tiff.ome_metadata:
        images = _listed(tifffile.xml2dict(tiff.ome_metadata)["OME"].get("Image"))
        if len(images) == 1:
            meta = images[0]["Pixels"]
            depths, times = meta["SizeZ"], meta["SizeT"]
            channels = max(1, meta["SizeC"] // tiff.pages.first.samplesperpixel)
            period_s = _ome_seconds(meta, "TimeIncrement")
            listed = [plane for plane in _listed(meta.get("Plane")) if "DeltaT" in plane]
            stamps_s = [_ome_seconds(plane, "DeltaT") for plane in listed]
            if channels > 1 and depths * times > 1 and meta["DimensionOrder"][2:] in _BY_CHANNEL:
                raise InputError(f"{path} holds {channels} channels in turn. Export one of them.")
    if depths > 1 and times > 1:
        raise InputError(
            f"{path} holds {depths} focal planes at each of {times} times. Export one plane."
        )
    # A stack with one axis is a film, whatever the program that saved it called that axis.
    channels = channels if depths * times > 1 else 1
    return channels, period_s, stamps_s[::channels]


_BY_CHANNEL = ("TCZ", "TZC", "ZTC")


def _ome_seconds(element: dict[str, Any], key: str) -> float:
    return float(element.get(key, 0)) * _SECONDS.get(element.get(f"{key}Unit", "s"), 1.0)


def _listed(element: Any) -> list[dict[str, Any]]:
    return element if isinstance(element, list) else [element] if element else []
