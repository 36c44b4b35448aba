"""Ask and tell: the loop's steps in one process, with the same seeds as the actors use."""

from collections.abc import Callable
from typing import Any

from levitune.bayes.contract import Observation, Posterior, Proposal, Science, Setting, Unusable
from levitune.bayes.progress import Progress, Result
from levitune.bayes.seeds import stage_rng
from levitune.bayes.stopping import Stop

MAX_UNUSABLE_IN_A_ROW = 3


class Campaign:
    """Inference waits until an answer is asked for, so telling many observations is cheap."""

    def __init__(self, science: Science[Any], *, seed: int = 0, stop: Stop | None = None) -> None:
        self.science = science
        self.progress = Progress(stop or Stop(), seed)
        self.summaries: list[Any] = []
        self._current: tuple[Posterior, Proposal] | None = None

    def tell(self, observation: Observation) -> None:
        self.summaries.append(self.science.summarise(observation))
        self.progress.observed(observation)
        self._current = None

    def ask(self) -> Proposal:
        return self._conclude()[1]

    def posterior(self) -> Posterior:
        return self._conclude()[0]

    def result(self) -> Result:
        self._conclude()
        return self.progress.result()

    def run(self, measure: Callable[[Setting], Observation]) -> Result:
        """Measure what the designer asks for until a stopping rule is met."""
        failures = 0
        while not (result := self.result()).stopping.stop:
            try:
                self.tell(measure(self.ask().setting))
                failures = 0
            except Unusable:
                failures += 1
                if failures == MAX_UNUSABLE_IN_A_ROW:
                    raise
        return result

    def _conclude(self) -> tuple[Posterior, Proposal]:
        if self._current is None:
            seed, cycle = self.progress.seed, self.progress.completed
            posterior = self.science.infer(self.summaries, stage_rng(seed, cycle, "infer"))
            proposal = self.science.design(posterior, stage_rng(seed, cycle, "design"))
            self.progress.concluded(posterior.findings, proposal)
            self._current = posterior, proposal
        return self._current
