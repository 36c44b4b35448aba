"""The velocity curves that a posterior holds."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from levitune.base.values import Arrays, Floats, Indices
from levitune.orbits.bad_points import log_densities
from levitune.orbits.kepler import radial_velocity
from levitune.orbits.velocities import Velocities

ELEMENTS = 5  # the first fields of `Curves`, which each planet has
PARAMETERS = ("period_d", "eccentricity", "semi_amplitude_m_s")

_ABSENT = (1.0, 0.0, 0.0, 0.0, 0.0)


class Curves(NamedTuple):
    """Draws of a velocity curve, along the last axis. A planet that one lacks has no amplitude."""

    period_d: Floats  # (planets, draws), like the next four
    eccentricity: Floats
    semi_amplitude_m_s: Floats
    argument_rad: Floats
    periastron_time_d: Floats
    offset_m_s: Floats  # (instruments, draws)
    jitter_m_s: Floats  # (instruments, draws)
    trend: Floats  # (3, draws): an epoch, and the m/s per day and per day squared from it

    @classmethod
    def stored_in(cls, detail: Arrays, name: str) -> Self:
        """Format 1 held one planet, with no axis for it, and no trend."""
        columns = [np.atleast_2d(detail[f"{name}_{field}"]) for field in cls._fields[:-1]]
        trend = detail.get(f"{name}_trend", np.zeros((3, columns[0].shape[1])))
        return cls(*columns, trend)  # type: ignore[call-arg]

    @classmethod
    def joined(cls, parts: Sequence["Curves"]) -> Self:
        most = max(len(part.period_d) for part in parts)
        return cls(*map(np.hstack, zip(*(part.padded(most) for part in parts), strict=True)))

    def stored_as(self, name: str) -> Arrays:
        return {f"{name}_{field}": column for field, column in self._asdict().items()}

    @property
    def draws(self) -> int:
        return int(self.trend.shape[1])

    @property
    def counts(self) -> Indices:
        """How many planets each draw has."""
        return np.asarray(np.count_nonzero(self.semi_amplitude_m_s, axis=0))

    def take(self, index: slice | ArrayLike) -> "Curves":
        return Curves(*(column[:, index].copy() for column in self))  # type: ignore[index]

    def with_elements(self, elements: Sequence[Floats]) -> "Curves":
        return self._replace(**dict(zip(self._fields, elements, strict=False)))

    def padded(self, planets: int) -> "Curves":
        missing = (planets - len(self.period_d), self.draws)
        pairs = zip(self, _ABSENT, strict=False)
        return self.with_elements([np.vstack([own, np.full(missing, no)]) for own, no in pairs])

    def planet_m_s(self, planet: int, time_d: ArrayLike) -> Floats:
        """One planet's part, in shape (times, draws)."""
        present = self.semi_amplitude_m_s[planet] > 0
        part = np.zeros((self.draws, np.size(time_d)))
        elements = (column[planet, present] for column in self[:ELEMENTS])
        part[present] = radial_velocity(time_d, *elements).T
        return part.T

    def trend_m_s(self, time_d: ArrayLike) -> Floats:
        epoch_d, slope, curvature = self.trend
        days = np.reshape(time_d, (-1, 1)) - epoch_d
        return np.asarray(days * (slope + days * curvature))

    def signal_m_s(self, time_d: ArrayLike) -> Floats:
        """All but the offset, in shape (times, draws)."""
        signal = self.trend_m_s(time_d)
        for planet in range(len(self.period_d)):
            signal += self.planet_m_s(planet, time_d)
        return signal

    def misfit(self, data: Velocities) -> tuple[Floats, Floats]:
        """The residuals and their standard deviations, in shape (rows, draws)."""
        expected = self.signal_m_s(data.time_d) + self.offset_m_s[data.instrument]
        variance = data.sd_m_s[:, None] ** 2 + self.jitter_m_s[data.instrument] ** 2
        return data.velocity_m_s[:, None] - expected, np.sqrt(variance)

    def log_likelihood(self, data: Velocities, bad_share: float = 0.0) -> Floats:
        """As if no two rows shared a night."""
        residual, sd = self.misfit(data)
        good, bad = log_densities(residual, sd**2, np.zeros(1), bad_share)
        return np.asarray(np.sum(np.logaddexp(good, bad) if bad_share else good, axis=0))
