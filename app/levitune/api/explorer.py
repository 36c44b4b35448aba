"""Ask and tell, for a user's own model in a script or a notebook."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from levitune.api.results import Results
from levitune.base.errors import InputError
from levitune.bayes.campaign import Campaign
from levitune.bayes.contract import Estimate, Observation, Posterior, Proposal, Setting
from levitune.bayes.seeds import stage_rng
from levitune.bayes.stopping import Stop
from levitune.bayes.user_model.calls import UserFunction
from levitune.bayes.user_model.measurements import (
    Measurement,
    measured_columns,
    observation_of,
    with_sd,
)
from levitune.bayes.user_model.model import Model
from levitune.bayes.user_model.science import ModelScience
from levitune.figures.scene import Scene
from levitune.inputs.settings_file import reject_unknown, validate

if TYPE_CHECKING:
    from levitune.bayes.crosscheck import CrossCheck


class _Brief:
    """The model's science, without the tables and checks that nobody is looking at."""

    def __init__(self, science: ModelScience) -> None:
        self.summarise, self._science = science.summarise, science
        self.checked = False

    def infer(self, summaries: Sequence[Measurement], rng: np.random.Generator) -> Posterior:
        return (self._science.infer if self.checked else self._science.estimate)(summaries, rng)

    def design(self, posterior: Posterior, rng: np.random.Generator) -> Proposal:
        return self._science.choose(posterior, rng)


class _Recorded(Campaign):
    """Keeps what the figures need."""

    def __init__(self, science: _Brief, seed: int) -> None:
        super().__init__(science, seed=seed)
        self.observations: list[Observation] = []
        self.history: list[dict[str, Estimate]] = [{}]

    def tell(self, observation: Observation) -> None:
        super().tell(observation)
        self.observations.append(observation)
        self.history.append({})  # measurements told together have no estimates between them

    def ask(self) -> Proposal:
        self.history[-1] = self.posterior().findings.parameters
        return super().ask()


class Explorer:
    """The same seed and the same measurements give the same choices as a run through the actors."""

    def __init__(self, model: Model, *, seed: int = 0) -> None:
        if not isinstance(model, Model):
            raise InputError(f"an Explorer takes a Model, not a {type(model).__name__}")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"the seed must be a whole number from 0 up, not {seed!r}")
        self.model, self._science = model, ModelScience(model)
        self._brief = _Brief(self._science)
        self._campaign = _Recorded(self._brief, int(seed))
        self._in_full: tuple[int, Posterior, Proposal] | None = None

    def ask(self) -> Setting:
        """The most informative setting, given everything told so far."""
        return dict(self._campaign.ask().setting)

    def tell(self, setting: Mapping[str, float], value: Any, sd: Any = None) -> None:
        """Add a measurement: one number or a list. The setting need not be a candidate.

        `sd` is its uncertainty, one for all the values or one for each, in place of ``noise_sd``.
        """
        if not hasattr(setting, "keys"):
            example = dict.fromkeys(self.model.candidates, 1.0)
            raise InputError(f"the setting must be a dict, such as {example}, not {setting!r:.80}")
        reject_unknown(setting.keys(), self.model.candidates, "the setting")
        observation = observation_of(dict(setting), measured_columns(value))
        self._campaign.tell(observation if sd is None else with_sd(observation, sd))

    def run(
        self, measure: Callable[..., Any], experiments: int | None = None, **rules: float
    ) -> Results:
        """Ask, measure and tell, until there are `experiments` in all or another rule is met.

        `rules` are those of ``[stop]``, such as ``min_expected_bits=0.1`` or ``rate_sd_hz=5``.
        If it is interrupted, what has been measured is kept, and `run` carries on from there.
        """
        given = rules if experiments is None else {"max_experiments": experiments, **rules}
        stop = validate(Stop, given, "the stopping rules")
        stop.require_known(self.model.priors)
        if stop.max_time_s:
            raise InputError("max_time_s needs the clock of a run; use levitune run")
        self._campaign.progress.rules = stop
        function = UserFunction("measure", measure, self.model.candidates)
        # The stopping rules look at the checks.
        self._conclude_in_full()
        self._brief.checked = True
        try:
            self._campaign.run(lambda at: observation_of(at, measured_columns(function.raw(at))))
        finally:
            self._brief.checked = False
        return self.results

    @property
    def results(self) -> Results:
        campaign, (posterior, proposal) = self._campaign, self._conclude_in_full()
        settings = {"stop": campaign.progress.rules.model_dump(mode="json")}
        observations, history = tuple(campaign.observations), tuple(campaign.history)
        result = campaign.result()
        return Results(
            Scene("custom", settings, result, posterior, proposal, observations, history)
        )

    def cross_check(self) -> "CrossCheck":
        """Test the sampler, as ``levitune analyze --cross-check`` does for a run."""
        from levitune.bayes.crosscheck import cross_check  # scikit-learn is slow to import

        campaign = self._campaign
        rng = stage_rng(campaign.progress.seed, campaign.progress.completed, "cross-check")
        return cross_check(self._science.target(campaign.summaries), rng, campaign.posterior())

    def _conclude_in_full(self) -> tuple[Posterior, Proposal]:
        campaign, science = self._campaign, self._science
        seed, count = campaign.progress.seed, campaign.progress.completed
        if self._in_full is None or self._in_full[0] != count:
            campaign.ask()
            posterior = science.infer(campaign.summaries, stage_rng(seed, count, "infer"))
            proposal = science.design(posterior, stage_rng(seed, count, "design"))
            campaign.progress.concluded(posterior.findings, proposal)
            self._in_full = count, posterior, proposal
        return self._in_full[1:]
