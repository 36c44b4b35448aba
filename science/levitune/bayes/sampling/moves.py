"""Metropolis moves of a whole population, until it has measurably forgotten where it was.

Draws from a mixture fitted to the population jump between modes, which keeps each mode at its right
weight. Differential-evolution steps reach where the mixture fits badly. Along a curved ridge,
both are made in straightened coordinates. Each half of the population takes its proposals from the
other half, so that no particle shapes its own.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats, Indices, Mask
from levitune.bayes.mixture import Mixture
from levitune.bayes.sampling.proposals import Straightened
from levitune.bayes.sampling.target import Reference, Target

MEMORY = 0.25
"""The correlation with its former self at which a population counts as mixed."""

_ROUNDS_PER_FIT = 6
_SHORT_BUDGET = 20  # rounds, which are too few to pay for a better fit
_FEW_JUMPS, _HARDLY_ANY_JUMPS = 0.3, 0.1
_STRAIGHTER_NATS = 0.3
_STUCK = 0.6
_DRIFT_SD = 3.5

_Proposal = Mixture | Straightened


@dataclass
class Particles:
    """Their log density is base + heat × gain."""

    target: Target
    reference: Reference | None
    rng: np.random.Generator
    z: Floats
    heat: float = 0.0
    importance: list[tuple[Floats, Floats]] = field(default_factory=list)
    """For the latest jumps, ln(density ÷ the proposal's) where they led, and where they began."""
    memory: float = 1.0
    """The correlation with where the particles were, after the latest `renew`."""
    drifting: bool = False
    curved: bool = False
    """The particles were slow to mix, and straightened coordinates describe them better."""

    def __post_init__(self) -> None:
        self.base, self.gain, self.fit = self._evaluate(self.z)

    @property
    def mixed(self) -> bool:
        return not self.drifting and self.memory <= MEMORY

    def keep(self, index: Indices) -> None:
        self.z, self.base, self.gain, self.fit = (
            array.take(index, axis=0) for array in (self.z, self.base, self.gain, self.fit)
        )

    def renew(self, memory: float, rounds: int, spare_rounds: int) -> None:
        """Move until no more than `memory` is left and the fit has stopped changing.

        The `spare_rounds` are only for particles that drift, or that lie along a curved ridge.
        """
        adapting = rounds + spare_rounds > _SHORT_BUDGET
        self.drifting, made = True, 0
        # A test for curvature costs as much as ten rounds, and a step as much as one. On the way,
        # where no spare rounds hang on them, they pay only if the jumps get nowhere.
        passing = adapting and self.heat < 1 and not spare_rounds
        slow, few_jumps = (_STUCK, _HARDLY_ANY_JUMPS) if passing else (memory, _FEW_JUMPS)
        while self.drifting or self.memory > memory:
            left = rounds + spare_rounds * (self.drifting or self.curved) - made
            if left <= 0:
                return
            if self.drifting:
                start, stayed = self._state(), np.ones(len(self.z), dtype=bool)
                if adapting or not made:
                    self.importance.clear()
            gains = []
            proposals = self._fit_proposals()
            for _ in range(min(_ROUNDS_PER_FIT, left) if adapting else left):
                made += 1
                gains.append(self.gain.copy())
                jumped = self._jump(proposals)
                stayed &= ~jumped
                self.memory = np.count_nonzero(stayed) / len(stayed)
                if self.memory <= memory:
                    break
                if np.count_nonzero(jumped) < few_jumps * len(jumped):
                    self._step(proposals)
            else:
                self.memory *= _correlation(start, self._state(), stayed)
            # When the rounds have run out, it is enough if the drift ended in their first half.
            before = gains[len(gains) // 2] if len(gains) == left else start[-1]
            self.drifting = _has_drifted(before[None], self.gain[None], [0.5])
            if adapting and self.memory <= memory:
                # The fit is level along a ridge, so particles that spread show only at its ends.
                self.drifting |= _has_drifted(start, self._state(), [0.03, 0.5, 0.97])
            if adapting and not self.curved and self.memory > slow:
                slow, self.curved = _STUCK, self._is_curved()

    def _is_curved(self) -> bool:
        """Does a density fitted to one half foresee the other better if it is straightened?"""
        first, second = np.array_split(self.z, 2)
        plain, straight = (self._fitted(first, curved) for curved in (False, True))
        gains = straight.log_density(second) - plain.log_density(second)
        return bool(gains.clip(-10, 10).mean() > _STRAIGHTER_NATS)

    def _state(self) -> Floats:
        return np.concatenate([self.z.T, self.gain[None]])

    def _fitted(self, points: Floats, curved: bool) -> _Proposal:
        if curved:
            return Straightened.fit(points, self.target, self.rng)
        return Mixture.fit(points, self.rng)

    def _fit_proposals(self) -> list[tuple[slice, _Proposal]]:
        """For each half: its rows, and a density fitted to the other half."""
        # Resampling keeps siblings together, so the halves share almost no ancestor.
        first, second = slice(len(self.z) // 2), slice(len(self.z) // 2, None)
        halves = (first, second), (second, first)
        return [(own, self._fitted(self.z[other], self.curved)) for own, other in halves]

    def _jump(self, proposals: list[tuple[slice, _Proposal]]) -> Mask:
        proposed, (there, here) = np.empty_like(self.z), np.empty((2, len(self.z)))
        for own, proposal in proposals:
            proposed[own] = proposal.draw(len(self.z[own]), self.rng)
            both = proposal.log_density(np.concatenate([proposed[own], self.z[own]]))
            there[own], here[own] = both.reshape(2, -1)
        began = self.base + self.heat * self.gain - here
        jumped, density = self._try(proposed, here - there)
        self.importance.append((density - there, began))
        return jumped

    def _step(self, proposals: list[tuple[slice, _Proposal]]) -> None:
        (count, size), half = self.z.shape, len(self.z) // 2
        pairs = self.rng.integers(half, size=(2, count))
        pairs[:, :half] += half
        scale = 2.4 / math.sqrt(2 * size) * np.exp(-4 * self.rng.random((count, 1)) ** 2)
        # Without it, a population of copies could never spread out again.
        jitter = 1e-9 * self.rng.standard_normal((count, size))

        def displaced(points: Floats, own: slice) -> Floats:
            first, second = points.take(pairs[:, own], axis=0)
            return np.asarray(points[own] + scale[own] * (first - second) + jitter[own])

        proposed, log_hastings = np.empty_like(self.z), np.zeros(count)
        for own, proposal in proposals:
            if isinstance(proposal, Mixture):
                proposed[own] = displaced(self.z, own)
            else:
                straight, before = proposal.straightening.forward(self.z)
                proposed[own], after = proposal.straightening.back(displaced(straight, own))
                log_hastings[own] = after - before[own]
        self._try(proposed, log_hastings)

    def _try(self, proposed: Floats, log_hastings: Floats) -> tuple[Mask, Floats]:
        base, gain, fit = self._evaluate(proposed)
        density = base + self.heat * gain
        threshold = self.base + self.heat * self.gain - self.rng.standard_exponential(len(base))
        accepted = density + log_hastings > threshold
        _take_over(accepted, (self.z, self.base, self.gain, self.fit), (proposed, base, gain, fit))
        return accepted, density

    def _evaluate(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        fit, prior = self.target.fit(z), self.target.log_density(z)
        if self.reference is None:
            return prior, fit.copy(), fit
        base = np.maximum(self.reference.log_density(z), prior - 700)
        return base, fit + prior - base, fit


@compiled
def _take_over(accepted: Mask, held: tuple[Floats, ...], proposed: tuple[Floats, ...]) -> None:
    """Both hold the coordinates (n, d), and three arrays (n,)."""
    (z, base, gain, fit), (new_z, new_base, new_gain, new_fit) = held, proposed
    for n in range(len(accepted)):
        if accepted[n]:
            base[n], gain[n], fit[n] = new_base[n], new_gain[n], new_fit[n]
            for i in range(z.shape[1]):
                z[n, i] = new_z[n, i]


def _correlation(start: Floats, now: Floats, among: Mask) -> float:
    """In the row that has changed least, from how far the chosen particles have moved."""
    moved = np.square(now - start) @ among / among.sum()
    return float(np.clip(1 - np.min(moved / (2 * now.var(axis=1) + 1e-300)), 0, 1))


def _has_drifted(before: Floats, after: Floats, levels: list[float]) -> bool:
    """In equilibrium, moves leave the same share of each row above its former quantiles."""
    return _shares_differ(np.sort(before), np.ascontiguousarray(after), np.array(levels))


@compiled
def _shares_differ(ordered: Floats, after: Floats, levels: Floats) -> bool:
    rows, count = ordered.shape
    for level in levels:
        for row in range(rows):
            cut, change = ordered[row, int(level * count)], 0
            for n in range(count):
                change += int(after[row, n] > cut) - int(ordered[row, n] > cut)
            # Both shares scatter, and resampling has left copies.
            if abs(change) > _DRIFT_SD * math.sqrt(4 * level * (1 - level) * count):
                return True
    return False
