"""Tempered sequential Monte Carlo, with the evidence.

Particles move by two kinds of Metropolis step. Draws from a mixture fitted to the population jump
between modes, which keeps each mode at its right weight. Differential-evolution steps follow thin
curved ridges that the mixture fits badly. Each half of the population takes its proposals from the
other half, so that no particle shapes its own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats, Indices, Mask
from levitune.bayes.mixture import Mixture
from levitune.bayes.priors import Prior

_KEPT_SHARE = 0.4  # of the effective sample size, at each rise in temperature
_STALE_SHARE = 0.25  # of particles that may be left unrenewed between rises
_FINAL_STALE_SHARE = 0.02
_MAX_ROUNDS = 20
_SMALL_STEP_RENEWS = 0.5  # of a particle, times the dimension
_MIN_IMPORTANCE_DRAWS = 100
_FITTED_DRAWS = 400
_LIMIT = 8.0  # beyond this the maps from a normal variable lose their precision


@dataclass(frozen=True)
class Target:
    priors: dict[str, Prior]
    log_likelihood: Callable[[Arrays], Floats]
    """From named columns of shape (n,) to (n,). Minus infinity rules a point out."""

    def values(self, z: Floats) -> Arrays:
        columns = zip(self.priors.items(), z.T, strict=True)
        return {name: prior.from_normal(column) for (name, prior), column in columns}


class Reference(Protocol):
    """A normalised density on the standard-normal coordinates, to start tempering from."""

    def draw(self, count: int, rng: np.random.Generator) -> Floats: ...

    def log_density(self, z: Floats) -> Floats: ...


@dataclass(frozen=True)
class Population:
    """Equally weighted posterior draws."""

    z: Floats  # (n, d), the coordinates in which the prior is standard normal
    values: Arrays
    log_likelihood: Floats
    log_evidence: float
    log_evidence_sd: float


@dataclass(frozen=True)
class Extension:
    """A `Reference` for a larger model: a smaller one's posterior, and the prior on the rest."""

    known: Mixture
    columns: list[int]
    size: int

    @classmethod
    def of(cls, smaller: Population, names: list[str], rng: np.random.Generator) -> Self:
        columns = [names.index(name) for name in smaller.values]
        return cls(Mixture.fit(smaller.z[:_FITTED_DRAWS], rng), columns, len(names))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        z = rng.standard_normal((count, self.size))
        z[:, self.columns] = self.known.draw(count, rng)
        return z

    def log_density(self, z: Floats) -> Floats:
        return self.known.log_density(z[:, self.columns]) + log_prior(np.delete(z, self.columns, 1))


def log_prior(z: Floats) -> Floats:
    return np.asarray(-0.5 * (np.einsum("ij,ij->i", z, z) + z.shape[1] * math.log(2 * math.pi)))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling: `count` indices, in order."""
    edges = np.cumsum(weights)
    picks = (rng.random() + np.arange(count)) * (edges[-1] / count)
    return np.asarray(np.minimum(np.searchsorted(edges, picks, side="right"), len(weights) - 1))


def sample(
    target: Target,
    rng: np.random.Generator,
    particles: int = 1000,
    reference: Reference | None = None,
    draws: int | None = None,
    rounds: int = _MAX_ROUNDS,
) -> Population:
    """Temper `particles` from the prior or `reference` to the posterior, and return `draws`.

    `rounds` limits the Metropolis steps between rises in temperature; it is tripled at the end.
    """
    size = len(target.priors)
    start = reference.draw(particles, rng) if reference else rng.standard_normal((particles, size))
    swarm = _Swarm(target, reference, rng, start)
    log_evidence = variance = 0.0
    while swarm.heat < 1:
        if not np.isfinite(swarm.gain).any():
            raise InputError("the data are impossible for every draw from the prior")
        rise = _next_rise(swarm.gain, 1 - swarm.heat)
        weights, log_mean, effective = _weigh(rise * swarm.gain)
        log_evidence += log_mean
        variance += 1 / effective - 1 / particles
        swarm.heat = 1.0 if rise == 1 - swarm.heat else swarm.heat + rise
        swarm.keep(resample(weights, particles, rng))
        swarm.renew(_STALE_SHARE, rounds)
    count = draws or particles
    swarm.keep(np.arange(count) * particles // count)
    swarm.importance.clear()
    swarm.renew(_FINAL_STALE_SHARE, min(3 * rounds, max(rounds, _MAX_ROUNDS)))

    # The last proposals are also an importance sample, which usually gives the better evidence.
    log_weights = np.concatenate(swarm.importance)
    variance *= 3  # the particles are not quite independent
    if np.isfinite(log_weights).any():
        _, log_mean, effective = _weigh(log_weights)
        if effective >= _MIN_IMPORTANCE_DRAWS and variance > 0:
            log_evidence, variance = log_mean, 2 * (1 / effective - 1 / len(log_weights))
    order = rng.permutation(count)
    z = swarm.z[order]
    return Population(
        z, target.values(z), swarm.fit[order], log_evidence, math.sqrt(max(variance, 0.0))
    )


def _weigh(log_weights: Floats) -> tuple[Floats, float, float]:
    """Weights, the log of their mean, and their effective number."""
    top = float(log_weights.max())
    weights = np.exp(log_weights - top)
    total = float(weights.sum())
    return weights, top + math.log(total / len(weights)), total**2 / float(weights @ weights)


def _next_rise(gain: Floats, room: float) -> float:
    finite = gain[np.isfinite(gain)]
    wanted = _KEPT_SHARE * len(finite)
    if _weigh(room * finite)[2] >= wanted:
        return room
    low, high = math.log(min(room, 0.3 / np.ptp(finite))), math.log(room)
    while high - low > 0.1:
        middle = (low + high) / 2
        if _weigh(math.exp(middle) * finite)[2] >= wanted:
            low = middle
        else:
            high = middle
    return math.exp(low)


@dataclass
class _Swarm:
    """Particles whose log density is base + heat × gain."""

    target: Target
    reference: Reference | None
    rng: np.random.Generator
    z: Floats
    heat: float = 0.0
    importance: list[Floats] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.base, self.gain, self.fit = self._evaluate(self.z)

    def keep(self, index: Indices) -> None:
        self.z, self.base, self.gain, self.fit = (
            array[index] for array in (self.z, self.base, self.gain, self.fit)
        )

    def renew(self, stale_share: float, rounds: int) -> None:
        count, size = self.z.shape
        # Resampling keeps siblings together, so the halves share almost no ancestor.
        half = count // 2
        mixtures = Mixture.fit(self.z[half:], self.rng), Mixture.fit(self.z[:half], self.rng)
        stale = np.ones(count)
        for _ in range(rounds):
            proposed, there, here = np.empty_like(self.z), np.empty(count), np.empty(count)
            for mixture, part in zip(mixtures, (slice(half), slice(half, None)), strict=True):
                proposed[part] = mixture.draw(len(self.z[part]), self.rng)
                both = mixture.log_density(np.concatenate([proposed[part], self.z[part]]))
                there[part], here[part] = both.reshape(2, -1)
            jumped, density = self._try(proposed, here - there)
            self.importance.append(density - there)
            stale[jumped] = 0
            if stale.mean() > stale_share and jumped.mean() < 0.3:
                moved, _ = self._try(self._differential_step(half), np.zeros(count))
                stale[moved] *= 1 - _SMALL_STEP_RENEWS / size
            if stale.mean() <= stale_share:
                return

    def _differential_step(self, half: int) -> Floats:
        count, size = self.z.shape
        pairs = self.rng.integers(half, size=(2, count))
        pairs[:, :half] += half
        scale = 2.4 / math.sqrt(2 * size) * np.exp(-4 * self.rng.random(count) ** 2)
        jitter = 1e-9 * self.rng.standard_normal((count, size))
        return np.asarray(self.z + scale[:, None] * (self.z[pairs[0]] - self.z[pairs[1]]) + jitter)

    def _try(self, proposed: Floats, log_hastings: Floats) -> tuple[Mask, Floats]:
        base, gain, fit = self._evaluate(proposed)
        density = base + self.heat * gain
        threshold = self.base + self.heat * self.gain - self.rng.standard_exponential(len(base))
        accepted = density + log_hastings > threshold
        np.copyto(self.z, proposed, where=accepted[:, None])
        for old, new in ((self.base, base), (self.gain, gain), (self.fit, fit)):
            np.copyto(old, new, where=accepted)
        return accepted, density

    def _evaluate(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        inside = np.clip(z, -_LIMIT, _LIMIT)
        fit = np.array(self.target.log_likelihood(self.target.values(inside)), dtype=float)
        fit[np.nonzero(inside != z)[0]] = -np.inf
        prior = log_prior(z)
        if self.reference is None:
            return prior, fit.copy(), fit
        base = np.maximum(self.reference.log_density(z), prior - 700)
        return base, fit + prior - base, fit
