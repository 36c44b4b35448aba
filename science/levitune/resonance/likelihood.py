"""The likelihood of all experiments, with every unknown that enters linearly integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from levitune.base.values import Floats, Indices
from levitune.resonance import kalman
from levitune.resonance.lineshape import BACKGROUND_MEAN, BACKGROUND_TERMS, Curves
from levitune.resonance.measurements import MEASURED, Measurements
from levitune.resonance.tracers.random_effects import RandomEffects

_BLOCK = 40_000  # draws × experiments at a time, so that a long run needs no more memory


@dataclass(frozen=True)
class Cells:
    """n draws of all that the measured rates depend on."""

    curves: Curves
    spread: Floats
    lasting_share: Floats
    discrepancy: Floats
    """The standard deviation of an experiment's own departure from the curve, in ln λ."""
    offset: Floats
    """How far the measurements of these tracers lie above the curve, for errors that all share."""

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        columns = zip(*(list(vars(part).values())[1:] for part in parts), strict=True)
        return cls(Curves.join([part.curves for part in parts]), *map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.spread)

    def __getitem__(self, index: Indices | slice) -> Self:
        return type(self)(*(column[index] for column in vars(self).values()))


class Likelihood:
    """The background, the tracers' deviations and the shared errors are integrated exactly."""

    def __init__(self, measurements: Measurements, experiments_since: int = 0) -> None:
        self.measurements = measurements
        self.effects = RandomEffects(measurements)
        self._age = (np.arange(len(measurements))[::-1] + experiments_since).astype(float)

    def __call__(self, cells: Cells, given_background: bool = False) -> Floats:
        if not len(self.measurements):
            return np.zeros(len(cells))
        parts = self._filter(cells, given_background)
        return np.concatenate([scatter + found.log_likelihood for scatter, found, _ in parts])

    def deviance(self, cells: Cells) -> Floats:
        """(E, n)."""
        return np.hstack([found.deviance for _, found, _ in self._filter(cells)])

    def complete(self, cells: Cells, rng: np.random.Generator) -> Cells:
        """The same cells with a draw of the background and the offset from their posteriors."""
        if not len(self.measurements):
            background = BACKGROUND_MEAN + rng.standard_normal((len(cells), BACKGROUND_TERMS))
            return replace(cells, curves=replace(cells.curves, background=background))
        measured = self.measurements.kind == MEASURED
        typical = measured / (self.measurements.variance + 0.05**2)
        typical /= typical.sum() or 1.0
        backgrounds, offsets = [], []
        for _, found, loadings in self._filter(cells, keep=True):
            background, shared = np.hsplit(found.draw(rng), [BACKGROUND_TERMS])
            backgrounds.append(BACKGROUND_MEAN + background)
            offsets.append(
                np.einsum("e,ekn,nk->n", typical, loadings[:, BACKGROUND_TERMS:], shared)
            )
        curves = replace(cells.curves, background=np.concatenate(backgrounds))
        return replace(cells, curves=curves, offset=np.concatenate(offsets))

    def _filter(
        self, cells: Cells, given_background: bool = False, keep: bool = False
    ) -> Iterator[tuple[Floats, kalman.Filtered, Floats]]:
        data = self.measurements
        block = max(_BLOCK // len(data), 1)
        for first in range(0, len(cells), block):
            part = cells if len(cells) <= block else cells[first : first + block]
            effects = self.effects(part.spread, part.lasting_share)
            loadings = np.empty(
                (len(data), BACKGROUND_TERMS + 1 + data.loadings.shape[1], len(part))
            )
            if given_background:
                log_rate = part.curves.log_rate(data.frequency_hz, self._age)
                loadings[:, :BACKGROUND_TERMS] = 0
            else:
                modes, loadings[:, :BACKGROUND_TERMS] = part.curves.terms(
                    data.frequency_hz, self._age
                )
                log_rate = np.log(modes) + BACKGROUND_MEAN @ loadings[:, :BACKGROUND_TERMS]
            loadings[:, BACKGROUND_TERMS] = effects.loading
            loadings[:, BACKGROUND_TERMS + 1 :] = data.loadings[:, :, None]
            residual = data.log_rate[:, None] + effects.shift - log_rate
            variance = data.variance[:, None] + effects.variance + part.discrepancy**2
            found = kalman.integrate(residual, variance, loadings, data.kind, keep)
            yield effects.log_likelihood, found, loadings
