"""The rate and the node against frequency, tuned so that the curve has the peak in the settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from levitune.base.errors import InputError
from levitune.base.values import Floats
from levitune.sim.settings import Peak, Simulation
from levitune.sim.stack import WATER, Stack, standing_wave

_TOLERANCE = 1e-5  # in half widths
_MOST_STEPS = 40


@dataclass(frozen=True)
class Response:
    """A stack is scaled in size to move its resonance, and in loss to change its width."""

    simulation: Simulation
    size: float = 1.0
    loss: float = 1.0
    mode_top: float = 1.0
    """The height of the mode alone, before the floor is added."""
    gain: float = 1.0

    def rate_per_s(self, frequency_hz: Floats) -> Floats:
        """The geometric mean over the view, at the node."""
        rate, second = self.first_peak(frequency_hz), self.simulation.second_peak
        if second:
            rate = rate + second.peak_rate_per_s * _lorentzian(second, frequency_hz, 1.0)
        return rate

    def first_peak(self, frequency_hz: Floats) -> Floats:
        simulation = self.simulation
        share = simulation.floor_share
        tilt = (frequency_hz / simulation.resonance_hz) ** simulation.drive_exponent
        shape = (1 - share) * tilt * self.mode(frequency_hz) / self.mode_top + share
        return np.asarray(self.gain * shape)

    def mode(self, frequency_hz: Floats) -> Floats:
        stack, scaled_hz = self.simulation.stack, frequency_hz * self.size
        if stack is None:
            return _lorentzian(self.simulation, scaled_hz, self.loss)
        # The rate goes as k² times the energy.
        return standing_wave(stack, scaled_hz, self.loss).energy_j_m3 * scaled_hz**2

    def node_um(self, frequency_hz: Floats) -> Floats:
        """As a depth below the middle of the fluid."""
        stack = self.simulation.stack
        if stack is None:
            return np.zeros(len(frequency_hz))
        return standing_wave(stack, frequency_hz * self.size, self.loss).node_um * self._stretch

    @property
    def half_gap_um(self) -> float:
        simulation = self.simulation
        if simulation.stack is None:
            return 1e6 * simulation.sound_speed_m_s / simulation.resonance_hz / 4
        return simulation.stack.water_um * self._stretch / 2

    @property
    def _stretch(self) -> float:
        return self.size * self.simulation.sound_speed_m_s / WATER[1]


@lru_cache(maxsize=32)
def tune(simulation: Simulation) -> Response:
    wanted_hz, width_hz = simulation.resonance_hz, simulation.half_width_hz
    response = Response(simulation)
    if simulation.stack:
        own = half_wave_peak(simulation.stack)
        size = own.resonance_hz / wanted_hz
        response = replace(response, size=size, loss=width_hz * size / own.half_width_hz)
    for _ in range(_MOST_STEPS):
        response = replace(response, mode_top=float(response.mode(np.array([wanted_hz]))[0]))
        peak = describe(response.first_peak, wanted_hz, width_hz)
        if peak is None:
            break
        errors_hz = peak.resonance_hz - wanted_hz, peak.half_width_hz - width_hz
        if np.abs(errors_hz).max() < _TOLERANCE * width_hz:
            return replace(response, gain=simulation.peak_rate_per_s / peak.peak_rate_per_s)
        response = replace(
            response,
            size=response.size * peak.resonance_hz / wanted_hz,
            loss=response.loss * (width_hz / peak.half_width_hz) ** 0.8,
        )
    raise InputError(
        f"the simulated cell cannot have a peak with a half width of {width_hz:g} Hz at "
        f'{wanted_hz:g} Hz; narrow simulation.half_width_hz, or set simulation.cell = "textbook"'
    )


def half_wave_peak(stack: Stack) -> Peak:
    """The stack's strongest resonance near that of half a wave in its water."""
    frequency_hz = 0.5e6 * WATER[1] / stack.water_um * np.linspace(0.85, 1.15, 1501)
    energy = standing_wave(stack, frequency_hz).energy_j_m3
    width_hz = (energy > energy.max() / 2).mean() * np.ptp(frequency_hz) / 2
    peak = describe(
        lambda f: standing_wave(stack, f).energy_j_m3, frequency_hz[energy.argmax()], width_hz
    )
    if peak is None:
        raise InputError("simulation.stack has no resonance near half a wave in its water")
    return peak


def describe(curve: Callable[[Floats], Floats], near_hz: float, width_hz: float) -> Peak | None:
    """The top of a curve, its place, and half its width at half that height, if it has them."""
    frequency_hz = near_hz + width_hz * np.linspace(-6, 6, 601)
    frequency_hz = frequency_hz[frequency_hz > 0.1 * near_hz]
    spline = CubicSpline(frequency_hz, curve(frequency_hz), extrapolate=False)
    turns_hz = spline.derivative().roots()
    turns_hz = turns_hz[np.abs(turns_hz - near_hz) < 3 * width_hz]
    if not len(turns_hz):
        return None
    top_hz = turns_hz[spline(turns_hz).argmax()]
    top = float(curve(np.array([top_hz]))[0])
    halves_hz = spline.solve(top / 2)
    below, above = halves_hz[halves_hz < top_hz], halves_hz[halves_hz > top_hz]
    if not (len(below) and len(above)):
        return None
    return Peak(peak_rate_per_s=top, resonance_hz=top_hz, half_width_hz=(above[0] - below[-1]) / 2)


def truth(simulation: Simulation) -> dict[str, float]:
    """The curve's strongest peak, at the start."""
    peak: Peak = simulation
    if second := simulation.second_peak:
        peak = max(simulation, second, key=lambda each: each.peak_rate_per_s)
        peak = describe(tune(simulation).rate_per_s, peak.resonance_hz, peak.half_width_hz) or peak
    return {
        "peak_rate_per_s": peak.peak_rate_per_s,
        "resonance_hz": peak.resonance_hz,
        "half_width_hz": peak.half_width_hz,
        "spread": simulation.spread,
    }


def _lorentzian(peak: Peak, frequency_hz: Floats, loss: float) -> Floats:
    return 1 / (1 + ((frequency_hz - peak.resonance_hz) / (loss * peak.half_width_hz)) ** 2)
