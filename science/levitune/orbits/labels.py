"""Which planet is which.

The posterior is the same however the planets are numbered, so it has k! copies of every mode.
Weights that sum to one over the numberings single out one copy and leave the evidence exact.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.values import Floats

_BINS = 2048
_WIDTH = 1.5  # bins


@dataclass(frozen=True)
class Labels:
    """For each planet, a smooth density of some quantity, with heavy tails."""

    low: float
    high: float
    density: Floats  # (planets, bins)

    @classmethod
    def of(cls, draws: Floats, low: float, high: float) -> Self:
        """`draws` has shape (planets, draws)."""
        bins = cls(low, high, np.empty(0))._bins(draws)
        counts = np.array([np.bincount(row, minlength=2 * _BINS) for row in bins])
        apart = np.fft.fftfreq(2 * _BINS, 1 / (2 * _BINS))
        kernel = np.fft.rfft(1 / (1 + (apart / _WIDTH) ** 2))
        spectra = np.fft.rfft(counts.reshape(-1, 2 * _BINS) / draws.shape[1])
        return cls(low, high, np.fft.irfft(spectra * kernel)[:, :_BINS])

    def likeness(self, values: Floats) -> Floats:
        """Of each known planet to each one of each draw: (known, planets, draws)."""
        return self.density[:, self._bins(values)]

    def log_weight(self, values: Floats) -> Floats:
        """ln(k! × the share that this numbering has among all), for values (planets, draws)."""
        likeness, count = self.likeness(values), len(values)
        # The permanent, built up over the subsets of the planets that the first few are given.
        sums = np.zeros((1 << count, values.shape[1]))
        sums[0] = 1
        for subset in range(1, len(sums)):
            for k in range(count):
                if subset >> k & 1:
                    sums[subset] += sums[subset ^ 1 << k] * likeness[subset.bit_count() - 1, k]
        own = np.einsum("kkn->kn", likeness).prod(axis=0)
        return np.asarray(np.log(own / sums[-1]) + math.lgamma(count + 1))

    def _bins(self, values: Floats) -> np.ndarray:
        place = (values - self.low) * (_BINS / (self.high - self.low))
        return np.asarray(np.clip(place, 0, _BINS - 1).astype(np.intp))
