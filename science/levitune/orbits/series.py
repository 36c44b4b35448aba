"""Radial velocities and astrometry as one kind of regression, and the prior on its terms."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from levitune.base.values import Floats, Indices
from levitune.bayes.priors import LogNormal, LogUniform

_SCALE_STEP = 2.5
_NIGHT_D = 0.5


@dataclass(frozen=True)
class Series:
    """value = fixed · a + Σ loading × (a planet's two curves) · b + trend · c + noise.

    That is linear in a, b and c. The noise variance is sd² plus the square of the jitter of the
    row's group, unless the row is bad. The velocities of one night have part of it in common.
    """

    time_d: Floats  # (n,), from an epoch amid the data
    value: Floats  # (n,)
    sd: Floats  # (n,)
    group: NDArray[np.int64]  # (n,), from 0, with no number skipped
    fixed: Floats  # (n, m): offsets, proper motion, parallax
    fixed_sd: float  # of the normal prior on each of a
    loading: Floats  # (n, 1) for velocities, (n, 2) for the two axes on the sky
    velocity: bool

    @property
    def groups(self) -> int:
        return int(self.group.max()) + 1

    @property
    def span_d(self) -> float:
        return float(np.ptp(self.time_d))

    @property
    def amplitudes(self) -> int:
        """How many b each planet has."""
        return 2 * int(self.loading.shape[1])

    @property
    def trend_unit_d(self) -> float:
        """The trend's columns are the time in this unit, and its square."""
        return max(self.span_d / 2, 1.0)

    @cached_property
    def night(self) -> Indices:
        """For each row, a number that rises with group and time. Positions each have their own."""
        number, count, group, dusk = np.empty(len(self.sd), dtype=np.intp), -1, -1, 0.0
        for row in np.lexsort((self.time_d, self.group)).tolist():
            if self.group[row] != group or self.time_d[row] > dusk + _NIGHT_D or not self.velocity:
                count, group, dusk = count + 1, self.group[row], self.time_d[row]
            number[row] = count
        return number

    @property
    def noise_terms(self) -> int:
        """A jitter for each group and, if any night has several rows, the part that they share."""
        return self.groups + int(self.night.max() + 1 < len(self.night))

    def widened(self, extra_sd: Floats) -> "Series":
        return replace(self, sd=np.hypot(self.sd, extra_sd))

    def take(self, rows: Indices) -> "Series":
        names = ("time_d", "value", "sd", "group", "fixed", "loading")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


@dataclass(frozen=True)
class OrbitPrior:
    """Eccentricity and phase are uniform. Amplitude and jitter are in the data's unit."""

    period_d: LogUniform
    amplitude: LogUniform
    jitter: LogNormal
    trend: bool = False
    """Whether there may be one. Then none has a half of the prior, and a bare slope a quarter."""
    bad_share: float = 0.0
    """The mean of the beta prior on the share of rows that are bad."""

    @cached_property
    def scales(self) -> Floats:
        """The orbital amplitudes are normal, with one of these standard deviations.

        Such a mixture can be integrated exactly. Their length is then log-uniform to a few per
        cent, with soft ends, and their direction is uniform.
        """
        low, high = self.amplitude.low, self.amplitude.high
        return np.geomspace(low, high, math.ceil(math.log(high / low, _SCALE_STEP)) + 1)

    @cached_property
    def trends(self) -> tuple[Floats, Floats]:
        """The variances (2, options) that slope and curvature may have, and each one's chance."""
        variance = self.scales[::2] ** 2
        options = [[0, *variance, *variance], [0, *0 * variance, *variance]]
        return np.array(options), np.array([0.5, *[0.25 / len(variance)] * (2 * len(variance))])

    def trend_columns(self, series: Series) -> Floats:
        """Shape (2, rows), or (0, rows) if there can be no trend."""
        scaled = series.time_d / series.trend_unit_d
        return np.array([scaled, scaled**2])[: 2 * self.trend]
