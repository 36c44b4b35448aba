"""The slides' model: one period, eccentricity and amplitude under flat priors, all else known."""

from dataclasses import replace

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.bayes.priors import Prior, Uniform
from levitune.bayes.smc import Target, sample
from levitune.orbits.checks import check_other_signal
from levitune.orbits.curves import PARAMETERS, Curves
from levitune.orbits.fit import DRAWS
from levitune.orbits.free_geometry import Solved, orbit_prior
from levitune.orbits.search.baseline import Baseline
from levitune.orbits.settings import Geometry, OrbitModel
from levitune.orbits.system import Solution, System, log_count_prior
from levitune.orbits.velocities import Velocities


class KnownGeometry:
    bad_share = 0.0

    def __init__(self, model: OrbitModel, geometry: Geometry) -> None:
        self._geometry = geometry
        self._other_signal = replace(orbit_prior(model), trend=False, bad_share=0.0)
        self._log_counts = log_count_prior(model.planet_probability, 1)
        ranges = (model.period_d, (0, geometry.max_eccentricity), model.semi_amplitude_m_s)
        self._priors: dict[str, Prior] = {
            name: Uniform(low=low, high=high)
            for name, (low, high) in zip(PARAMETERS, ranges, strict=True)
        }

    def prior(self, rng: np.random.Generator) -> System:
        curves = self._draw(DRAWS, rng)
        return System.of([Solution(_flat(curves)), Solution(curves)], self._log_counts, rng)

    def setup_signals(self, time_d: Floats, count: int, rng: np.random.Generator) -> Floats:
        return self._draw(count, rng).signal_m_s(time_d)

    def solve(self, data: Velocities, rng: np.random.Generator) -> Solved:
        """There is no periodogram."""
        target = Target(self._priors, lambda values: self._curves(values).log_likelihood(data))
        found = sample(target, rng, draws=DRAWS)
        curves = self._curves(found.values)
        solutions = [
            Solution(flat := _flat(curves), float(flat.log_likelihood(data)[0])),
            Solution(curves, found.log_evidence, found.log_evidence_sd),
        ]
        residual, _ = curves.take([int(np.argmax(found.log_likelihood))]).misfit(data)
        rest = Baseline.of(replace(data.series(), value=residual[:, 0]), self._other_signal)
        return Solved(System.of(solutions, self._log_counts, rng), check_other_signal(rest), {})

    def _draw(self, count: int, rng: np.random.Generator) -> Curves:
        priors = self._priors.items()
        return self._curves({name: p.from_normal(rng.standard_normal(count)) for name, p in priors})

    def _curves(self, values: Arrays) -> Curves:
        each = (1, len(values["period_d"]))
        return Curves(
            **{name: column[None] for name, column in values.items()},
            argument_rad=np.full(each, self._geometry.argument_rad),
            periastron_time_d=np.full(each, self._geometry.periastron_time_d),
            offset_m_s=np.zeros(each),
            jitter_m_s=np.zeros(each),
            trend=np.zeros((3, each[1])),
        )


def _flat(curves: Curves) -> Curves:
    return curves.take([0])._replace(semi_amplitude_m_s=np.zeros((1, 1)))
