"""Weighted draws from every model that is still alive: what the designer and the figures need."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.values import Floats, Indices
from levitune.bayes.smc import resample
from levitune.resonance.hypotheses import HYPOTHESES, Fitted, probabilities
from levitune.resonance.likelihood import Cells, Likelihood
from levitune.resonance.peaks import describe

ONE_PEAK, TWO_PEAKS, NO_PEAK = range(len(HYPOTHESES))
_MOST_DRAWS, _FEWEST_DRAWS = 2500, 400
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Belief:
    cells: Cells
    weight: Floats
    hypothesis: Indices
    model: Indices
    """Which of the fitted models each draw is from."""
    peak_rate_per_s: Floats
    resonance_hz: Floats
    half_width_hz: Floats
    step_hz: Floats
    """How far the curve may have moved by the next experiment."""

    @classmethod
    def of(cls, fits: list[Fitted], likelihood: Likelihood, rng: np.random.Generator) -> Self:
        parts, weights, models = [], [], []
        for index, (fit, chance) in enumerate(zip(fits, probabilities(fits), strict=True)):
            if chance > _NEGLIGIBLE or index == 0:
                count = max(int(_MOST_DRAWS * chance**0.5), _FEWEST_DRAWS)
                parts.append(fit.model.cells(fit.population.values)[:count])
                weights += [max(chance, 1e-300) / len(parts[-1])] * len(parts[-1])
                models += [index] * len(parts[-1])
        cells = likelihood.complete(Cells.join(parts), rng)
        peaks = describe(cells.curves)
        hypothesis = np.where(peaks.has_second, TWO_PEAKS, ONE_PEAK)
        hypothesis[cells.curves.height_per_s == 0] = NO_PEAK
        data, moves = likelihood.measurements, cells.movement
        smooth_hz = moves.since_hz(np.array([data.now_s]), data.now_s + data.interval_s)[0]
        return cls(
            cells,
            np.array(weights) / sum(weights),
            hypothesis,
            np.array(models),
            peaks.rate_per_s,
            peaks.frequency_hz,
            peaks.half_width_hz,
            rng.normal(smooth_hz, moves.walk_hz * data.interval_s**0.5),
        )

    def pick(self, count: int, rng: np.random.Generator, among: Floats | float = 1.0) -> Indices:
        """Equally weighted draws, in random order, from those that `among` does not rule out."""
        return rng.permutation(resample(self.weight * among, count, rng))

    @property
    def chances(self) -> dict[str, float]:
        sums = np.bincount(self.hypothesis, self.weight, len(HYPOTHESES))
        return dict(zip(HYPOTHESES, np.minimum(sums, 1.0).tolist(), strict=True))
