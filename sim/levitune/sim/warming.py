"""How the cell warms, by itself and from the drive, and how its resonance wanders."""

import math

import numpy as np

from levitune.base.values import Floats
from levitune.sim.settings import Simulation

_WANDER_STEP_S = 2.0
_WANDER_BLOCK = 2048
_HOUR_S = 3600.0


class Warming:
    """Shifts of the resonance, in hertz. Only the drive's heat depends on more than the time."""

    def __init__(self, simulation: Simulation, rng: np.random.Generator) -> None:
        self._simulation, self._rng = simulation, rng
        self._heat_hz = 0.0
        self._walk = np.zeros(1)

    def thermal_hz(self, time_s: float) -> float:
        """Now, which is `time_s`."""
        return self._heat_hz + float(self._warm_up_hz(np.array([time_s]))[0])

    def advance(self, start_s: float, steps_s: Floats, power: Floats) -> Floats:
        """Heat for each step, at a share of the reference power. Returns `thermal_hz` in each."""
        simulation = self._simulation
        thermal_hz = self._warm_up_hz(start_s + steps_s.cumsum() - steps_s / 2)
        if simulation.heating_hz:
            for step, share in enumerate(-np.expm1(-steps_s / simulation.heating_s)):
                change_hz = share * (simulation.heating_hz * power[step] - self._heat_hz)
                thermal_hz[step] += self._heat_hz + change_hz / 2
                self._heat_hz += float(change_hz)
        return thermal_hz

    def wander_hz(self, time_s: Floats) -> Floats:
        if not self._simulation.wander_hz:
            return np.zeros(len(time_s))
        index, share = np.divmod(time_s / _WANDER_STEP_S, 1)
        before = index.astype(np.intp)
        while len(self._walk) < before.max() + 2:
            more = self._walk[-1] + self._rng.standard_normal(_WANDER_BLOCK).cumsum()
            self._walk = np.concatenate([self._walk, more])
        walk = (1 - share) * self._walk[before] + share * self._walk[before + 1]
        return np.asarray(self._simulation.wander_hz * math.sqrt(_WANDER_STEP_S / _HOUR_S) * walk)

    def _warm_up_hz(self, time_s: Floats) -> Floats:
        return -self._simulation.warm_up_hz * np.expm1(-time_s / self._simulation.warm_up_s)
