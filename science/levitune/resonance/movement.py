"""A resonance that moves during a run: a change that settles, and a random walk."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.values import Arrays, Floats, Indices
from levitune.bayes.priors import LogNormal, Prior
from levitune.resonance.lineshape import Curves

_SPEED_PER_S, _SPEED_TAIL = 0.0015, 1.3  # in half widths
_SETTLING_S = LogNormal(median=200, log_sd=1.5)  # a bare chip takes 20 s, and its mount an hour
_WALK_IN_A_SECOND, _WALK_LOG_SD = 0.001, 1.2  # in half widths
# A kelvin moves the resonance by 0.15%. It thins water by 2%, and changes the cell's losses.
_HEIGHT_SD, _WIDTH_SD = 10.0, 5.0  # in their logarithms, for a relative shift of one
_FIRST_CHANCE, _LAST_CHANCE, _STEADY_FOR_S = 0.1, 0.9, 3600.0


@dataclass(frozen=True)
class _EitherSign:
    """Normal near zero, and log-normal far from it."""

    scale: float

    def from_normal(self, z: Floats) -> Floats:
        return self.scale * np.sinh(_SPEED_TAIL * z)

    def to_normal(self, x: Floats) -> Floats:
        return np.arcsinh(x / self.scale) / _SPEED_TAIL


def priors(half_width_hz: float) -> dict[str, Prior]:
    return {
        "speed_hz_s": _EitherSign(_SPEED_PER_S * half_width_hz),
        "settling_s": _SETTLING_S,
        "walk_hz": LogNormal(median=_WALK_IN_A_SECOND * half_width_hz, log_sd=_WALK_LOG_SD),
    }


def prior_chance(duration_s: float) -> float:
    """That the resonance moves at all. Few cells stay put for hours."""
    return float(
        _LAST_CHANCE - (_LAST_CHANCE - _FIRST_CHANCE) * np.exp(-duration_s / _STEADY_FOR_S)
    )


@dataclass(frozen=True)
class Movement:
    """n draws. Times count from the first experiment."""

    speed_hz_s: Floats
    """At the first experiment."""
    settling_s: Floats
    walk_hz: Floats
    """The standard deviation of the random walk after a second."""

    @classmethod
    def of(cls, values: Arrays, count: int) -> Self:
        """Without these values, the resonance stays put."""
        zero = np.zeros(count)
        speed_hz_s, walk_hz = (values.get(name, zero) for name in ("speed_hz_s", "walk_hz"))
        return cls(speed_hz_s, values.get("settling_s", zero + 1), walk_hz)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def __getitem__(self, index: Indices | slice) -> Self:
        return type(self)(*(column[index] for column in vars(self).values()))

    def __bool__(self) -> bool:
        return bool(self.walk_hz.any())

    def since_hz(self, time_s: Floats, now_s: float) -> Floats:
        """(E, n): the smooth change from each of these times until now."""
        to_come = np.exp(-np.r_[time_s, now_s][:, None] / self.settling_s)
        return np.asarray(self.speed_hz_s * self.settling_s * (to_come[:-1] - to_come[-1]))

    def loadings(
        self, curves: Curves, frequency_hz: Floats, since_hz: Floats, age_s: Floats
    ) -> tuple[Floats, Floats]:
        """How ln λ follows a change of height, one of width, and the walk in a second, (E, 3, n).

        Also the variance that the curve's bend adds to the walk's effect, (E, n).
        """
        slope, bend, by_width = curves.derivatives(frequency_hz, since_hz)
        shift = since_hz / curves.centre_hz
        loadings = [_HEIGHT_SD * shift, _WIDTH_SD * shift * by_width, self.walk_hz * slope]
        return np.stack(loadings, axis=1), (bend * self.walk_hz**2 * age_s[:, None]) ** 2 / 2
