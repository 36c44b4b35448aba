"""Radial velocities and astrometry as one kind of regression, and the prior on an orbit."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from levitune.base.values import Floats
from levitune.bayes.priors import LogNormal, LogUniform

_SCALE_STEP = 2.5


@dataclass(frozen=True)
class Series:
    """value = fixed · a + Σ loading × (the two orbital curves) · b + noise, linear in a and b.

    The noise variance is sd² plus the square of the jitter of the row's group.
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
        """How many b there are."""
        return 2 * int(self.loading.shape[1])


@dataclass(frozen=True)
class OrbitPrior:
    """Eccentricity and phase are uniform. Amplitude and jitter are in the data's unit."""

    period_d: LogUniform
    amplitude: LogUniform
    jitter: LogNormal

    @cached_property
    def scales(self) -> Floats:
        """The orbital amplitudes are normal, with one of these standard deviations.

        Such a mixture can be integrated exactly. Their length is then log-uniform to a few per
        cent, with soft ends, and their direction is uniform.
        """
        low, high = self.amplitude.low, self.amplitude.high
        return np.geomspace(low, high, math.ceil(math.log(high / low, _SCALE_STEP)) + 1)
