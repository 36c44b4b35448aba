"""Kepler's equation, and the two curves of which any orbit's signal is a linear combination."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from levitune.base.compiled import compiled, compiled_inline
from levitune.base.values import Floats

MAX_ECCENTRICITY = 0.99

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(9))
_STEPS_SUFFICE = (0.6, 0.97)  # the eccentricities up to which one step, and two, reach 1e-9 rad


class Shapes(NamedTuple):
    """Orbits without their amplitudes. Draws run along the last axis, and any planets before it."""

    period_d: Floats
    eccentricity: Floats
    phase: Floats
    """The mean anomaly at the series' epoch, in turns."""

    def take(self, index: int | slice | np.ndarray) -> "Shapes":
        return Shapes(*(column[..., index] for column in self))


def orbit_basis(
    time_d: ArrayLike,
    period_d: ArrayLike,
    eccentricity: ArrayLike,
    phase: ArrayLike,
    *,
    velocity: bool = True,
) -> Floats:
    """Shape (orbits, 2, times). `phase` is the mean anomaly at time zero, in turns.

    For velocity the curves are cos ν + e and sin ν, with ν the true anomaly. For position they are
    the coordinates in the orbit's plane, cos E − e and √(1 − e²) sin E.
    """
    orbits = np.array(np.broadcast_arrays(1 / np.asarray(period_d), eccentricity, phase), float)
    times = np.array(time_d, dtype=float, ndmin=1)
    basis = np.empty((orbits.size // 3, 2, len(times)))
    _fill_basis(times, orbits.reshape(3, -1), velocity, basis)
    return basis


def radial_velocity(
    time_d: ArrayLike,
    period_d: ArrayLike,
    eccentricity: ArrayLike,
    semi_amplitude_m_s: ArrayLike,
    argument_rad: ArrayLike,
    periastron_time_d: ArrayLike,
) -> Floats:
    """K [cos(ν + ω) + e cos ω], with shape (times, orbits); ω is that of the star's orbit."""
    phase = -np.asarray(periastron_time_d) / np.asarray(period_d)
    cosine, sine = orbit_basis(time_d, period_d, eccentricity, phase).transpose(1, 2, 0)
    shape = np.cos(argument_rad) * cosine - np.sin(argument_rad) * sine
    return np.asarray(np.asarray(semi_amplitude_m_s) * shape)


@compiled_inline
def _sine_cosine(angle: float) -> tuple[float, float]:
    """For angles from 0 to π. Unlike the C library's, a polynomial lets the loop vectorise."""
    x = 0.5 * math.pi - angle
    q, s, c = x * x, _SINE, _COSINE
    odd = s[4] + q * (s[5] + q * (s[6] + q * s[7]))
    odd = s[0] + q * (s[1] + q * (s[2] + q * (s[3] + q * odd)))
    even = c[4] + q * (c[5] + q * (c[6] + q * (c[7] + q * c[8])))
    return c[0] + q * (c[1] + q * (c[2] + q * (c[3] + q * even))), x * odd


@compiled_inline
def fill_curves(
    times: Floats, frequency: float, e: float, phase: float, velocity: bool, curves: Floats
) -> None:
    """One orbit's two curves (2, times). They hold the mean and eccentric anomalies on the way."""
    for i in range(len(times)):
        turns = times[i] * frequency + phase
        mean = 2 * math.pi * (turns - np.floor(turns + 0.5))
        sine, cosine = _sine_cosine(abs(mean))
        curves[0, i] = mean
        curves[1, i] = abs(mean) + e * sine / math.sqrt(1 + e * (e - 2 * cosine))
    for _ in range(1 + (e > _STEPS_SUFFICE[0]) + (e > _STEPS_SUFFICE[1])):
        for i in range(len(times)):
            # Householder's method of the fourth order.
            sine, cosine = _sine_cosine(curves[1, i])
            f2, f3 = e * sine, e * cosine
            f0, f1 = curves[1, i] - f2 - abs(curves[0, i]), 1 - f3
            above = f0 * (f1 * f1 - 0.5 * f0 * f2)
            curves[1, i] -= above / (f1 * (f1 * f1 - f0 * f2) + f0 * f0 * f3 / 6)
    root = math.sqrt(1 - e * e)
    for i in range(len(times)):
        sine, cosine = _sine_cosine(curves[1, i])
        scale = root / (1 - e * cosine) if velocity else root
        curves[1, i] = sine * scale if curves[0, i] >= 0 else -sine * scale
        curves[0, i] = root * cosine * scale if velocity else cosine - e


@compiled
def _fill_basis(times: Floats, orbits: Floats, velocity: bool, basis: Floats) -> None:
    curves = np.empty((2, len(times)))  # filled in place, the loops would not vectorise
    for n in range(len(basis)):
        fill_curves(times, orbits[0, n], orbits[1, n], orbits[2, n], velocity, curves)
        for k in range(2):
            for i in range(len(times)):
                basis[n, k, i] = curves[k, i]
