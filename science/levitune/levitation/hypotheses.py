"""Sampling each competing account of the cell, and weighing them by their evidence."""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.bayes.smc import Population, Target, resample, sample
from levitune.levitation.likelihood import Likelihood
from levitune.levitation.lineshape import ABSENT, HYPOTHESES, cell_priors
from levitune.levitation.settings import CellSettings

FIRST_DRIFT_EXPERIMENT = 4
_DRIFT_PRIOR = 0.1
# Particles while tempering, and draws at the end.
_EFFORT = {"one_peak": (700, 3000), "two_peaks": (900, 1500), "no_peak": (200, 400)}
_DRIFT_EFFORT = (500, 1500)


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
    return Target({**cell_priors(settings, hypothesis, drifting), **likelihood.priors}, likelihood)


def weigh(
    settings: CellSettings, likelihood: Likelihood, rng: np.random.Generator
) -> list[Account]:
    def run(hypothesis: str, drifting: bool = False) -> Population:
        particles, draws = _EFFORT[hypothesis]
        if drifting and hypothesis == "one_peak":
            particles, draws = _DRIFT_EFFORT
        target = make_target(settings, likelihood, hypothesis, drifting)
        return sample(target, rng, particles, draws=draws)

    accounts = [Account(name, False, run(name), math.log(p)) for name, p in HYPOTHESES.items()]
    if len(likelihood.summaries) < FIRST_DRIFT_EXPERIMENT:
        return accounts
    for index, steady in enumerate(accounts[:2]):
        # Two drifting peaks are worth their cost only once a second peak is needed.
        if index == 0 or probabilities(accounts)[index] > 0.5:
            name, log_prior = steady.hypothesis, steady.log_prior
            accounts[index] = Account(
                name, False, steady.population, log_prior + math.log1p(-_DRIFT_PRIOR)
            )
            accounts.append(
                Account(name, True, run(name, True), log_prior + math.log(_DRIFT_PRIOR))
            )
    return accounts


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
