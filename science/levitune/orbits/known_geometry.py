"""The slides' model: period, eccentricity and amplitude under flat priors, all else known."""

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.bayes.priors import Prior, Uniform
from levitune.bayes.smc import Target, sample
from levitune.orbits.fit import DRAWS
from levitune.orbits.settings import Geometry, OrbitModel
from levitune.orbits.velocities import Curves, Solution, Velocities


class KnownGeometry:
    def __init__(self, model: OrbitModel, geometry: Geometry) -> None:
        self._geometry = geometry
        ranges = (model.period_d, (0, geometry.max_eccentricity), model.semi_amplitude_m_s)
        self._priors: dict[str, Prior] = {
            name: Uniform(low=low, high=high)
            for name, (low, high) in zip(Curves._fields, ranges, strict=False)
        }

    def draw(self, count: int, rng: np.random.Generator) -> Curves:
        """From the prior."""
        priors = self._priors.items()
        return self._curves({name: p.from_normal(rng.standard_normal(count)) for name, p in priors})

    def setup_signals(self, time_d: Floats, count: int, rng: np.random.Generator) -> Floats:
        return self.draw(count, rng).signal_m_s(time_d)

    def target(self, data: Velocities) -> Target:
        return Target(self._priors, lambda values: self._curves(values).log_likelihood(data))

    def solve(
        self, data: Velocities, rng: np.random.Generator
    ) -> tuple[Solution, Solution, Arrays]:
        """With a planet and without one. There is no periodogram."""
        found = sample(self.target(data), rng, draws=DRAWS)
        curves = self._curves(found.values)
        flat = curves._replace(semi_amplitude_m_s=np.zeros(DRAWS))
        no_planet = Solution(flat, float(flat.take([0]).log_likelihood(data)[0]))
        return Solution(curves, found.log_evidence, found.log_evidence_sd), no_planet, {}

    def _curves(self, values: Arrays) -> Curves:
        count = len(values["period_d"])
        return Curves(
            **values,
            argument_rad=np.full(count, self._geometry.argument_rad),
            periastron_time_d=np.full(count, self._geometry.periastron_time_d),
            offset_m_s=np.zeros((1, count)),
            jitter_m_s=np.zeros((1, count)),
        )
