"""The default method for a levitation cell, in the form that the loop calls."""

from collections.abc import Sequence

import numpy as np

from levitune.bayes.contract import Observation, Posterior, Proposal
from levitune.bayes.smc import Target
from levitune.levitation.geometry import Geometry
from levitune.levitation.inference import infer
from levitune.levitation.planning.design import design, next_hold
from levitune.levitation.planning.hold import Hold
from levitune.levitation.pooling import pool
from levitune.levitation.posterior import Detail
from levitune.levitation.reduce.summary import Summary, summarise
from levitune.levitation.settings import CellSettings
from levitune.resonance.likelihood import Likelihood
from levitune.resonance.models import Model


class CellScience:
    def __init__(self, settings: CellSettings) -> None:
        self.settings = settings
        self._geometry = Geometry.of(settings)

    def summarise(self, observation: Observation) -> Summary:
        return summarise(observation, self._geometry)

    def infer(self, summaries: Sequence[Summary], rng: np.random.Generator) -> Posterior:
        return infer(self.settings, self._geometry, summaries, rng)

    def design(
        self, posterior: Posterior, rng: np.random.Generator, frequency_hz: float | None = None
    ) -> Proposal:
        """With `frequency_hz` given, only the rest of the experiment is chosen."""
        return design(self.settings, self._geometry, posterior, frequency_hz)

    def hold(self, posterior: Posterior) -> Hold:
        """The hold that `design` asks for, with what is expected of it."""
        return next_hold(self.settings, self._geometry, Detail.read(posterior.detail))

    def rehearse(self) -> None:
        """Compile or load the inner loops, on a made-up experiment that is then forgotten."""
        fall_s = self._geometry.usual_fall_s
        time = np.tile(np.linspace(-1, 1, 40), 4)
        size_px = np.where(time < 0, 1 + time, np.exp(-5 * time))
        particle = np.repeat(np.arange(4), 40)
        size_px += np.random.default_rng(0).normal(0, 0.02, len(time))
        table = {"particle": particle, "time_s": time * fall_s, "size_px": size_px}
        setting = {"frequency_hz": self.settings.search.band_hz[0], "release_s": fall_s}
        target = self.target([self.summarise(Observation(setting, table))])
        target.log_likelihood(target.values(np.zeros((2, len(target.priors)))))

    def target(self, summaries: Sequence[Summary]) -> Target:
        """The posterior under one steady mode, for other samplers to check."""
        pooled = pool(summaries, self.settings, self._geometry, self.settings.reference_vpp)
        likelihood = Likelihood(pooled.measurements)
        return Model(self.settings.search.band_hz, self.settings.prior, modes=1).target(likelihood)
