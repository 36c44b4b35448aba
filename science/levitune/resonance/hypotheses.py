"""Sampling each competing model of the cell, and weighing them by their evidence."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.special import chdtrc

from levitune.base.values import Floats
from levitune.bayes.mixture import Mixture
from levitune.bayes.smc import Extension, Population, Target, move, sample
from levitune.resonance import movement
from levitune.resonance.earlier import CHANCE, Earlier
from levitune.resonance.likelihood import Likelihood
from levitune.resonance.measurements import AT_MOST, EXPONENT, MEASURED
from levitune.resonance.models import DISCREPANCY, EMPTY_RATE_SHARE, Model
from levitune.resonance.settings import CellPrior

HYPOTHESES = ("one_peak", "two_peaks", "no_peak")
MODES_PRIOR = {0: 0.1, 1: 0.75, 2: 0.15}
_FIRST_DRIFT_EXPERIMENT, _FIRST_DRIFT_S = 4, 300.0
# Particles while tempering, draws at the end, and rounds of moves, by the number of modes.
_EFFORT = {0: (200, 400, 2), 1: (600, 2000, 3), 2: (600, 600, 4)}
_NEARBY_EFFORT = (600, 600, 2)
_MEASURED_TO_PIN, _GOOD_FIT = 4, 0.02
_WORTH_CARE = 0.3
_STAND_INS = {"floor_share": 1, "neighbour_share": -1, "discrepancy": 1}  # and which way
_BESIDE_HALF_WIDTHS, _BESIDE_PARTICLES = 5.0, 1000
_MISFIT_DRAWS = 300


@dataclass(frozen=True)
class Fitted:
    model: Model
    population: Population
    log_prior: float
    misfit_chance: float
    """Of rates this far from the model's curve, if the model is right."""
    worst: int
    """The experiment that fits least."""

    @property
    def log_weight(self) -> float:
        return self.log_prior + self.population.log_evidence

    def times(self, chance: float) -> Self:
        return replace(self, log_prior=self.log_prior + math.log(chance))


def weigh(
    band_hz: tuple[float, float],
    prior: CellPrior,
    likelihood: Likelihood,
    rng: np.random.Generator,
    earlier: Earlier | None = None,
) -> list[Fitted]:
    """With an earlier calibration, every model is there twice: for the same cell, and another."""
    if earlier is None:
        return _weigh(band_hz, prior, None, likelihood, rng)
    same = _weigh(band_hz, earlier.prior, earlier, likelihood, rng)
    other = _weigh(band_hz, prior, None, likelihood, rng)
    return [fit.times(CHANCE) for fit in same] + [fit.times(1 - CHANCE) for fit in other]


def _weigh(
    band_hz: tuple[float, float],
    prior: CellPrior,
    earlier: Earlier | None,
    likelihood: Likelihood,
    rng: np.random.Generator,
) -> list[Fitted]:
    data = likelihood.measurements

    pinned = (data.kind == MEASURED).sum() >= _MEASURED_TO_PIN

    def fit(modes: Literal[0, 1, 2], drifting: bool = False, near: Fitted | None = None) -> Fitted:
        """A model that is pinned down and fits can only be added to in small ways."""
        model = Model(band_hz, prior, modes, drifting, earlier)
        target, start = model.target(likelihood), None
        particles, draws, rounds = _EFFORT[modes]
        if near and pinned and near.misfit_chance > _GOOD_FIT:
            start = Extension.of(near.population, list(target.priors), rng)
            particles, draws, rounds = _NEARBY_EFFORT
        population = sample(target, rng, particles, start, draws, rounds)
        if near and pinned and modes > near.model.modes and _is_strained(near):
            beside = _beside_the_first(near.population, target, rng)
            other = sample(target, rng, _BESIDE_PARTICLES, beside, draws, _EFFORT[modes][2])
            population = max(population, other, key=lambda each: each.log_evidence)
        log_prior = math.log(MODES_PRIOR[modes])
        return Fitted(model, population, log_prior, *_misfit(likelihood, model, population))

    fits = [fit(1)]
    fits.append(fit(2, near=fits[0]))
    if pinned and probabilities(fits)[1] > _WORTH_CARE:
        fits[1] = _sampled_again(fits[1], likelihood, rng)
    # A rate far above any that an empty band has leaves it no chance.
    least = data.log_rate - EXPONENT.mean * data.log_drive - 3 * np.sqrt(data.variance)
    most = math.log(2 * EMPTY_RATE_SHARE.high * prior.peak_rate_per_s.median)
    if earlier is None and not (least[data.kind != AT_MOST] > most).any():
        fits.append(fit(0))
    if len(data) < _FIRST_DRIFT_EXPERIMENT and data.now_s < _FIRST_DRIFT_S:
        return fits
    chance = movement.prior_chance(data.now_s)
    for index, steady in enumerate(fits[:2]):
        # Two drifting modes are worth their cost only once a second mode is needed.
        if index == 0 or probabilities(fits)[index] > 0.5:
            fits[index] = steady.times(1 - chance)
            fits.append(fit(steady.model.modes, True, steady).times(chance))
            if probabilities(fits)[-1] > _WORTH_CARE:
                fits[-1] = _sampled_again(fits[-1], likelihood, rng)
    return fits


def _is_strained(one: Fitted) -> bool:
    """Whether one mode needs an unusual floor, background or discrepancy to fit."""
    z = dict(zip(one.population.values, one.population.z.mean(axis=0), strict=True))
    strain = max(sign * z[name] for name, sign in _STAND_INS.items())
    return bool(strain > 1 or one.misfit_chance <= _GOOD_FIT)


def _beside_the_first(one: Population, target: Target, rng: np.random.Generator) -> Extension:
    """A start for two modes where one mode's background or floor may be standing in for the second.

    The first mode is roughly as found, the second is some half widths off, and the rest is free.
    """
    kept = [name for name in one.values if name not in _STAND_INS]
    z = one.z[:_MISFIT_DRAWS, [list(one.values).index(name) for name in kept]]
    place_hz, width_hz = (one.values[n][: len(z)] for n in ("resonance_hz", "half_width_hz"))
    second = target.priors["second_centre_hz"]
    ends_hz = second.from_normal(np.array([-3.0, 3.0]))
    second_hz = np.clip(rng.normal(place_hz, _BESIDE_HALF_WIDTHS * width_hz), *ends_hz)
    z = np.c_[z + (z - z.mean(axis=0)), second.to_normal(second_hz)]
    names = list(target.priors)
    columns = [names.index(name) for name in (*kept, "second_centre_hz")]
    return Extension(Mixture.fit(z, rng), columns, len(names))


def _sampled_again(fit: Fitted, likelihood: Likelihood, rng: np.random.Generator) -> Fitted:
    """Until it has mixed: a few moves miss the ends of a ridge, as of speed and settling time."""
    first = fit.population
    z = np.repeat(first.z, -(-_EFFORT[1][1] // len(first.z)), axis=0)
    found = move(fit.model.target(likelihood), rng, z, first.log_evidence, first.log_evidence_sd)
    # Moves can miss evidence, but cannot invent it.
    return fit if found.log_evidence < first.log_evidence - 1 else replace(fit, population=found)


def probabilities(fits: list[Fitted]) -> Floats:
    log_weights = np.array([each.log_weight for each in fits])
    return np.asarray(np.exp(log_weights - np.logaddexp.reduce(log_weights)))


def _misfit(likelihood: Likelihood, model: Model, population: Population) -> tuple[float, int]:
    """A discrepancy far above its prior counts as misfit, or it would excuse any."""
    count = len(likelihood.measurements)
    if not count:
        return 1.0, 0
    cells = model.cells(population.values)[:_MISFIT_DRAWS]
    each = likelihood.deviance(cells)
    deviance = each.sum(axis=0) + np.maximum(DISCREPANCY.to_normal(cells.discrepancy), 0) ** 2
    # At a draw from the posterior, the deviance is itself a χ² variable if the model is right.
    return float(chdtrc(count, np.median(deviance))), int(each.mean(axis=1).argmax())
