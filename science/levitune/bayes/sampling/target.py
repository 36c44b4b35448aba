"""What is sampled and what comes back, in coordinates where each prior is standard normal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from levitune.base.values import Arrays, Floats, Indices
from levitune.bayes.priors import Prior

_LIMIT = 8.0  # beyond this the maps from a normal variable lose their precision


class Reference(Protocol):
    """A normalised density on the standard-normal coordinates."""

    def draw(self, count: int, rng: np.random.Generator) -> Floats: ...

    def log_density(self, z: Floats) -> Floats: ...


@dataclass(frozen=True)
class Target:
    priors: dict[str, Prior]
    log_likelihood: Callable[[Arrays], Floats]
    """From named columns of shape (n,) to (n,). Minus infinity rules a point out."""
    joint: Reference | None = None
    """The prior on the coordinates, where they are not independent and standard normal."""

    def values(self, z: Floats) -> Arrays:
        columns = zip(self.priors.items(), z.T, strict=True)
        return {name: prior.from_normal(column) for (name, prior), column in columns}

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """From the prior, which makes a target a `Reference` too."""
        if self.joint is not None:
            return self.joint.draw(count, rng)
        return rng.standard_normal((count, len(self.priors)))

    def log_density(self, z: Floats) -> Floats:
        """Of the prior."""
        return log_prior(z) if self.joint is None else self.joint.log_density(z)

    def evaluate(self, z: Floats) -> tuple[Arrays, Floats]:
        """The values and the log likelihood at coordinates (n, d)."""
        beyond = len(z) and not -_LIMIT <= z.min() <= z.max() <= _LIMIT
        inside = z.clip(-_LIMIT, _LIMIT) if beyond else z
        values = self.values(inside)
        fit = np.array(self.log_likelihood(values), dtype=float)
        if beyond:
            fit[np.flatnonzero(inside != z) // z.shape[1]] = -np.inf
        return values, fit

    def fit(self, z: Floats) -> Floats:
        return self.evaluate(z)[1]

    def log_posterior(self, z: Floats) -> Floats:
        """Not normalised."""
        return self.fit(z) + self.log_density(z)


@dataclass(frozen=True)
class Population:
    """Equally weighted posterior draws."""

    z: Floats  # (n, d), the coordinates in which the prior is standard normal
    values: Arrays
    log_likelihood: Floats
    log_evidence: float
    log_evidence_sd: float
    mixed: bool = True
    """False if the moves ran out while the draws were still drifting, or were largely copies."""


def log_prior(z: Floats) -> Floats:
    return np.asarray(-0.5 * (np.einsum("ij,ij->i", z, z) + z.shape[1] * math.log(2 * math.pi)))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling: `count` indices, in order."""
    edges = np.cumsum(weights)
    picks = (rng.random() + np.arange(count)) * (edges[-1] / count)
    return np.asarray(np.minimum(np.searchsorted(edges, picks, side="right"), len(weights) - 1))


def weigh(log_weights: Floats) -> tuple[Floats, float, float]:
    """Weights, the log of their mean, and their effective number."""
    top = float(log_weights.max())
    if top == -math.inf:
        return np.zeros(len(log_weights)), top, 0.0
    weights = np.exp(log_weights - top)
    total = float(weights.sum())
    return weights, top + math.log(total / len(weights)), total**2 / float(weights @ weights)


def largest_power(log_weights: Floats, share: float, most: float = 1.0) -> float:
    """The power of the weights, up to `most`, that leaves `share` of those above zero in effect."""
    finite = log_weights[np.isfinite(log_weights)]
    wanted = share * len(finite)
    if weigh(most * finite)[2] >= wanted:
        return most
    low, high = math.log(min(most, 0.3 / np.ptp(finite))), math.log(most)
    while high - low > 0.1:
        middle = (low + high) / 2
        if weigh(math.exp(middle) * finite)[2] >= wanted:
            low = middle
        else:
            high = middle
    return math.exp(low)
