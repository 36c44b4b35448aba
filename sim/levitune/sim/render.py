"""Camera frames of spheres at given places and depths, and the limit to what they can tell."""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from levitune.base.compiled import compiled
from levitune.base.values import Floats
from levitune.sim.diffraction import reach_um
from levitune.sim.profiles import profiles_for
from levitune.sim.settings import Optics

Image = NDArray[Any]
_DIM_GROUND = 0.15


def render_spheres(
    shape: tuple[int, int],
    x_px: ArrayLike,
    y_px: ArrayLike,
    defocus_um: ArrayLike,
    radius_um: ArrayLike = 7.5,
    optics: Optics | None = None,
    rng: np.random.Generator | None = None,
) -> Image:
    """A frame of (height, width), in counts: with noise and as integers if `rng` is given.

    Defocus is the distance below the focal plane. Given as (instants, spheres), it is averaged
    over the instants, as in an exposure. Pixel centres are at whole coordinates.
    """
    optics = optics or Optics()
    x, y, radius, defocus = np.broadcast_arrays(x_px, y_px, radius_um, np.atleast_2d(defocus_um))
    profiles = profiles_for(optics)
    light = _illumination(shape, optics)
    image = light * np.float32(_DIM_GROUND if optics.appearance == "bright" else 1)
    _paint(
        image,
        light,
        x[0].astype(float),
        y[0].astype(float),
        (1 - optics.stray_light) * profiles(radius[0].astype(float), defocus.astype(float)),
        optics.pixel_um / profiles.step_um,
    )
    return image if rng is None else _detect(image, optics, rng)


def depth_bound_um(
    defocus_um: float, radius_um: float = 7.5, optics: Optics | None = None
) -> float:
    """The Cramér–Rao bound on depth from one frame, if all else about the sphere is known."""
    optics = (optics or Optics()).model_copy(update={"uneven_light": 0.0})
    half = math.ceil(reach_um(optics, radius_um, defocus_um) / optics.pixel_um) + 2
    nearer, image, deeper = (
        render_spheres((2 * half, 2 * half), half - 0.3, half - 0.2, z, radius_um, optics)
        for z in (defocus_um - 0.25, defocus_um, defocus_um + 0.25)
    )
    per_electron, read_variance = _sensor(optics)
    variance = per_electron * image + read_variance + 1 / 12
    return float(np.sum(((deeper - nearer) / 0.5) ** 2 / variance) ** -0.5)


def _sensor(optics: Optics) -> tuple[float, float]:
    """Counts for one electron, and the variance of the read noise in counts."""
    per_electron = (2**optics.bits - 1) / optics.full_scale_electrons
    return per_electron, (per_electron * optics.read_noise_electrons) ** 2


@lru_cache(maxsize=4)
def _illumination(shape: tuple[int, int], optics: Optics) -> Image:
    """A lamp that is a little off centre."""
    y, x = np.linspace(-0.4, 0.6, shape[0])[:, None], np.linspace(-0.65, 0.35, shape[1])
    light = 1 - optics.uneven_light * (x**2 + y**2) / (0.6**2 + 0.65**2)
    return np.asarray(light * optics.background * (2**optics.bits - 1) / light.mean(), np.float32)


@cache
def _normal_quantiles() -> Image:
    return np.asarray(ndtri((np.arange(2**16) + 0.5) / 2**16), np.float32)


def _detect(image: Image, optics: Optics, rng: np.random.Generator) -> Image:
    """Shot and read noise, in their normal limit. Looking it up is faster than drawing it."""
    draws = rng.bit_generator.random_raw(image.size // 4 + 1).view(np.uint16)
    frame = np.empty(image.shape, np.uint8 if optics.bits == 8 else np.uint16)
    sensor = np.array([*_sensor(optics), 2**optics.bits - 1], np.float32)
    _digitise(frame.ravel(), image.ravel(), _normal_quantiles().take(draws), sensor)
    return frame


@compiled
def _digitise(frame: Image, image: Image, normal: Image, sensor: Image) -> None:
    per_electron, read_variance, top = sensor
    zero, half = np.float32(0), np.float32(0.5)
    for pixel in range(len(frame)):
        noise = np.sqrt(per_electron * max(image[pixel], zero) + read_variance) * normal[pixel]
        frame[pixel] = min(max(image[pixel] + noise + half, zero), top)


@compiled
def _paint(
    image: Image, light: Image, x_px: Floats, y_px: Floats, profiles: Floats, samples_per_px: float
) -> None:
    height, width = image.shape
    last = profiles.shape[1] - 1
    reach_px = last / samples_per_px
    for sphere in range(len(x_px)):
        x, y, profile = x_px[sphere], y_px[sphere], profiles[sphere]
        for row in range(max(int(y - reach_px), 0), min(int(y + reach_px) + 1, height)):
            for column in range(max(int(x - reach_px), 0), min(int(x + reach_px) + 1, width)):
                place = math.sqrt((column - x) ** 2 + (row - y) ** 2) * samples_per_px
                if place < last:
                    below = int(place)
                    slope = profile[below + 1] - profile[below]
                    change = profile[below] + (place - below) * slope
                    image[row, column] += light[row, column] * change
