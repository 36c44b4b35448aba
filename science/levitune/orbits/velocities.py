"""Radial velocities, and the velocity curves that a posterior holds."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Observation
from levitune.orbits.kepler import radial_velocity
from levitune.orbits.series import Series

OFFSET_SD_M_S = 1e5


class Velocities(NamedTuple):
    time_d: Floats
    velocity_m_s: Floats
    sd_m_s: Floats
    instrument: NDArray[np.int64]
    """From 0, with no number skipped."""

    @classmethod
    def of(cls, observation: Observation) -> Self:
        table = observation.table
        time, velocity, sd = (np.asarray(table[name], dtype=float) for name in cls._fields[:3])
        instrument = np.asarray(table.get("instrument", np.zeros(len(time))), dtype=np.int64)
        return cls(time, velocity, sd, instrument)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        nothing = (np.empty(0), np.empty(0), np.empty(0), np.empty(0, dtype=np.int64))
        return cls(*(np.concatenate(column) for column in zip(nothing, *parts, strict=True)))

    @property
    def epoch_d(self) -> float:
        """Amid the data, where the phase depends least on the period."""
        return float(np.mean(self.time_d))

    @property
    def means_m_s(self) -> Floats:
        """Of each instrument. The offsets' priors are centred here, and are all but flat."""
        return np.bincount(self.instrument, self.velocity_m_s) / np.bincount(self.instrument)

    def series(self) -> Series:
        means = self.means_m_s
        return Series(
            time_d=self.time_d - self.epoch_d,
            value=self.velocity_m_s - means[self.instrument],
            sd=self.sd_m_s,
            group=self.instrument,
            fixed=np.eye(len(means))[self.instrument],
            fixed_sd=OFFSET_SD_M_S,
            loading=np.ones((len(self.time_d), 1)),
            velocity=True,
        )


class Curves(NamedTuple):
    """Draws of a velocity curve, along the last axis. With no planet the amplitude is zero."""

    period_d: Floats
    eccentricity: Floats
    semi_amplitude_m_s: Floats
    argument_rad: Floats
    periastron_time_d: Floats
    offset_m_s: Floats  # (instruments, draws)
    jitter_m_s: Floats  # (instruments, draws)

    @classmethod
    def stored_in(cls, detail: Arrays, name: str) -> Self:
        return cls(*(detail[f"{name}_{field}"] for field in cls._fields))

    def stored_as(self, name: str) -> Arrays:
        return {f"{name}_{field}": column for field, column in self._asdict().items()}

    def take(self, index: slice | ArrayLike) -> "Curves":
        return Curves(*(column[..., index].copy() for column in self))  # type: ignore[index]

    def signal_m_s(self, time_d: ArrayLike) -> Floats:
        """Without any offset, in shape (times, draws)."""
        return radial_velocity(time_d, *self[:5])

    def misfit(self, data: Velocities) -> tuple[Floats, Floats]:
        """The residuals and their standard deviations, in shape (rows, draws)."""
        expected = self.signal_m_s(data.time_d) + self.offset_m_s[data.instrument]
        variance = data.sd_m_s[:, None] ** 2 + self.jitter_m_s[data.instrument] ** 2
        return data.velocity_m_s[:, None] - expected, np.sqrt(variance)

    def log_likelihood(self, data: Velocities) -> Floats:
        residual, sd = self.misfit(data)
        return np.asarray(-np.sum(0.5 * (residual / sd) ** 2 + np.log(np.sqrt(2 * np.pi) * sd), 0))


class Solution(NamedTuple):
    """The posterior under one hypothesis."""

    curves: Curves
    log_evidence: float = 0.0
    log_evidence_sd: float = 0.0
