"""The camera's newest frame as a picture, for focusing by the live page."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LONGEST_SIDE_PX = 1280


def write_view(path: Path, image: NDArray[Any]) -> None:
    """Not synced: it is replaced several times a second, and is no part of the record."""
    import imageio.v3 as iio

    step = -(-max(image.shape) // _LONGEST_SIDE_PX)
    shown = image[::step, ::step].astype(np.float32)
    # Black stays black, so that the contrast on the screen is the contrast in the cell.
    white = 1.1 * float(np.quantile(shown[::2, ::2], 0.9995)) or 1.0
    picture = np.clip(shown * (255 / white), 0, 255).astype(np.uint8)
    partial = path.with_name(path.name + ".partial")
    with suppress(PermissionError):  # on Windows, while the page reads the last one
        iio.imwrite(partial, picture, extension=".png", compress_level=1)
        partial.replace(path)
