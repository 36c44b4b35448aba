"""Single images, and folders of numbered images."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imageio.v3 as iio
import numpy as np

from levitune.base.errors import InputError
from levitune.vision.formats import tiff
from levitune.vision.formats.source import (
    Picture,
    Pixels,
    Source,
    check_count,
    check_shape,
    damaged,
)

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm")
_NUMBER = re.compile(r"[0-9]+")


@contextmanager
def read(path: Path) -> Iterator[Source]:
    files, ignored = _sequence(path) if path.is_dir() else ([path], [])
    check_count(path, len(files))
    _image(files[0], 0, len(files))  # A folder of stacks is refused before a rate is asked for.
    pictures = (
        Picture(_image(file, index, len(files)), tick)
        for index, (file, tick) in enumerate(zip(files, _ticks(files), strict=True))
    )
    yield Source(pictures, len(files), ignored=ignored)


def _sequence(folder: Path) -> tuple[list[Path], list[str]]:
    """The largest family of images whose names differ only in numbers, and the other names."""
    entries = list(folder.iterdir())
    families = defaultdict(list)
    for file in entries:
        if file.suffix.lower() in SUFFIXES + TIFF_SUFFIXES and not file.name.startswith("."):
            families[_NUMBER.sub("#", file.name.lower())].append(file)
    if not families:
        raise InputError(f"{folder} holds no images. To read a video in it, name that file.")
    name, *others = sorted(families, key=lambda name: -len(families[name]))
    if others and len(families[others[0]]) == len(families[name]):
        raise InputError(
            f"{folder} holds no single numbered sequence: {name} and {others[0]} have as many "
            "images. Put one sequence in a folder of its own."
        )
    files = sorted(families[name], key=_numbers)
    return files, sorted(file.name for file in set(entries) - set(files))


def _numbers(file: Path) -> list[int]:
    return [int(number) for number in _NUMBER.findall(file.stem)]


def _ticks(files: list[Path]) -> list[int]:
    """Where one number counts the frames, a number that is missing is a dropped frame."""
    counters = [c for c in zip(*map(_numbers, files), strict=True) if c[0] != c[-1]]
    if len(counters) == 1:
        counter = [number - counters[0][0] for number in counters[0]]
        steps = sorted(np.diff(counter).tolist())
        step = steps[0]
        if 0 < step == steps[(len(steps) - 1) // 2] and not any(s % step for s in steps):
            return [number // step for number in counter]
    return list(range(len(files)))


def _image(file: Path, index: int, count: int) -> Pixels:
    try:
        if file.suffix.lower() in TIFF_SUFFIXES:
            with tiff.read(file) as source:
                if source.count != 1:
                    raise InputError(f"{file} is a stack, not one frame. Name it, not its folder.")
                return next(source.pictures).pixels
        with iio.imopen(file, "r", plugin="pillow") as image:
            check_shape(file, *image.properties(index=0).shape[:2])
            return image.read(index=0)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # Decoders have no common error for bad data.
        raise damaged(file, index, count) from error
