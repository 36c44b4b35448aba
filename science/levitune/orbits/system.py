"""The posteriors of all the counts of planets, put together into one answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln, softmax

from levitune.base.values import Floats
from levitune.bayes.smc import resample
from levitune.orbits.curves import ELEMENTS, Curves
from levitune.orbits.fit import DRAWS
from levitune.orbits.labels import Labels
from levitune.orbits.search.counts import detected
from levitune.orbits.settings import COUNT_NAMES

KEPT_DRAWS = 1000

_POISSON_MEAN = math.log(2)  # for which no planet has a half of the prior


class Solution(NamedTuple):
    """The posterior for one count."""

    curves: Curves
    log_evidence: float = 0.0
    log_evidence_sd: float = 0.0
    bad: Floats | float = 0.0
    """For each row, the probability that it is."""


def log_count_prior(planet_probability: float, most: int) -> Floats:
    """From none to the most. Beyond none it is Poisson's, so each planet faces the same odds."""
    counts = np.arange(1, most + 1)
    some = planet_probability * softmax(counts * math.log(_POISSON_MEAN) - gammaln(counts + 1))
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.append(1 - planet_probability, some)))


@dataclass(frozen=True)
class System:
    shares: Floats
    """The probability of each count that was fitted."""
    found: int
    curves: Curves
    """Given at least `shown` planets. Those come first, by falling amplitude."""
    fewer: Curves
    """Given fewer than that."""
    bad: Floats
    log_evidence: float
    log_evidence_sd: float

    @classmethod
    def of(cls, solutions: Sequence[Solution], log_prior: Floats, rng: np.random.Generator) -> Self:
        evidences = np.array([each.log_evidence for each in solutions])
        log_masses = log_prior[: len(solutions)] + evidences
        shares, found = softmax(log_masses), detected(log_masses)
        shown = max(found, 1)
        known = solutions[shown].curves
        order = np.argsort(-np.median(known.semi_amplitude_m_s, axis=1))
        known = known.with_elements([column[order] for column in known[:ELEMENTS]])
        more = [_matched(each.curves, known) for each in solutions[shown + 1 :]]
        fewer = [each.curves for each in solutions[:shown]]
        return cls(
            shares=shares,
            found=found,
            curves=_mixed([known, *more], log_masses[shown:], DRAWS, rng),
            fewer=_mixed(fewer, np.maximum(log_masses[:shown], -1e300), KEPT_DRAWS, rng),
            bad=np.atleast_1d(sum(p * each.bad for p, each in zip(shares, solutions, strict=True))),
            log_evidence=float(np.logaddexp.reduce(log_masses)),
            log_evidence_sd=math.hypot(*shares * [each.log_evidence_sd for each in solutions]),
        )

    @property
    def shown(self) -> int:
        """With no planet found, one is still described: as it would be if it were there."""
        return max(self.found, 1)

    @property
    def hypotheses(self) -> dict[str, float]:
        """``planet`` is the sum of all the counts but none."""
        counts = dict(zip(COUNT_NAMES, self.shares.tolist(), strict=False))
        return {"planet": min(float(self.shares[1:].sum()), 1.0), **counts}


def _mixed(parts: list[Curves], log_masses: Floats, draws: int, rng: np.random.Generator) -> Curves:
    numbers = np.bincount(resample(softmax(log_masses), draws, rng), minlength=len(parts))
    taken = [part.take(np.arange(n) % part.draws) for part, n in zip(parts, numbers, strict=True)]
    return Curves.joined(taken).take(rng.permutation(draws))


def _matched(curves: Curves, known: Curves) -> Curves:
    """Renumber each draw's planets, so that those most like the known ones come first."""
    likeness = np.ones((len(known.period_d), *curves.period_d.shape))
    for name in ("period_d", "semi_amplitude_m_s"):
        theirs, ours = np.log(getattr(known, name)), np.log(getattr(curves, name))
        reach = min(theirs.min(), ours.min()) - 1, max(theirs.max(), ours.max()) + 1
        likeness *= Labels.of(theirs, *reach).likeness(ours)
    rank, draws = np.full(curves.period_d.shape, len(likeness)), np.arange(curves.draws)
    for planet, own in enumerate(likeness):
        rank[np.argmax(np.where(rank == len(likeness), own, -1), axis=0), draws] = planet
    order = np.argsort(rank, axis=0, kind="stable")
    return curves.with_elements([column[order, draws] for column in curves[:ELEMENTS]])
