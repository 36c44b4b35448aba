"""Sampling each competing account of the cell, and weighing them by their evidence."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from levitune.base.values import Arrays, Floats
from levitune.bayes.smc import Extension, Population, Target, resample, sample
from levitune.levitation.likelihood import Likelihood
from levitune.levitation.lineshape import ABSENT, HYPOTHESES, cell_priors, distinct
from levitune.levitation.settings import CellSettings

FIRST_DRIFT_EXPERIMENT = 4
_DRIFT_PRIOR = 0.1
# Particles while tempering, draws at the end, and rounds of moves.
_EFFORT = {"one_peak": (600, 2000, 5), "two_peaks": (700, 1000, 8), "no_peak": (300, 500, 5)}
_NEARBY_EFFORT = (600, 1000, 4)
# Ten or more tracers at twenty times the highest flat rate leave it no chance.
_SURELY_A_PEAK = math.log(2.0)
_MEASURED_TO_PIN, _GOOD_FIT = 4, 0.02
_FITTED = {"no_peak": 2, "one_peak": 3, "two_peaks": 6}
_MISFIT_DRAWS, _PRIOR_DRAWS = 300, 2000


@dataclass(frozen=True)
class Account:
    hypothesis: str
    drifting: bool
    population: Population
    log_prior: float

    @property
    def log_weight(self) -> float:
        return self.log_prior + self.population.log_evidence


def make_target(
    settings: CellSettings, likelihood: Likelihood, hypothesis: str, drifting: bool = False
) -> Target:
    priors = {**cell_priors(settings, hypothesis, drifting), **likelihood.priors}
    if hypothesis != "two_peaks":
        return Target(priors, likelihood)
    # Cutting overlapping pairs out of the prior raises its density everywhere else.
    z = np.random.default_rng(0).standard_normal((_PRIOR_DRAWS, len(priors)))
    log_share = math.log(max(distinct(Target(priors, likelihood).values(z)).mean(), 1e-3))
    return Target(priors, lambda v: np.where(distinct(v), likelihood(v) - log_share, -np.inf))


def weigh(
    settings: CellSettings, likelihood: Likelihood, rng: np.random.Generator
) -> list[Account]:
    def run(hypothesis: str, drifting: bool = False, near: Account | None = None) -> Account:
        target = make_target(settings, likelihood, hypothesis, drifting)
        particles, draws, rounds = _NEARBY_EFFORT if near else _EFFORT[hypothesis]
        start = Extension.of(near.population, list(target.priors), rng) if near else None
        population = sample(target, rng, particles, start, draws, rounds)
        return Account(hypothesis, drifting, population, math.log(HYPOTHESES[hypothesis]))

    def settled(account: Account) -> Account | None:
        """An account that is pinned down and fits can only be added to in small ways."""
        pinned = len(measured) >= _MEASURED_TO_PIN
        return account if pinned and misfit_chance(likelihood, account)[0] > _GOOD_FIT else None

    measured = [summary for summary in likelihood.summaries if summary.level.resolved]
    accounts = [run("one_peak")]
    simple = settled(accounts[0])
    accounts.append(run("two_peaks", near=simple))
    if not any(s.level.mean > _SURELY_A_PEAK and s.level.sd < s.level.spread / 3 for s in measured):
        accounts.append(run("no_peak"))
    if len(likelihood.summaries) < FIRST_DRIFT_EXPERIMENT:
        return accounts
    for index, steady in enumerate(accounts[:2]):
        # Two drifting peaks are worth their cost only once a second peak is needed.
        if index == 0 or probabilities(accounts)[index] > 0.5:
            moving = run(steady.hypothesis, True, simple if index == 0 else settled(steady))
            accounts[index] = replace(
                steady, log_prior=steady.log_prior + math.log1p(-_DRIFT_PRIOR)
            )
            accounts.append(replace(moving, log_prior=moving.log_prior + math.log(_DRIFT_PRIOR)))
    return accounts


def misfit_chance(likelihood: Likelihood, account: Account) -> tuple[float, int]:
    """The chance of rates this far from the account's line shape, and the worst experiment."""
    values = {name: column[:_MISFIT_DRAWS] for name, column in account.population.values.items()}
    deviance, each = likelihood.misfit(values)
    fitted = _FITTED[account.hypothesis] + account.drifting
    # Averaged over the posterior, the deviance exceeds its least value by about one a parameter.
    least = max(deviance.mean() - min(fitted, len(each)), 0)
    return float(chdtrc(max(len(each) - fitted, 1), least)), int(each.argmax())


def probabilities(accounts: list[Account]) -> Floats:
    log_weights = np.array([account.log_weight for account in accounts])
    return np.asarray(np.exp(log_weights - np.logaddexp.reduce(log_weights)))


def completed(account: Account) -> Arrays:
    """The account's draws with the columns that only other accounts have."""
    values = account.population.values
    absent = {"resonance_hz": 0.0, "half_width_hz": 1.0, **ABSENT}
    return {name: np.full(len(values["spread"]), fill) for name, fill in absent.items()} | values


def blend(accounts: list[Account], count: int, rng: np.random.Generator) -> Arrays:
    """Equally weighted draws from the accounts, each by its probability."""
    parts = [completed(account) for account in accounts]
    sizes = np.array([len(part["spread"]) for part in parts])
    weights = np.repeat(probabilities(accounts) / sizes, sizes)
    index = rng.permutation(resample(weights, count, rng))
    return {name: np.concatenate([part[name] for part in parts])[index] for name in parts[0]}
