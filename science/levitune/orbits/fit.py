"""The posterior of one orbit and its evidence, sampled from the periodogram's modes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from levitune.base.values import Arrays, Floats
from levitune.bayes.priors import Normal, Prior
from levitune.bayes.smc import Population, Target, log_prior, sample
from levitune.orbits.kepler import MAX_ECCENTRICITY, orbit_basis
from levitune.orbits.likelihood import Likelihood, Shapes
from levitune.orbits.periodogram import Periodogram, shapes_at
from levitune.orbits.regression import residuals
from levitune.orbits.series import OrbitPrior, Series

DRAWS = 4000

_STANDARD = Normal(mean=0, sd=1)
_EDGE = 1e-12


@dataclass(frozen=True)
class Orbits:
    """Equally weighted draws, along the last axis."""

    shapes: Shapes
    amplitudes: Floats  # (fixed and then orbital columns, draws)
    jitter: Floats  # (groups, draws)
    log_evidence: float = 0.0
    log_evidence_sd: float = 0.0

    def take(self, index: slice | NDArray[np.intp]) -> "Orbits":
        taken = {name: getattr(self, name)[:, index].copy() for name in ("amplitudes", "jitter")}
        return replace(self, shapes=self.shapes.take(index), **taken)

    def residuals(self, series: Series) -> Floats:
        """Shape (rows, draws)."""
        basis = orbit_basis(series.time_d, *self.shapes, velocity=series.velocity)
        return residuals(series, basis, self.amplitudes)


def orbit_target(likelihood: Likelihood) -> Target:
    """Eccentricity and phase are the radius and angle in a plane, which has no edge to cross."""
    names = ["shape_x", "shape_y", *_jitter_names(likelihood.series)]
    priors: dict[str, Prior] = {"period_d": likelihood.prior.period_d}
    priors |= dict.fromkeys(names, _STANDARD)
    return Target(priors, lambda values: likelihood(*_unpack(values, likelihood.series)))


def fit_orbit(
    series: Series, prior: OrbitPrior, rng: np.random.Generator
) -> tuple[Orbits, Periodogram]:
    likelihood = Likelihood(series, prior)
    periodogram = Periodogram.search(likelihood, rng)
    start = _Start(periodogram, series.groups)
    population = sample(orbit_target(likelihood), rng, DRAWS // 2, start, DRAWS)
    return _completed(likelihood, *_unpack(population.values, series), population, rng), periodogram


def fit_no_orbit(series: Series, prior: OrbitPrior, rng: np.random.Generator) -> Orbits:
    """The rival hypothesis: the fixed columns and jitter alone."""
    likelihood, names = Likelihood(series, prior, planet=False), _jitter_names(series)

    def unpack(values: Arrays) -> tuple[Shapes, Floats]:
        distance = np.array([values[name] for name in names])
        return shapes_at(prior.period_d, np.zeros((3, distance.shape[1]))), distance

    target = Target(dict.fromkeys(names, _STANDARD), lambda values: likelihood(*unpack(values)))
    population = sample(target, rng)
    return _completed(likelihood, *unpack(population.values), population, rng)


def _completed(
    likelihood: Likelihood,
    shapes: Shapes,
    distance: Floats,
    population: Population,
    rng: np.random.Generator,
) -> Orbits:
    rest = likelihood.complete(shapes, distance, rng)
    return Orbits(shapes, *rest, population.log_evidence, population.log_evidence_sd)


def _jitter_names(series: Series) -> list[str]:
    return [f"jitter_distance_{group}" for group in range(series.groups)]


def _unpack(values: Arrays, series: Series) -> tuple[Shapes, Floats]:
    radius, phase = _polar(values["shape_x"], values["shape_y"])
    shapes = Shapes(values["period_d"], MAX_ECCENTRICITY * radius, phase)
    return shapes, np.array([values[name] for name in _jitter_names(series)])


def _polar(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Two uniform variables from two standard normal ones."""
    return -np.expm1(-0.5 * (x**2 + y**2)), np.arctan2(y, x) / (2 * math.pi) % 1


@dataclass(frozen=True)
class _Start:
    """The periodogram as a density on the sampler's coordinates."""

    periodogram: Periodogram
    groups: int

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        period, radius, phase = np.clip(self.periodogram.draw(count, rng), _EDGE, 1 - _EDGE)
        plane = np.sqrt(-2 * np.log1p(-radius)) * np.exp(2j * math.pi * phase)
        distance = rng.standard_normal((count, self.groups))
        return rng.permutation(np.column_stack([ndtri(period), plane.real, plane.imag, distance]))

    def log_density(self, z: Floats) -> Floats:
        point = np.array([ndtr(z[:, 0]), *_polar(z[:, 1], z[:, 2])])
        return self.periodogram.log_density(point) + log_prior(z)
