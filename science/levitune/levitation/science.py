"""The default method for a levitation cell, in the form that the loop calls."""

from collections.abc import Sequence

import numpy as np

from levitune.bayes.contract import Observation, Posterior, Proposal
from levitune.bayes.smc import Target
from levitune.levitation.design import design
from levitune.levitation.hypotheses import make_target
from levitune.levitation.inference import infer
from levitune.levitation.likelihood import Likelihood
from levitune.levitation.motion import Geometry
from levitune.levitation.settings import CellSettings
from levitune.levitation.summary import Summary, summarise


class CellScience:
    def __init__(self, settings: CellSettings) -> None:
        self.settings = settings
        self._geometry = Geometry.of(settings)

    def summarise(self, observation: Observation) -> Summary:
        return summarise(observation, self._geometry)

    def infer(self, summaries: Sequence[Summary], rng: np.random.Generator) -> Posterior:
        return infer(self.settings, summaries, rng)

    def design(
        self, posterior: Posterior, rng: np.random.Generator, frequency_hz: float | None = None
    ) -> Proposal:
        """With `frequency_hz` given, only the rest of the experiment is chosen."""
        return design(self.settings, posterior, frequency_hz)

    def rehearse(self) -> None:
        """Compile or load the inner loops, on a made-up experiment that is then forgotten."""
        time_s = np.tile(np.linspace(-1, 1, 40), 4)
        size_px = np.where(time_s < 0, 1 + time_s, np.exp(-5 * time_s))
        particle = np.repeat(np.arange(4), 40)
        size_px += np.random.default_rng(0).normal(0, 0.02, len(time_s))
        table = {"particle": particle, "tracer": particle, "time_s": time_s, "size_px": size_px}
        summary = self.summarise(Observation({"frequency_hz": 1e6, "release_s": 1.0}, table))
        target = self.target([summary, summary])
        target.log_likelihood(target.values(np.zeros((2, len(target.priors)))))

    def target(self, summaries: Sequence[Summary]) -> Target:
        """The posterior under one steady peak, for other samplers to check."""
        return make_target(self.settings, Likelihood(summaries, self._geometry), "one_peak")
