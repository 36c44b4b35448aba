"""A posterior as weighted draws, which one more measurement changes only in their weights."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from levitune.base.values import Arrays, Floats, Indices
from levitune.bayes.mixture import Mixture
from levitune.bayes.sampling.proposals import Blend
from levitune.bayes.sampling.search import Search, allowed_gap
from levitune.bayes.sampling.target import Population, Target, largest_power, resample, weigh
from levitune.bayes.sampling.weights import shuffled_picks, weigh_quickly
from levitune.bayes.smc import move

FEWEST_EFFECTIVE = 2000
"""With fewer effective draws than this, they are refreshed."""

_PROPOSED = 8000
_MOVED = 4000
_GOOD_SHARE = 0.4  # of proposed draws that are effective
_FITTED_SHARE = 0.05
_FEWEST_FITTED, _FITTED_DRAWS = 10, 600
_ADAPTATIONS = 4
_SPARE_REFRESHES = 4
_PRIOR_SHARE = 0.02  # of proposals, which keeps every region within reach
_FEWEST_COMPARED = 100
# Effective draws that moves can start from. Among many modes, the small ones would be lost.
_FEWEST_MOVED = {False: 200, True: 1000}
_WATCHED_PEAKS = 200
_LIGHT, _NOTABLE = math.log(0.02), math.log(0.1)  # shares of the mass


@dataclass(frozen=True)
class Watched:
    """Peaks that were too light to be sure of any draws. Later measurements may raise them."""

    values: Arrays = field(default_factory=dict)
    log_mass: Floats = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Weighted:
    z: Floats
    values: Arrays
    log_weights: Floats
    """Their exponentials average to the evidence."""
    start_sd: float = 0.0
    """The error that the log evidence had while the weights were equal."""
    watched: Watched = Watched()
    many_modes: bool = True
    """Until a search has shown otherwise."""
    failure: str = ""
    refreshes_left: float = math.inf
    """A search vouches only for posteriors that are much like the one it saw."""
    latest: Floats | None = None
    """Each draw's log likelihood of the measurement that last changed the weights."""

    @classmethod
    def of_prior(cls, target: Target, rng: np.random.Generator) -> Self:
        z = target.draw(_PROPOSED, rng)
        return cls(z, target.values(z), np.zeros(_PROPOSED))

    @classmethod
    def of_search(cls, found: Search, target: Target, rng: np.random.Generator) -> Self:
        """With enough draws to report and to update."""
        draws, peaks = found.population, found.peaks
        light = peaks.reached & (peaks.log_mass < draws.log_evidence + _LIGHT)
        light &= np.cumsum(light) <= _WATCHED_PEAKS
        watched = Watched(target.values(peaks.z[light]), peaks.log_mass[light])
        many = bool(np.sum(peaks.log_mass[peaks.reached] > draws.log_evidence - 10) > 20)
        # A doubling of like measurements takes about one refresh for every two parameters.
        left = _SPARE_REFRESHES + len(target.priors) // 2
        few = cls(draws.z, {}, np.empty(0), 0.0, watched, many, found.failure, left)._holding(draws)
        proposed = few._proposed(target, rng)
        if proposed._is_efficient and proposed._confirms(few):
            return proposed
        moved, mixed = few._moved(target, rng)
        if found.failure or (mixed and moved._confirms(few)):
            return moved
        gap = abs(moved.log_evidence - few.log_evidence)
        failure = "the draws that two populations agreed on did not stay put when moved further"
        return replace(moved, start_sd=math.hypot(moved.start_sd, gap), failure=failure)

    @cached_property
    def _weighed(self) -> tuple[Floats, float, float]:
        return weigh_quickly(self.log_weights)

    @property
    def effective(self) -> float:
        return self._weighed[2]

    @property
    def log_evidence(self) -> float:
        return self._weighed[1]

    @property
    def log_evidence_sd(self) -> float:
        return math.sqrt(self.start_sd**2 + max(1 / self.effective - 1 / len(self.z), 0.0))

    def pick(self, count: int, rng: np.random.Generator) -> Indices:
        """Equally weighted draws, in random order."""
        return shuffled_picks(self._weighed[0], rng.random(count))

    def reweighted(self, latest: Target) -> Self | None:
        """Take in one more measurement. None if that raises a watched peak."""
        watched, heaviest = self.watched, -math.inf
        if len(watched.log_mass):
            log_mass = watched.log_mass + latest.log_likelihood(watched.values)
            watched, heaviest = Watched(watched.values, log_mass), log_mass.max()
        fit = latest.log_likelihood(self.values)
        new = replace(self, log_weights=self.log_weights + fit, watched=watched, latest=fit)
        if not new.effective or heaviest > new.log_evidence + _NOTABLE:
            return None
        return new

    def refreshed(self, target: Target, rng: np.random.Generator) -> Self | None:
        """New draws from the same posterior. None if only a new search can be trusted to give them.

        Importance sampling takes one evaluation a draw. Where that fails, the draws are moved.
        """
        if self.failure or not self.refreshes_left:
            return None
        held = latest = replace(self, refreshes_left=self.refreshes_left - 1)
        for _ in range(_ADAPTATIONS):
            before, latest = latest, latest._proposed(target, rng)
            if latest._is_efficient:
                return latest if latest._confirms(self) else None
            if latest.effective < 1.5 * before.effective:
                break
        start = held if held.effective > latest.effective / 2 else latest
        if start.effective < _FEWEST_MOVED[self.many_modes]:
            return None
        moved, mixed = start._moved(target, rng)
        return moved if mixed and moved._confirms(self) else None

    @property
    def _is_efficient(self) -> bool:
        return self.effective >= _GOOD_SHARE * len(self.z)

    def _confirms(self, earlier: Self) -> bool:
        """Two samples that differ in their evidence cannot both cover the posterior."""
        if earlier.effective < _FEWEST_COMPARED:
            return True
        gap = abs(self.log_evidence - earlier.log_evidence)
        return gap <= allowed_gap(self.log_evidence_sd, earlier.log_evidence_sd)

    def _proposed(self, target: Target, rng: np.random.Generator) -> Self:
        proposal = self.proposal(target, rng)
        z = proposal.draw(_PROPOSED, rng)
        values, fit = target.evaluate(z)
        log_weights = fit + target.log_density(z) - proposal.log_density(z)
        return replace(self, z=z, values=values, log_weights=log_weights, start_sd=0.0, latest=None)

    def proposal(self, target: Target, rng: np.random.Generator) -> Blend:
        """A density close to this one. Where few draws are effective, it goes only part way."""
        weights, _, effective = self._weighed
        if effective < _FITTED_SHARE * len(weights):
            power = largest_power(self.log_weights, _FITTED_SHARE)
            weights, _, effective = weigh(power * self.log_weights)
        count = min(max(int(effective), _FEWEST_FITTED), _FITTED_DRAWS)
        fitted = self.z.take(resample(weights, count, rng), axis=0)
        shares = np.array([1 - _PRIOR_SHARE, _PRIOR_SHARE])
        return Blend([Mixture.fit(fitted, rng), target], shares)

    def _moved(self, target: Target, rng: np.random.Generator) -> tuple[Self, bool]:
        z = self.z.take(resample(self._weighed[0], _MOVED, rng), axis=0)
        draws = move(target, rng, z, self.log_evidence, self.log_evidence_sd)
        return self._holding(draws), draws.mixed

    def _holding(self, draws: Population) -> Self:
        log_weights, sd = np.full(len(draws.z), draws.log_evidence), draws.log_evidence_sd
        return replace(
            self, z=draws.z, values=draws.values, log_weights=log_weights, start_sd=sd, latest=None
        )
