"""Tracers that meet and stay together."""

import math

import numpy as np
from numpy.typing import NDArray

from levitune.base.values import Floats
from levitune.sim.settings import Simulation
from levitune.sim.spheres import Spheres, touching


class Clumping:
    """The seed alone says who joins whom and when, so a restarted rig has the same clumps."""

    def __init__(self, simulation: Simulation, spheres: Spheres, rng: np.random.Generator) -> None:
        self._spheres, self._diameter_um, self._rng = spheres, simulation.diameter_um, rng
        lifetime_s = simulation.clumping_half_life_s / math.log(2)
        self._interval_s = lifetime_s / max(len(spheres.kind), 1)
        self._next_s = rng.exponential(self._interval_s)

    def advance(self, time_s: float, leader: NDArray[np.intp], position_um: Floats) -> None:
        """Attach, in place, each single tracer whose time has come to its nearest neighbour."""
        while self._next_s <= time_s and len(leader) > 1:
            single = np.bincount(leader)[leader] == 1
            free = single & (self._spheres.kind != "stuck")
            if not free.any():
                return
            self._next_s += self._rng.exponential(self._interval_s)
            sphere = self._rng.integers(len(leader))
            home_um = self._spheres.position_um[leader]
            gaps_um = np.linalg.norm(home_um - home_um[sphere], axis=1)
            gaps_um[sphere] = np.inf
            nearest = np.argmin(gaps_um)
            # A pair of singles costs two tracers, so it forms half as often.
            if free[sphere] and not (single[nearest] and self._rng.random() < 0.5):
                clump_um = position_um[leader == leader[nearest]]
                position_um[sphere] = touching(clump_um, self._diameter_um, self._rng)
                leader[sphere] = leader[nearest]
