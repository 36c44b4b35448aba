"""Where the sampler starts: each planet from its periodogram, and from an earlier fit of it.

The sampler's coordinates are three for each planet and then those of the noise. Eccentricity and
phase are the radius and angle in a plane, which has no edge to cross.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from levitune.base.values import Floats
from levitune.bayes.mixture import Mixture
from levitune.bayes.smc import log_prior
from levitune.orbits.search.periodogram import Periodogram

_EDGE = 1e-12
_FITTED_SHARE = 0.75


def unit_point(z: Floats) -> Floats:
    """From three standard normal coordinates (3, ...) to the periodogram's unit cube."""
    radius = -np.expm1(-0.5 * (z[1] ** 2 + z[2] ** 2))
    return np.array([ndtr(z[0]), radius, np.arctan2(z[2], z[1]) / math.tau % 1])


@dataclass(frozen=True)
class Whereabouts:
    """A density on one planet's coordinates (n, 3)."""

    periodogram: Periodogram
    fitted: Mixture | None = None
    fitted_share: float = _FITTED_SHARE

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        period, radius, phase = np.clip(self.periodogram.draw(count, rng), _EDGE, 1 - _EDGE)
        plane = np.sqrt(-2 * np.log1p(-radius)) * np.exp(1j * math.tau * phase)
        z = rng.permutation(np.column_stack([ndtri(period), plane.real, plane.imag]))
        return _blended(self.fitted, self.fitted_share, z, rng)

    def log_density(self, z: Floats) -> Floats:
        searched = self.periodogram.log_density(unit_point(z.T)) + log_prior(z)
        return _log_blended(self.fitted, self.fitted_share, z, searched)


@dataclass(frozen=True)
class Start:
    """The planets are independent here. Tempering brings in how they depend on one another."""

    planets: list[Whereabouts]
    noise_terms: int
    noise: Mixture | None = None

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        noise = _blended(
            self.noise, _FITTED_SHARE, rng.standard_normal((count, self.noise_terms)), rng
        )
        return np.hstack([*(planet.draw(count, rng) for planet in self.planets), noise])

    def log_density(self, z: Floats) -> Floats:
        noise = z[:, -self.noise_terms :]
        density = _log_blended(self.noise, _FITTED_SHARE, noise, log_prior(noise))
        for k, planet in enumerate(self.planets):
            density += planet.log_density(z[:, 3 * k : 3 * k + 3])
        return density


def _blended(fitted: Mixture | None, share: float, z: Floats, rng: np.random.Generator) -> Floats:
    """Replace a share of the draws by those of an earlier fit, if there is one."""
    if fitted is not None:
        replaced = rng.random(len(z)) < share
        z[replaced] = fitted.draw(int(replaced.sum()), rng)
    return z


def _log_blended(fitted: Mixture | None, share: float, z: Floats, otherwise: Floats) -> Floats:
    if fitted is None:
        return otherwise
    known = math.log(share) + fitted.log_density(z)
    return np.asarray(np.logaddexp(known, math.log1p(-share) + otherwise))
