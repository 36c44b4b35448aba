"""The posterior and the evidence for a given number of planets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.bayes.priors import Normal
from levitune.bayes.smc import Target, sample
from levitune.orbits.kepler import Shapes
from levitune.orbits.labels import Labels
from levitune.orbits.likelihood import Completion, Likelihood
from levitune.orbits.search.periodogram import shapes_at
from levitune.orbits.search.start import Start, unit_point

DRAWS = 4000

_STANDARD = Normal(mean=0, sd=1)
_LABEL_DRAWS = 500
_FURTHEST_Z = 4.0


class Effort(NamedTuple):
    particles: int
    draws: int
    rounds: int


@dataclass(frozen=True)
class Orbits:
    """Equally weighted draws, along the last axis."""

    z: Floats  # (draws, coordinates), as the sampler has them
    shapes: Shapes  # (planets, draws)
    rest: Completion
    bad: Floats
    """For each row, the probability that it is."""
    log_likelihood: Floats
    log_evidence: float
    log_evidence_sd: float
    mixed: bool


def fit_orbits(
    likelihood: Likelihood, start: Start, effort: Effort, rng: np.random.Generator
) -> Orbits:
    count, terms = len(start.planets), start.noise_terms
    periods = np.array([planet.draw(_LABEL_DRAWS, rng)[:, 0] for planet in start.planets])
    labels = Labels.of(periods, -_FURTHEST_Z, _FURTHEST_Z) if count > 1 else None

    def unpack(values: Arrays) -> tuple[Floats, Shapes, Floats]:
        every = np.array(list(values.values()))
        z = every[:-terms].reshape(count, 3, every.shape[1])
        shapes = shapes_at(likelihood.prior.period_d, unit_point(z.swapaxes(0, 1)))
        return z, shapes, every[-terms:]

    def log_likelihood(values: Arrays) -> Floats:
        z, shapes, distance = unpack(values)
        return likelihood(shapes, distance) + (labels.log_weight(z[:, 0]) if labels else 0)

    names = [f"{name}_{k}" for k in range(count) for name in ("period", "shape_x", "shape_y")]
    names += [f"noise_{term}" for term in range(terms)]
    target = Target(dict.fromkeys(names, _STANDARD), log_likelihood)
    found = sample(target, rng, effort.particles, start, effort.draws, effort.rounds)
    _, shapes, distance = unpack(found.values)
    rest, bad = likelihood.complete(shapes, distance, rng)
    evidence = found.log_evidence, found.log_evidence_sd
    return Orbits(found.z, shapes, rest, bad, found.log_likelihood, *evidence, found.mixed)
