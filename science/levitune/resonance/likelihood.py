"""The likelihood of all experiments, with every unknown that enters linearly integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from levitune.base.values import Floats, Indices
from levitune.resonance import kalman
from levitune.resonance.lineshape import BACKGROUND_TERMS, Curves
from levitune.resonance.measurements import MEASURED, Measurements
from levitune.resonance.movement import Movement
from levitune.resonance.tracers.random_effects import RandomEffects

_BLOCK = 40_000  # draws × experiments at a time, so that a long run needs no more memory


@dataclass(frozen=True)
class Cells:
    """n draws of all that the measured rates depend on."""

    curves: Curves
    movement: Movement
    spread: Floats
    lasting_share: Floats
    discrepancy: Floats
    """The standard deviation of an experiment's own departure from the curve, in ln λ."""
    offset: Floats
    """How far the measurements of these tracers lie above the curve, for errors that all share."""
    exponent: Floats
    doubt: Floats
    """(n, terms + 1): the prior sds about the background and the exponent, until they are drawn."""
    walked_hz: Floats
    """The random walk's part of the movement since the first experiment."""

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        curves, movements, *columns = zip(*(vars(part).values() for part in parts), strict=True)
        joined = Curves.join(list(curves)), Movement.join(list(movements))
        return cls(*joined, *map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.spread)

    def __getitem__(self, index: Indices | slice) -> Self:
        return type(self)(*(column[index] for column in vars(self).values()))


class Likelihood:
    """The background, the tracers' deviations, the shared errors and the exponent are integrated
    exactly. The random walk, and what warming does to height and width, are taken to be small."""

    def __init__(self, measurements: Measurements, now_s: float | None = None) -> None:
        """The cells are as they are at `now_s`; by default, at the latest experiment."""
        self.measurements = measurements
        self.effects = RandomEffects(measurements)
        self._now_s = measurements.now_s if now_s is None else now_s
        self._shared = slice(
            BACKGROUND_TERMS, BACKGROUND_TERMS + 1 + measurements.loadings.shape[1]
        )

    def __call__(self, cells: Cells) -> Floats:
        if not len(self.measurements):
            return np.zeros(len(cells))
        parts = self._filter(cells)
        return np.concatenate([scatter + found.log_likelihood for scatter, found, _ in parts])

    def deviance(self, cells: Cells) -> Floats:
        """(E, n)."""
        return np.hstack([found.deviance for _, found, _ in self._filter(cells)])

    def complete(self, cells: Cells, rng: np.random.Generator) -> Cells:
        """The same cells with a draw of what was integrated out, from its posterior."""
        data, shared, offset = self.measurements, self._shared, np.zeros(len(cells))
        z = rng.standard_normal((len(cells), BACKGROUND_TERMS))
        if len(data):
            typical = (data.kind == MEASURED) / (data.variance + 0.05**2)
            typical /= typical.sum() or 1.0
            parts = [
                (found.draw(rng), np.einsum("e,ekn->nk", typical, loadings[:, shared]))
                for _, found, loadings in self._filter(cells, keep=True)
            ]
            z, by_shared = map(np.concatenate, zip(*parts, strict=True))
            offset = (by_shared * z[:, shared]).sum(axis=1)
        exponent = z[:, shared.stop] if data.off_reference else rng.standard_normal(len(cells))
        drawn = cells.doubt * np.c_[z[:, :BACKGROUND_TERMS], exponent]
        return replace(
            cells,
            curves=replace(cells.curves, background=cells.curves.background + drawn[:, :-1]),
            offset=offset,
            exponent=cells.exponent + drawn[:, -1],
            doubt=np.zeros(drawn.shape),
            walked_hz=cells.movement.walk_hz * z[:, -1],
        )

    def _filter(
        self, cells: Cells, keep: bool = False
    ) -> Iterator[tuple[Floats, kalman.Filtered, Floats]]:
        """The unknowns are the background, the shared errors, any exponent, and any movement."""
        data, shared, moving = self.measurements, self._shared, bool(cells.movement)
        block, drive = max(_BLOCK // len(data), 1), data.log_drive[:, None]
        size, age_s = shared.stop + data.off_reference, self._now_s - data.time_s
        for first in range(0, len(cells), block):
            part = cells if len(cells) <= block else cells[first : first + block]
            effects = self.effects(part.spread, part.lasting_share)
            since_hz = part.movement.since_hz(data.time_s, self._now_s) if moving else None
            loadings = np.zeros((len(data), size + 3 * moving, len(part)))
            modes, basis = part.curves.terms(data.frequency_hz, since_hz)
            log_rate = np.log(modes) + np.einsum(
                "ekn,kn->en", basis, part.curves.background.T.copy()
            )
            log_rate += part.exponent * drive
            np.multiply(basis, part.doubt.T[:-1].copy(), out=loadings[:, :BACKGROUND_TERMS])
            loadings[:, shared.stop : size] = (part.doubt[:, -1] * drive)[:, None]
            loadings[:, shared.start] = effects.loading
            loadings[:, shared.start + 1 : shared.stop] = data.loadings[:, :, None]
            residual = data.log_rate[:, None] + effects.shift - log_rate
            variance = data.variance[:, None] + effects.variance + part.discrepancy**2
            if since_hz is not None:
                loadings[:, size:], by_bend = part.movement.loadings(
                    part.curves, data.frequency_hz, since_hz, age_s
                )
                variance += by_bend
            found = kalman.integrate(
                residual, variance, loadings, data.kind, keep, age_s if moving else None
            )
            yield effects.log_likelihood, found, loadings
