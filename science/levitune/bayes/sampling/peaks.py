"""The posterior's local maxima, from an optimiser that owes nothing to the sampler."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri

from levitune.base.values import Floats, Indices, Mask
from levitune.bayes.mixture import Mixture
from levitune.bayes.sampling.climb import climb
from levitune.bayes.sampling.target import Population, Target, log_prior

_MAX_STARTS = 2048
_FIRST_STARTS = 32
_POOL = 8  # prior draws for each start
_MAX_CLIMBED = 6_000_000  # evaluations, after which no further starts are made
_UNSEEN_SHARE = 0.1
_VISITS, _TWIN_STARTS = 12, 512
_WEIGHED_DRAWS = 128
_MAX_WEIGHED = 64


@dataclass(frozen=True)
class Peaks:
    """Distinct ones, by falling mass."""

    z: Floats  # (K, d)
    frames: Floats  # (K, d, d), whose columns are one standard deviation along each axis
    log_mass: Floats  # by Laplace's approximation
    visits: Indices  # how many starts ended here
    reached: Mask  # False where the climb was cut short

    @classmethod
    def find(cls, target: Target, rng: np.random.Generator, known: Floats, fewest: int = 0) -> Self:
        """Climb from the prior, and from `known` points, until few starts find anything new."""
        ends: list[tuple[Floats, Floats, Floats, Mask]] = []
        made, spent, count = 0, 0, _FIRST_STARTS
        while True:
            starts = _starts(target, rng, count)
            if not made:
                starts[-len(known) :] = known
            z, heights, frames, reached, evaluations = climb(target, starts)
            ends.append((z, heights, frames, reached))
            made, spent = made + count, spent + evaluations
            peaks = cls._distinct(*(np.concatenate(part) for part in zip(*ends, strict=True)))
            count = 3 * made
            if made >= fewest and peaks.unseen <= _UNSEEN_SHARE:
                # A twin of the heaviest peak, as when two lines swap, may be as hard to find.
                visits = int(peaks.visits[:1].sum())
                if visits >= _VISITS or not peaks.reached[:1].all() or made >= _TWIN_STARTS:
                    return peaks
                needed = made * (_VISITS - visits) // max(visits, 1)
                count = min(count, _FIRST_STARTS + needed)
            if made >= _MAX_STARTS or 4 * spent > _MAX_CLIMBED:
                return peaks
            count = min(count, _MAX_STARTS - made)

    @classmethod
    def _distinct(cls, z: Floats, heights: Floats, frames: Floats, reached: Mask) -> Self:
        left = np.argsort(-heights)[: np.isfinite(heights).sum()]
        inverses, kept, visits = np.linalg.pinv(frames), [], []
        while len(left):
            near = np.square((z[left] - z[left[0]]) @ inverses[left[0]].T).sum(axis=1) < 1
            kept.append(left[0])
            visits.append(near.sum())
            left = left[~near]
        volume = np.linalg.slogdet(frames[kept])[1] + z.shape[1] / 2 * math.log(2 * math.pi)
        log_mass = heights[kept] + volume
        order = np.argsort(-log_mass)
        index, counts = np.array(kept, dtype=np.intp)[order], np.array(visits, dtype=np.intp)
        return cls(z[index], frames[index], log_mass[order], counts[order], reached[index])

    @property
    def unseen(self) -> float:
        """The chance that one more start would find a new peak: Good and Turing's estimate."""
        return float(np.sum((self.visits == 1) & self.reached) / max(self.visits.sum(), 1))

    def weigh(self, target: Target, rng: np.random.Generator) -> Floats:
        """The log of the mass close to each of the heaviest, by importance sampling."""
        z, frames = self.z[:_MAX_WEIGHED], self.frames[:_MAX_WEIGHED]
        count, size = z.shape
        if not count:
            return np.empty(0)
        steps = rng.standard_normal((_WEIGHED_DRAWS, size))
        steps = steps[np.square(steps).sum(axis=1) < _radius(size)]
        points = z[:, None] + steps @ frames.mT
        terms = target.log_posterior(points.reshape(-1, size)).reshape(count, -1) - log_prior(steps)
        # The largest weights are left out, lest one lucky draw raise a false alarm.
        total = np.logaddexp.reduce(np.sort(terms)[:, :-2], axis=1) - math.log(_WEIGHED_DRAWS)
        return np.asarray(total + np.linalg.slogdet(frames)[1])

    def missed_by(self, population: Population, log_mass: Floats) -> Indices:
        """The peaks with far fewer draws close by than their weighed mass calls for."""
        count, size = population.z.shape
        due = count * np.exp(np.minimum(log_mass - population.log_evidence, 10))
        notable = np.flatnonzero(due > 8)
        offsets = population.z - self.z[notable, None]
        steps = offsets @ np.linalg.pinv(self.frames[notable]).mT
        close = np.sum(np.square(steps).sum(axis=2) < _radius(size), axis=1)
        return np.asarray(notable[3 * close < due[notable]])

    def mixture(self, chosen: Indices) -> Mixture:
        # The triangular factor, without forming a covariance that would lose the thin directions.
        upper = np.linalg.qr(self.frames[chosen].mT).R
        roots = upper.mT * np.sign(np.diagonal(upper, axis1=1, axis2=2))[:, None]
        weights = np.exp(self.log_mass[chosen] - self.log_mass[chosen].max()) + 1 / len(chosen)
        return Mixture(weights / weights.sum(), self.z[chosen], np.ascontiguousarray(roots))


def _radius(size: int) -> float:
    """The squared distance that counts as close to a peak."""
    return float(chdtri(size, 0.1))


def _starts(target: Target, rng: np.random.Generator, count: int) -> Floats:
    """Half are the best of many draws from the prior, and half are any."""
    pool = target.draw(_POOL * count, rng)
    ranked = np.argsort(-target.fit(pool))
    chosen = np.concatenate([ranked[: count // 2], rng.choice(ranked, count - count // 2)])
    return pool.take(chosen, axis=0)
