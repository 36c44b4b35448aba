"""The simulated rig as its instruments see it: an output to switch and frames to expose."""

import numpy as np

from levitune.base.values import Floats
from levitune.sim.cell import Cell, Path
from levitune.sim.frames import EXPOSURE_INSTANTS, Microscope
from levitune.sim.render import Image
from levitune.sim.settings import Simulation

_LONG_WAIT_S = 60.0
_THERMOMETER_SEES, _THERMOMETER_NOISE_K = 0.8, 0.02  # it sits on the lid, and not in the water


class VirtualRig:
    """Its clock moves only in `advance_to` and `expose`, however long the computer takes."""

    def __init__(self, simulation: Simulation, seed: int) -> None:
        self.simulation = simulation
        self.cell = Cell(simulation, seed)
        self._microscope = Microscope(self.cell)
        self._sensor_rng = self.cell.stream("sensor")
        self._thermometer_rng = self.cell.stream("thermometer")
        self._frequency_hz = 0.0
        self._field_from_s = np.inf
        self._holding = False

    @property
    def now_s(self) -> float:
        return self.cell.time_s

    @property
    def output_on(self) -> bool:
        return bool(self._field_from_s < np.inf)

    def begin_experiment(self, completed: int | None = None, elapsed_s: float = 0.0) -> None:
        """Given how far the run has come, a rig that was started afresh catches up with it."""
        if elapsed_s > self.now_s:
            self.cell.drift(np.array([elapsed_s - self.now_s]))
        if completed is not None:
            self.cell.experiments = completed
        self.cell.begin_experiment()
        self._sensor_rng = self.cell.stream("sensor")
        self._holding = True

    def tune(self, frequency_hz: float) -> None:
        self._frequency_hz = frequency_hz

    def set_amplitude(self, amplitude_vpp: float) -> None:
        self.cell.amplitude_vpp = amplitude_vpp

    def switch(self, on: bool) -> None:
        if not on:
            self._field_from_s = np.inf
        elif not self.output_on:
            self._field_from_s = self.now_s + self.cell.draw_onset_s()

    def read_thermometer_k(self) -> float:
        seen_k = self.simulation.temperature_k + _THERMOMETER_SEES * self.cell.warming_k
        return float(self._thermometer_rng.normal(seen_k, _THERMOMETER_NOISE_K))

    def advance_to(self, time_s: float) -> None:
        if time_s > self.now_s + _LONG_WAIT_S:
            self.cell.wait(time_s - 1 - self.now_s, self._frequency_hz * self.output_on)
        if time_s > self.now_s:
            self._follow(np.array([time_s]))

    def expose(self, middle_s: float | None = None) -> Image:
        """The frame around this time, by default the present one."""
        self._holding = False
        instants_s = self.simulation.optics.exposure_s * EXPOSURE_INSTANTS
        instants_s += self.now_s if middle_s is None else middle_s
        path = self._follow(np.maximum(instants_s, self.now_s))
        return self._microscope.frame(path.defocus_um, path.position_um[1], self._sensor_rng)

    def _follow(self, times_s: Floats) -> Path:
        assisted = self._holding and self.simulation.hold_on_resonance
        frequency_hz = self.cell.resonance_hz if assisted else self._frequency_hz
        return self.cell.follow(times_s - self.now_s, frequency_hz, self._field_from_s - self.now_s)
