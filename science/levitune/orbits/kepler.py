"""Kepler's equation, and the two curves of which any orbit's signal is a linear combination."""

import math

import numpy as np
from numpy.typing import ArrayLike

from levitune.base.compiled import compiled
from levitune.base.values import Floats

MAX_ECCENTRICITY = 0.99

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(9))


def orbit_basis(
    time_d: ArrayLike,
    period_d: ArrayLike,
    eccentricity: ArrayLike,
    phase: ArrayLike,
    *,
    velocity: bool = True,
) -> Floats:
    """Shape (2, times, orbits). `phase` is the mean anomaly at time zero, in turns.

    For velocity the curves are cos ν + e and sin ν, with ν the true anomaly. For position they are
    the coordinates in the orbit's plane, cos E − e and √(1 − e²) sin E.
    """
    orbits = np.array(np.broadcast_arrays(1 / np.asarray(period_d), eccentricity, phase), float)
    times = np.array(time_d, dtype=float, ndmin=1)
    basis = np.empty((2, len(times), orbits.size // 3))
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
    cosine, sine = orbit_basis(time_d, period_d, eccentricity, phase)
    shape = np.cos(argument_rad) * cosine - np.sin(argument_rad) * sine
    return np.asarray(np.asarray(semi_amplitude_m_s) * shape)


@compiled
def _sine_cosine(angle: float) -> tuple[float, float]:
    """For angles from 0 to π. Unlike the C library's, a polynomial lets the loop vectorise."""
    x = 0.5 * math.pi - angle
    q, s, c = x * x, _SINE, _COSINE
    odd = s[4] + q * (s[5] + q * (s[6] + q * s[7]))
    odd = s[0] + q * (s[1] + q * (s[2] + q * (s[3] + q * odd)))
    even = c[4] + q * (c[5] + q * (c[6] + q * (c[7] + q * c[8])))
    return c[0] + q * (c[1] + q * (c[2] + q * (c[3] + q * even))), x * odd


@compiled
def _fill_basis(times: Floats, orbits: Floats, velocity: bool, basis: Floats) -> None:
    frequency, e, phase = orbits[0], orbits[1], orbits[2]
    count = len(e)
    mean, side, anomaly = np.empty(count), np.empty(count), np.empty(count)
    root = np.empty(count)
    for n in range(count):
        root[n] = math.sqrt(1 - e[n] * e[n])
    for i in range(len(times)):
        time, first, second = times[i], basis[0, i], basis[1, i]
        for n in range(count):
            turns = time * frequency[n] + phase[n]
            turns -= np.floor(turns + 0.5)
            side[n] = 1.0 if turns >= 0 else -1.0
            mean[n] = 2 * math.pi * abs(turns)
            sine, cosine = _sine_cosine(mean[n])
            anomaly[n] = mean[n] + e[n] * sine / math.sqrt(1 + e[n] * (e[n] - 2 * cosine))
        for _ in range(3):
            for n in range(count):
                # Householder's method of the fourth order.
                sine, cosine = _sine_cosine(anomaly[n])
                f2, f3 = e[n] * sine, e[n] * cosine
                f0, f1 = anomaly[n] - f2 - mean[n], 1 - f3
                above = f0 * (f1 * f1 - 0.5 * f0 * f2)
                anomaly[n] -= above / (f1 * (f1 * f1 - f0 * f2) + f0 * f0 * f3 / 6)
        for n in range(count):
            sine, cosine = _sine_cosine(anomaly[n])
            scale = 1 / (1 - e[n] * cosine) if velocity else 1.0
            first[n] = root[n] * root[n] * cosine * scale if velocity else cosine - e[n]
            second[n] = side[n] * root[n] * sine * scale
