"""The rate and the energy that a state predicts. States have their unknowns along the last axis."""

from dataclasses import dataclass

import numpy as np

from levitune.base.values import Floats
from levitune.resonance.follower.mixture import (
    BEND,
    ENERGY_SLOPE,
    EXPONENT,
    MOBILITY_SLOPE,
    OFFSET,
    SHIFT,
    TILT,
    TOP,
    WIDTH,
    WIDTH_SLOPE,
    Mixture,
)

SHIFT_PER_KELVIN = 0.0014
"""In the logarithm of the frequency. Computed stacks with water in them give 0.0010 to 0.0016."""
_TILT_LEVELS_OFF, _BEND_LEVELS_OFF, _DOUBT_LEVELS_OFF = 6.0, 8.0, 10.0  # in half widths
_TAIL_DOUBT = 0.01
_STEP = 1e-4


def departures(detuning: Floats) -> tuple[Floats, Floats]:
    """What a unit of tilt and of bend add to ln λ. Neither moves the top or changes the width."""
    square = detuning**2
    share = square / (1 + square)
    return (
        share * detuning / np.sqrt(1 + square / _TILT_LEVELS_OFF**2),
        share * (square - 1) / (1 + square / _BEND_LEVELS_OFF**2),
    )


def tail_sd(detuning: Floats) -> Floats:
    """Of ln λ, for what those two terms miss."""
    return _TAIL_DOUBT * detuning**2 / (1 + (detuning / _DOUBT_LEVELS_OFF) ** 2)


@dataclass(frozen=True)
class Origin:
    """The calibration's resonance and amplitude, from which a state counts."""

    frequency_hz: float
    amplitude_vpp: float

    @property
    def hz_per_shift(self) -> float:
        return SHIFT_PER_KELVIN * self.frequency_hz

    def hz(self, shift: Floats) -> Floats:
        return self.frequency_hz + self.hz_per_shift * shift

    def half_width_hz(self, states: Floats) -> Floats:
        return np.exp(states[..., WIDTH] + states[..., WIDTH_SLOPE] * states[..., SHIFT])

    def half_width(self, mixture: Mixture) -> float:
        """The typical one, as a shift."""
        return float(mixture.weight @ self.half_width_hz(mixture.mean)) / self.hz_per_shift

    def detuning(self, states: Floats, frequency_hz: Floats | float) -> Floats:
        return (frequency_hz - self.hz(states[..., SHIFT])) / self.half_width_hz(states)

    def log_top(self, states: Floats, amplitude_vpp: float) -> Floats:
        """The energy on resonance, as the ln λ that it gave when the cell was calibrated."""
        by_amplitude = states[..., EXPONENT] * np.log(amplitude_vpp / self.amplitude_vpp)
        by_shift = states[..., ENERGY_SLOPE] * states[..., SHIFT]
        return np.asarray(states[..., TOP] + by_shift + by_amplitude)

    def log_share(self, states: Floats, frequency_hz: Floats | float) -> Floats:
        """Of the top."""
        return _log_share(states, self.detuning(states, frequency_hz))

    def log_top_rate(self, states: Floats, amplitude_vpp: float) -> Floats:
        """The mean ln λ that the tracers in view would show on resonance."""
        mobility = states[..., MOBILITY_SLOPE] * states[..., SHIFT]
        return np.asarray(self.log_top(states, amplitude_vpp) + mobility + states[..., OFFSET])

    def log_rate(
        self, states: Floats, frequency_hz: Floats | float, amplitude_vpp: float
    ) -> Floats:
        return self.log_top_rate(states, amplitude_vpp) + self.log_share(states, frequency_hz)

    def slopes(self, states: Floats, frequency_hz: float, amplitude_vpp: float) -> Floats:
        """Of `log_rate`, by every unknown but the shift."""
        detuning, shift = self.detuning(states, frequency_hz), states[..., SHIFT]
        wider, narrower = (_log_share(states, detuning * np.exp(s)) for s in (-_STEP, _STEP))
        slopes = np.zeros(states.shape)
        slopes[..., TOP] = slopes[..., OFFSET] = 1.0
        slopes[..., EXPONENT] = np.log(amplitude_vpp / self.amplitude_vpp)
        slopes[..., TILT], slopes[..., BEND] = departures(detuning)
        slopes[..., WIDTH] = (wider - narrower) / (2 * _STEP)
        slopes[..., WIDTH_SLOPE] = slopes[..., WIDTH] * shift
        slopes[..., ENERGY_SLOPE] = slopes[..., MOBILITY_SLOPE] = shift
        return slopes


def _log_share(states: Floats, detuning: Floats) -> Floats:
    tilt, bend = departures(detuning)
    return np.asarray(states[..., TILT] * tilt + states[..., BEND] * bend - np.log1p(detuning**2))
