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

    def target(self, summaries: Sequence[Summary]) -> Target:
        """The posterior under one steady peak, for other samplers to check."""
        return make_target(self.settings, Likelihood(summaries, self._geometry), "one_peak")
