"""What is believed of a moving resonance: a weighted sum of normal distributions.

The resonance's shift is counted in the kelvins that would move a half wave in water so far.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import ndtr

from levitune.base.values import Floats, Indices, Mask
from levitune.bayes.smc import resample

SHIFT, SPEED, HEAT_SPEED = range(3)
"""The shift, and how fast it changes by itself and by the drive's heat."""
HEATING, BY_THERMOMETER = range(3, 5)
"""The shift, in the end, for the reference power; and that for a kelvin on the thermometer."""
TOP, WIDTH, TILT, BEND, EXPONENT = range(5, 10)
"""With no shift: the logarithms of the top rate and the half width, the curve's two departures
from a Lorentzian, and the power of the amplitude."""
ENERGY_SLOPE, MOBILITY_SLOPE, WIDTH_SLOPE = range(10, 13)
"""What a unit of shift adds to the logarithms of the energy, the rate per energy, and the width."""
OFFSET = 13
"""How far the tracers in view lie above the curve, for errors that last."""
SIZE = 14

_NEGLIGIBLE = 1e-6
_LEAST_VARIANCE = 1e-14
_BINS_PER_HALF_WIDTH = 3.0  # near the middle; they widen with the distance from it
_BISECTIONS = 24


@dataclass(frozen=True)
class Mixture:
    weight: Floats
    regime: Indices
    """Which of `motion`'s sets of scales each component moves by."""
    mean: Floats
    """(C, SIZE)."""
    covariance: Floats
    """(C, SIZE, SIZE)."""

    @classmethod
    def join(cls, *parts: Self) -> Self:
        return cls(*(np.concatenate([vars(part)[f.name] for part in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, index: Indices | Mask) -> Self:
        return type(self)(*(column[index] for column in vars(self).values()))

    def times(self, share: Floats | float) -> Self:
        return type(self)(self.weight * share, self.regime, self.mean, self.covariance)

    def widened(self, sds: Mapping[int, Floats | float]) -> Self:
        """With independent errors added to these unknowns."""
        covariance = self.covariance.copy()
        for unknown, sd in sds.items():
            covariance[:, unknown, unknown] += np.square(sd)
        return type(self)(self.weight, self.regime, self.mean, covariance)

    def merged(self, label: Indices) -> Self:
        """One component for each label, with the same weight, mean and covariance."""
        order = np.argsort(label, kind="stable")
        _, starts, counts = np.unique(label[order], return_index=True, return_counts=True)
        parts = self[order]
        weight = np.add.reduceat(parts.weight, starts)
        share = parts.weight / np.repeat(weight, counts)
        mean = np.add.reduceat(share[:, None] * parts.mean, starts)
        apart = parts.mean - np.repeat(mean, counts, axis=0)
        about_mean = parts.covariance + apart[:, :, None] * apart[:, None]
        covariance = np.add.reduceat(share[:, None, None] * about_mean, starts)
        return type(self)(weight, parts.regime[starts], mean, covariance)

    def reduced(self, half_width: float, by_regime: bool = True) -> Self:
        """Merged within bins of the shift, so that separate places stay apart, and normalised."""
        kept = self[self.weight > _NEGLIGIBLE**2 * self.weight.sum()]
        shift = kept.mean[:, SHIFT]
        middle = np.quantile(shift, 0.5, weights=kept.weight, method="inverted_cdf")
        bins = np.rint(_BINS_PER_HALF_WIDTH * np.arcsinh((shift - middle) / half_width))
        label = (bins - bins.min()).astype(np.intp)
        merged = kept.merged(label + by_regime * kept.regime * (label.max() + 1))
        merged = merged[merged.weight > _NEGLIGIBLE * merged.weight.sum()]
        return merged.times(1 / merged.weight.sum())

    @property
    def shift_sd(self) -> Floats:
        return np.sqrt(self.covariance[:, SHIFT, SHIFT] + _LEAST_VARIANCE)

    def shift_quantiles(self, levels: tuple[float, ...]) -> Floats:
        shift, sd = self.mean[:, SHIFT], self.shift_sd
        low = np.full(len(levels), (shift - 4 * sd).min())
        step = (shift + 4 * sd).max() - low[0]
        for _ in range(_BISECTIONS):
            step /= 2
            low += step * (ndtr(((low + step)[:, None] - shift) / sd) @ self.weight < levels)
        return low

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Indices]:
        """States (count, SIZE) in mirrored pairs, and the regime of each."""
        used, which = np.unique(resample(self.weight, count // 2, rng), return_inverse=True)
        covariance = self.covariance[used]
        floor = 1e-9 * np.einsum("caa->ca", covariance) + _LEAST_VARIANCE
        roots = np.linalg.cholesky(covariance + floor[:, None] * np.eye(SIZE))
        apart = np.einsum("nab,nb->na", roots[which], rng.standard_normal((len(which), SIZE)))
        mean = self.mean[used[which]]
        return np.r_[mean + apart, mean - apart], np.tile(self.regime[used[which]], 2)
