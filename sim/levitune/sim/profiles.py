"""Radial profiles of spheres of any size and depth, from a table that fills as it is used."""

import math
from functools import lru_cache

import numpy as np

from levitune.base.values import Floats
from levitune.sim.diffraction import blur_um, contrast, reach_um
from levitune.sim.settings import Optics

_REFERENCE_RADIUS_UM = 7.5
_LOG_RADIUS_STEP = 0.025
_FADE_SAMPLES = 16


class Profiles:
    """Interpolates linearly in ln radius, and by cubics in defocus so that slopes are smooth."""

    def __init__(self, optics: Optics) -> None:
        self._optics = optics
        self.step_um = blur_um(optics) / 6
        self._defocus_step_um = 0.4 * optics.wavelength_um / optics.numerical_aperture**2
        self._table: dict[tuple[int, int], Floats] = {}

    def __call__(self, radius_um: Floats, defocus_um: Floats) -> Floats:
        """Contrast (spheres, distances), averaged over `defocus_um` (instants, spheres)."""
        size, larger = np.divmod(np.log(radius_um / _REFERENCE_RADIUS_UM) / _LOG_RADIUS_STEP, 1)
        plane, t = np.divmod(defocus_um / self._defocus_step_um, 1)
        catmull_rom = [
            -t * (1 - t) ** 2,
            2 + t**2 * (3 * t - 5),
            t * (1 + t * (4 - 3 * t)),
            -(t**2) * (1 - t),
        ]
        weight = np.array([1 - larger, larger])[:, None, None] * catmull_rom / (2 * len(t))
        # Complex numbers name the nodes, because they sort and compare as pairs.
        node = size + np.arange(2)[:, None, None, None]
        node = node + 1j * (plane + np.arange(-1, 3)[:, None, None])
        needed, column = np.unique(node, return_inverse=True)
        rows = [self._row(int(key.real), int(key.imag)) for key in needed.tolist()]
        table = np.zeros((len(rows), max(map(len, rows), default=0) + 1))
        for target, row in zip(table, rows, strict=True):
            target[: len(row)] = row
        mixture = np.zeros((len(radius_um), len(rows)))
        np.add.at(mixture, (np.arange(len(radius_um)), column.reshape(node.shape)), weight)
        return mixture @ table

    def _row(self, size: int, plane: int) -> Floats:
        if (size, plane) not in self._table:
            radius_um = _REFERENCE_RADIUS_UM * math.exp(size * _LOG_RADIUS_STEP)
            defocus_um = plane * self._defocus_step_um
            distance_um = np.arange(0, reach_um(self._optics, radius_um, defocus_um), self.step_um)
            row = contrast(self._optics, radius_um, defocus_um, distance_um)
            row[-_FADE_SAMPLES:] *= np.linspace(1, 0, _FADE_SAMPLES)
            self._table[size, plane] = row
        return self._table[size, plane]


@lru_cache(maxsize=8)
def profiles_for(optics: Optics) -> Profiles:
    return Profiles(optics)
