"""What every reader gives, and the refusals that they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from levitune.base.errors import InputError
from levitune.vision.settings import MAX_FRAME_PIXELS, MAX_FRAMES

Pixels = NDArray[Any]


class Picture(NamedTuple):
    """A frame as the file holds it."""

    pixels: Pixels
    tick: int
    """Frame periods since the first frame. A dropped frame takes a tick too."""
    playback_s: float | None = None


@dataclass(frozen=True)
class Source:
    """An open file or folder. Nothing is decoded until ``pictures`` is read."""

    pictures: Iterator[Picture]
    count: int | None
    frame_rate_hz: float | None = None
    stamps_s: Sequence[float] = ()
    """The camera's own time for each frame."""
    ignored: Sequence[str] = ()


def damaged(path: Path, index: int, count: int | None = None) -> InputError:
    """The error for a frame that cannot be read. People count frames from 1."""
    total = f" of {count}" if count else ""
    return InputError(
        f"{path} is truncated or damaged at frame {index + 1}{total}. Copy or export it again."
    )


def check_shape(path: Path | str, height: int, width: int) -> None:
    """Refuse a frame before memory is spent on it."""
    if height * width > MAX_FRAME_PIXELS:
        raise InputError(
            f"{path} has frames of {width} × {height} pixels, "
            f"and the limit is {MAX_FRAME_PIXELS:,} pixels. Crop or bin them."
        )


def check_count(path: Path, count: int) -> None:
    if count > MAX_FRAMES:
        raise InputError(f"{path} has more than {MAX_FRAMES:,} frames, the limit. Split it.")


def grey(pixels: Pixels) -> Pixels:
    """Luminance (H, W) in native byte order, from grey or colour, with or without alpha."""
    if pixels.dtype.kind == "b":
        pixels = pixels.astype(np.uint8)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[..., 0]
    luminance: Pixels = pixels[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)
    return luminance if pixels.dtype.kind == "f" else np.rint(luminance).astype(pixels.dtype)
