"""Radial velocities as they were observed."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from levitune.base.values import Floats
from levitune.bayes.contract import Observation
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
    def span_d(self) -> float:
        return float(np.ptp(self.time_d)) if len(self.time_d) else 0.0

    @property
    def medians_m_s(self) -> Floats:
        """Of each instrument. The offsets' priors are centred here, and are all but flat."""
        instruments = range(self.instrument.max() + 1)
        return np.array([np.median(self.velocity_m_s[self.instrument == k]) for k in instruments])

    def series(self) -> Series:
        medians = self.medians_m_s
        return Series(
            time_d=self.time_d - self.epoch_d,
            value=self.velocity_m_s - medians[self.instrument],
            sd=self.sd_m_s,
            group=self.instrument,
            fixed=np.eye(len(medians))[self.instrument],
            fixed_sd=OFFSET_SD_M_S,
            loading=np.ones((len(self.time_d), 1)),
            velocity=True,
        )
