"""The partially coherent image of one sphere, by the angular spectrum.

The sphere is a thin screen. Each point of the condenser lights it with a tilted plane wave, the
objective passes the part of the spectrum inside its aperture, and the intensities add (Abbe). By
symmetry, a whole ring of the condenser gives the azimuthal mean of the image from one point on it.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import i0e, j0

from levitune.base.values import Floats
from levitune.sim.settings import Optics

WATER_INDEX = 1.333
POLYSTYRENE_INDEX = 1.59
_RING_QUADRATURE = np.polynomial.legendre.leggauss(8)
_FRINGES_KEPT = 5


def sampling_um(optics: Optics) -> float:
    """Fine enough that whatever aliases is removed by `blur_um`."""
    return optics.wavelength_um / (3.5 * optics.numerical_aperture)


def blur_um(optics: Optics) -> float:
    """The sd of a Gaussian that stands for the pixel's area and the lens's imperfections."""
    return math.hypot(optics.pixel_um / math.sqrt(12), sampling_um(optics))


def reach_um(optics: Optics, radius_um: float, defocus_um: float) -> float:
    """How far from its centre a sphere changes the image."""
    slope = math.tan(math.asin(optics.numerical_aperture / WATER_INDEX))
    fringes_um = _FRINGES_KEPT * optics.wavelength_um / optics.numerical_aperture
    return radius_um + abs(defocus_um) * slope + fringes_um + 2 * blur_um(optics)


def contrast(optics: Optics, radius_um: float, defocus_um: float, distance_um: Floats) -> Floats:
    """The change in intensity at distances from the centre, as a share of the illumination.

    Positive defocus puts the focal plane on the objective's side of the sphere.
    """
    step_um = sampling_um(optics)
    side = fft.next_fast_len(math.ceil(2.5 * reach_um(optics, radius_um, defocus_um) / step_um))
    index = np.rint(fft.fftfreq(side) * side).astype(np.intp)
    fx, fy = np.meshgrid(index / (side * step_um), index / (side * step_um))
    cutoff = optics.numerical_aperture / optics.wavelength_um
    # An edge one sample wide keeps the pupil's area true on any grid.
    pupil = np.clip((cutoff - np.hypot(fx, fy)) * side * step_um + 0.5, 0, 1)
    passed = pupil > 0
    fx, fy = fx[passed], fy[passed]
    transfer = pupil[passed] * _propagator(optics, fx**2 + fy**2, defocus_um) / step_um**2

    change = np.zeros((side, side))
    spectrum = np.zeros((side, side), np.complex64)
    for tilt, weight in zip(*_condenser(optics.coherence * cutoff), strict=True):
        screen = np.interp(np.hypot(fx - tilt, fy), *_screen_spectrum(optics, radius_um))
        spectrum[passed] = screen * transfer
        direct = np.exp(2j * np.pi * tilt * index * step_um)
        direct *= _propagator(optics, np.asarray(tilt**2), defocus_um)
        direct *= optics.appearance != "bright"
        change += weight * (np.abs(fft.ifft2(spectrum) + direct) ** 2 - np.abs(direct) ** 2)

    squares, ring_of = np.unique(index**2 + index[:, None] ** 2, return_inverse=True)
    rings = np.bincount(ring_of.ravel(), change.ravel() * step_um**2).astype(float)
    return _blurred(np.sqrt(squares) * step_um, rings, distance_um, blur_um(optics))


def _propagator(
    optics: Optics, frequency_squared: Floats, distance_um: float
) -> NDArray[np.complex128]:
    along = np.sqrt((WATER_INDEX / optics.wavelength_um) ** 2 - frequency_squared)
    return np.asarray(np.exp(2j * np.pi * along * distance_um))


def _condenser(largest_tilt: float) -> tuple[Floats, Floats]:
    """The spatial frequency and the share of the light of each ring."""
    nodes, weights = _RING_QUADRATURE
    return largest_tilt * (nodes + 1) / 2, weights * (nodes + 1) / 2


@lru_cache(maxsize=256)
def _screen_spectrum(optics: Optics, radius_um: float) -> tuple[Floats, NDArray[np.complex128]]:
    """The Hankel transform of what the sphere adds to the light, against spatial frequency."""
    highest = 2.2 * optics.numerical_aperture / optics.wavelength_um
    frequency = np.linspace(0, highest, 64 + math.ceil(40 * radius_um * highest))
    # In the polar angle, the thickness has no infinite slope at the rim.
    steps = 128 + math.ceil(8 * radius_um / optics.wavelength_um)
    angle = (np.arange(steps) + 0.5) * (np.pi / 2 / steps)
    across_um, half_thickness_um = radius_um * np.sin(angle), radius_um * np.cos(angle)
    delay = 2 * half_thickness_um * (POLYSTYRENE_INDEX - WATER_INDEX) / optics.wavelength_um
    added = {"dark": -1 + 0j, "bright": 1 + 0j, "ringed": np.exp(2j * np.pi * delay) - 1}
    area = 2 * np.pi * across_um * half_thickness_um * (np.pi / 2 / steps)
    bessel = j0(2 * np.pi * np.outer(frequency, across_um))
    return frequency, bessel @ (added[optics.appearance] * area)


def _blurred(ring_um: Floats, light: Floats, distance_um: Floats, sd_um: float) -> Floats:
    """Thin rings of light, each convolved with a Gaussian, summed at each distance."""
    # Rings much closer together than the blur are shared between the nodes of a fine grid.
    place = ring_um / (sd_um / 8)
    below, above_share = place.astype(np.intp), place % 1
    merged = np.bincount(
        np.r_[below, below + 1], np.r_[light * (1 - above_share), light * above_share]
    )
    node, distance = np.arange(len(merged)) / 8, distance_um[:, None] / sd_um
    near = np.nonzero(np.abs(distance - node) < 5)
    node, distance = node[near[1]], distance[near[0], 0]
    kernel = np.exp(-((distance - node) ** 2) / 2) * i0e(distance * node) / (2 * np.pi * sd_um**2)
    return np.asarray(np.bincount(near[0], kernel * merged[near[1]], len(distance_um)), np.float64)
