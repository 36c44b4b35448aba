"""How many planets there are: a posterior and an evidence for every count that matters.

While a count is likely, one more planet is sought in its residuals and all are fitted together.
Taking the strongest signal first can go wrong in three ways, and each has its remedy:

- It was an alias, which shows once the others are known. So each is sought again beside them.
- A later planet made it needless. So the system is also fitted without it.
- Planets of like strength hide one another. So a few chains of circular orbits look further ahead.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from levitune.base.values import Floats
from levitune.bayes.mixture import Mixture
from levitune.orbits.fit import DRAWS, Effort, Orbits, fit_orbits
from levitune.orbits.kepler import Shapes
from levitune.orbits.likelihood import Likelihood, Noise
from levitune.orbits.modes import SETTLED, central_draws, period_modes
from levitune.orbits.search.baseline import Baseline
from levitune.orbits.search.periodogram import Periodogram, Scan, shapes_at
from levitune.orbits.search.start import Start, Whereabouts
from levitune.orbits.search.trials import Trials
from levitune.orbits.series import OrbitPrior, Series

_DETECTED = 0.95
_LIKELY = 0.4  # the probability of a count that is built on
_QUICK_DRAWS = 500
_QUICK_ROUNDS, _ROUNDS_PER_PLANET, _MOST_ROUNDS = 3, 3, 12
_PATIENT = 36  # rounds, enough for the sampler to straighten a curved ridge
_COPIES = 5  # of each quick draw, for a count with a planet that will not be listed
_ALIASED, _FITTED_AMONG_ALIASES = 0.01, 0.15
_WORK = 2e6  # for each level of a periodogram
_MORE_WORK = (10, 2.5)  # for the first planet's: among few rows, which leave many modes, or not
_FEW_ROWS = 25
_FITTED_DRAWS, _NOISE_DRAWS, _CENTRAL_DRAWS = 600, 100, 100
_MOST_STEPS = 40
_NEEDED = 10.0  # log odds, below which a planet may be needless
_BETTER = 2.0  # nats of evidence
_CHAINS, _CHAIN_LENGTH = 5, 3
_MOST_ROWS_HIDING = 150  # among more, planets that hide one another still show singly
_NATS_FOR_A_PAIR = 20.0  # what the search costs two planets, which the jitter must be able to repay
_ROWS_PER_PLANET = 6
_SUSPECT = 0.05


def detected(log_masses: Floats) -> int:
    """The highest count that is all but certainly reached."""
    return int(np.sum(np.cumsum(softmax(log_masses))[:-1] <= 1 - _DETECTED))


@dataclass
class Fit:
    """One count, and what has been tried from it."""

    orbits: Orbits
    planets: list[Whereabouts]
    baseline: Baseline
    noise: Noise
    """The guess that the sampler was given."""
    next_scan: Scan | None = None
    """The odds for one more planet, once that has been sought."""
    reviewed: bool = False
    looked_ahead: bool = False

    @property
    def stuck(self) -> bool:
        """Draws that did not mix. Among many aliases that is usual, and they keep their weights."""
        span_d, periods = self.baseline.series.span_d, self.orbits.shapes.period_d
        settled = all(period_modes(each, span_d, 1)[0].probability > SETTLED for each in periods)
        return settled and not self.orbits.mixed

    def adopt(self, again: "Fit") -> None:
        self.orbits, self.planets, self.baseline = again.orbits, again.planets, again.baseline


class CountSearch:
    def __init__(
        self, series: Series, prior: OrbitPrior, log_prior: Floats, rng: np.random.Generator
    ) -> None:
        """`log_prior` is that of each count, from none to the most."""
        self._series, self._prior, self._log_prior, self._rng = series, prior, log_prior, rng
        noise = Baseline.of(series, prior).noise
        self.fits = [self._sample(Start([], series.noise_terms), noise, self._quick(0))]

    @property
    def log_masses(self) -> Floats:
        """The prior times the evidence, for each count that was fitted."""
        evidences = [fit.orbits.log_evidence for fit in self.fits]
        return self._log_prior[: len(evidences)] + evidences

    def run(self) -> None:
        self._add_planet(self.fits[0])
        for _ in range(_MOST_STEPS):
            shares = softmax(self.log_masses)
            best, found = self.fits[int(np.argmax(shares))], self.fits[detected(self.log_masses)]
            likely = [fit for fit, p in zip(self.fits, shares, strict=True) if p > _LIKELY]
            if fresh := [f for f in (found, best, *likely) if self._room(f) and not f.next_scan]:
                self._add_planet(fresh[0])
            elif len(found.planets) > 1 and not found.reviewed:
                self._review(found)
            elif not found.looked_ahead:
                self._look_ahead(found)
            else:
                break

    def refine(self, fewest: int) -> None:
        """Fit again, at length, those counts from `fewest` on that supply many of the draws."""
        rounds = min(_QUICK_ROUNDS + _ROUNDS_PER_PLANET * (fewest - 1), _MOST_ROUNDS)
        for count, share in enumerate(softmax(self.log_masses[fewest:]), start=fewest):
            fit, quick = self.fits[count], self._quick(count)
            if share * DRAWS < (1.5 if count == fewest else _COPIES) * quick.draws:
                continue
            draws, planets = min(math.ceil(1.1 * share * DRAWS), DRAWS), list(fit.planets)
            effort = Effort(max(draws // 4, quick.particles), draws, rounds)
            for k, planet in enumerate(planets if count == fewest else []):
                # Few draws weigh aliases poorly, and moves between them are rare. So they start
                # afresh from the periodogram, with a particle for every draw.
                if planet.periodogram.scan.share_of_aliases(self._series.span_d) > _ALIASED:
                    planets[k] = replace(planet, fitted_share=_FITTED_AMONG_ALIASES)
                    effort = effort._replace(particles=draws)
            fit.adopt(self._fit(planets, fit, effort=effort))
            if count == fewest and fit.stuck:
                fit.adopt(self._fit(fit.planets, fit, effort=effort._replace(rounds=_PATIENT)))

    def _room(self, fit: Fit) -> int:
        return len(self._log_prior) - 1 - len(fit.planets)

    def _add_planet(self, fit: Fit) -> None:
        known = fit.baseline
        more = 1 if fit.planets else _MORE_WORK[len(self._series.sd) > _FEW_ROWS]
        found = Periodogram.search(Trials(known), more * _WORK, self._rng)
        fit.next_scan = found.scan
        guess = self._with(known, shapes_at(self._prior.period_d, found.best))
        self._offer(self._fit([*fit.planets, Whereabouts(found)], fit, guess))

    def _review(self, fit: Fit) -> None:
        fit.reviewed = True
        searched = [self._search_again(fit.baseline, k) for k in range(len(fit.planets))]
        fit.planets = [
            replace(planet, periodogram=found)
            for planet, found in zip(fit.planets, searched, strict=True)
        ]
        again = self._fit(fit.planets, fit)
        if again.orbits.log_evidence > fit.orbits.log_evidence + _BETTER:
            self._offer(again)
        elif min(found.scan.log_total for found in searched) < _NEEDED:
            self._offer(self._without_weakest(fit))

    def _look_ahead(self, fit: Fit) -> None:
        fit.looked_ahead = True
        series, known = self._series, fit.baseline
        rows = len(series.sd)
        room = min(self._room(fit), _CHAIN_LENGTH, rows // _ROWS_PER_PLANET - len(fit.planets))
        excess = (known.noise.jitter[series.group] / series.sd) ** 2
        hiding = np.median(excess) > 1 and np.log1p(excess).sum() / 2 > _NATS_FOR_A_PAIR
        if room < 2 or rows > _MOST_ROWS_HIDING or not hiding or fit.next_scan is None:
            return
        chains = [self._chain(fit, period_d, room) for period_d in fit.next_scan.peaks(_CHAINS)]
        log_odds, ahead = max(chains, key=lambda chain: chain[0])
        if log_odds > 0:
            added = range(len(fit.planets), len(ahead.signals))
            planets = [*fit.planets, *(Whereabouts(self._search_again(ahead, k)) for k in added)]
            found = [self._fit(planets, fit, ahead)]
            while len(found[-1].planets) > len(self.fits):
                found.append(self._without_weakest(found[-1]))
            for each in reversed(found):
                self._offer(each)

    def _chain(self, fit: Fit, period_d: float, length: int) -> tuple[float, Baseline]:
        """Add this circular orbit and then the best others. Gives the best system, and its odds."""
        assert fit.next_scan is not None
        scan, baseline, count = fit.next_scan, fit.baseline, len(fit.planets)
        log_odds, best = 0.0, (-math.inf, baseline)
        for added in range(1, length + 1):
            log_odds += scan.log_peak(period_d) + math.log(count + added)
            baseline = self._with(baseline, Shapes(*np.array([period_d, 0.0, 0.0])))
            total = log_odds + self._log_prior[count + added] - self._log_prior[count]
            if added > 1 and total > best[0]:
                best = total, baseline
            if added < length:
                scan = Scan.of(Trials(baseline), self._prior.period_d)
                period_d = scan.peaks(1)[0]
        return best

    def _without_weakest(self, fit: Fit) -> Fit:
        weakest = int(np.argmin([planet.periodogram.scan.log_total for planet in fit.planets]))
        return self._fit(fit.planets[:weakest] + fit.planets[weakest + 1 :], fit)

    def _offer(self, fit: Fit) -> None:
        """A fit can miss evidence, but cannot invent it. So a clearly larger one is right."""
        count = len(fit.planets)
        if count == len(self.fits):
            self.fits.append(fit)
        elif fit.orbits.log_evidence > self.fits[count].orbits.log_evidence + _BETTER / 2:
            self.fits[count] = fit

    def _search_again(self, baseline: Baseline, planet: int) -> Periodogram:
        return Periodogram.search(Trials(baseline, instead_of=planet), _WORK, self._rng)

    def _with(self, known: Baseline, shape: Shapes) -> Baseline:
        shapes = Shapes(*(np.append(*pair) for pair in zip(known.shapes, shape, strict=True)))
        return Baseline.fit(self._series, self._prior, shapes, known.noise)

    def _quick(self, count: int) -> Effort:
        particles = max(_QUICK_DRAWS, 60 * (3 * count + self._series.noise_terms))
        return Effort(particles, particles, _QUICK_ROUNDS)

    def _fit(
        self,
        planets: list[Whereabouts],
        parent: Fit,
        guess: Baseline | None = None,
        effort: Effort | None = None,
    ) -> Fit:
        """The noise starts from the `parent`'s, or from that about a better `guess`."""
        # A row stays suspect while any likely draw finds it bad, though the guess may fit it.
        noise, known = (guess or parent.baseline).noise, parent.baseline.noise
        suspect = (parent.orbits.bad > _SUSPECT) * np.maximum(known.miss, parent.noise.miss)
        noise = noise._replace(miss=np.maximum(noise.miss, suspect))
        terms = self._series.noise_terms
        start = Start(
            planets, terms, Mixture.fit(parent.orbits.z[:_NOISE_DRAWS, -terms:], self._rng)
        )
        return self._sample(start, noise, effort or self._quick(len(planets)))

    def _sample(self, start: Start, noise: Noise, effort: Effort) -> Fit:
        series, prior, rng = self._series, self._prior, self._rng
        likelihood = Likelihood(series, prior, len(start.planets), noise, rng)
        orbits = fit_orbits(likelihood, start, effort, rng)
        central = central_draws(orbits.shapes.period_d, series.span_d, _CENTRAL_DRAWS)
        best = orbits.shapes.take(int(central[np.argmax(orbits.log_likelihood[central])]))
        fitted = [
            replace(planet, fitted=Mixture.fit(orbits.z[:_FITTED_DRAWS, 3 * k : 3 * k + 3], rng))
            for k, planet in enumerate(start.planets)
        ]
        found = noise._replace(shared=float(np.median(orbits.rest.shared)))
        return Fit(orbits, fitted, Baseline.fit(series, prior, best, found), noise)
