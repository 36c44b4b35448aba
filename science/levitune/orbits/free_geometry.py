"""The whole orbit from radial velocities, with an offset and a jitter for each instrument."""

import math

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.bayes.priors import LogUniform
from levitune.bayes.smc import Target
from levitune.orbits.fit import Orbits, fit_no_orbit, fit_orbit, orbit_target
from levitune.orbits.likelihood import Likelihood
from levitune.orbits.periodogram import shapes_at
from levitune.orbits.series import OrbitPrior
from levitune.orbits.settings import OrbitModel
from levitune.orbits.velocities import OFFSET_SD_M_S, Curves, Solution, Velocities

_PERIODOGRAM_POINTS = 2000


def orbit_prior(model: OrbitModel) -> OrbitPrior:
    period, amplitude = (
        LogUniform(low=low, high=high) for low, high in (model.period_d, model.semi_amplitude_m_s)
    )
    return OrbitPrior(period, amplitude, model.jitter_m_s)


class FreeGeometry:
    def __init__(self, model: OrbitModel) -> None:
        self._prior = orbit_prior(model)
        self._instruments = max(len(model.instruments), 1)

    def draw(self, count: int, rng: np.random.Generator) -> Curves:
        """From the prior."""
        prior, each = self._prior, (self._instruments, count)
        orbital = rng.choice(prior.scales, count) * rng.standard_normal((2, count))
        orbits = Orbits(
            shapes_at(prior.period_d, rng.random((3, count))),
            np.vstack([rng.normal(0, OFFSET_SD_M_S, each), orbital]),
            prior.jitter.from_normal(rng.standard_normal(each)),
        )
        return _curves(orbits, 0.0, np.zeros(self._instruments))

    def setup_signals(self, time_d: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Curves from the prior, all of one size, since the size does not affect the best times."""
        curves = self.draw(count, rng)
        return curves._replace(semi_amplitude_m_s=np.full(count, 1e6)).signal_m_s(time_d)

    def target(self, data: Velocities) -> Target:
        return orbit_target(Likelihood(data.series(), self._prior))

    def solve(
        self, data: Velocities, rng: np.random.Generator
    ) -> tuple[Solution, Solution, Arrays]:
        """With a planet and without one, and the periodogram for figures."""
        series = data.series()
        orbits, periodogram = fit_orbit(series, self._prior, rng)
        flat = fit_no_orbit(series, self._prior, rng)
        planet, no_planet = (
            Solution(
                _curves(each, data.epoch_d, data.means_m_s), each.log_evidence, each.log_evidence_sd
            )
            for each in (orbits, flat)
        )
        quantile, log_odds = periodogram.peaks(_PERIODOGRAM_POINTS)
        period_d = shapes_at(self._prior.period_d, np.array([quantile] * 3)).period_d
        detail = {"scan_period_d": period_d, "scan_log_odds": log_odds - flat.log_evidence}
        return planet, no_planet, detail


def unwrapped(angle_rad: Floats) -> Floats:
    """Within half a turn of the mean direction, so that quantiles make sense."""
    centre = float(np.angle(np.exp(1j * angle_rad).mean())) % math.tau
    return centre + (angle_rad - centre + math.pi) % math.tau - math.pi


def periastron_time_d(orbits: Orbits, epoch_d: float) -> Floats:
    """The passage nearest to the epoch."""
    turns = unwrapped(math.tau * orbits.shapes.phase) / math.tau
    return epoch_d - (turns - round(float(np.median(turns)))) * orbits.shapes.period_d


def _curves(orbits: Orbits, epoch_d: float, means_m_s: Floats) -> Curves:
    *offsets, along, across = orbits.amplitudes
    return Curves(
        period_d=orbits.shapes.period_d,
        eccentricity=orbits.shapes.eccentricity,
        semi_amplitude_m_s=np.hypot(along, across),
        argument_rad=unwrapped(np.arctan2(-across, along)),
        periastron_time_d=periastron_time_d(orbits, epoch_d),
        offset_m_s=np.array(offsets) + means_m_s[:, None],
        jitter_m_s=orbits.jitter,
    )
