"""Ask and tell, for a user's own model in a script or a notebook."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from levitune.api.results import Results, scene_of
from levitune.base.errors import InputError
from levitune.bayes.campaign import MAX_UNUSABLE_IN_A_ROW, Campaign
from levitune.bayes.contract import Estimate, Observation, Setting, Unusable
from levitune.bayes.model import Model
from levitune.bayes.model_calls import UserFunction
from levitune.bayes.model_measurements import measured_columns, observation_of
from levitune.bayes.model_science import ModelScience
from levitune.bayes.stopping import Stop
from levitune.figures.scene import Scene
from levitune.inputs.settings_file import reject_unknown, validate


class Explorer:
    """The same seed and the same measurements give the same choices as a run through the actors."""

    def __init__(self, model: Model, *, seed: int = 0) -> None:
        self.model = model
        self._campaign = Campaign(ModelScience(model), seed=seed)
        self._observations: list[Observation] = []
        self._history: list[dict[str, Estimate]] = []

    def ask(self) -> Setting:
        """The most informative setting, given everything told so far."""
        return dict(self._scene_now().proposal.setting)

    def tell(self, setting: Mapping[str, float], value: Any) -> None:
        """Add a measurement: one number or a list. The setting need not be a candidate."""
        reject_unknown(setting.keys(), self.model.candidates, "the setting")
        observation = observation_of(dict(setting), measured_columns(value))
        self._campaign.tell(observation)
        self._observations.append(observation)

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
        function, failures = UserFunction("measure", measure, self.model.candidates), 0
        while not self.results.result.stopping.stop:
            try:
                self.tell(setting := self.ask(), function.raw(setting))
                failures = 0
            except Unusable:
                if (failures := failures + 1) == MAX_UNUSABLE_IN_A_ROW:
                    raise
        return self.results

    @property
    def results(self) -> Results:
        return Results(self._scene_now())

    def _scene_now(self) -> Scene:
        settings = {"stop": self._campaign.progress.rules.model_dump(mode="json")}
        scene = scene_of("custom", settings, self._campaign, self._observations)
        # Measurements told together have no estimates between them.
        self._history += [{}] * (len(self._observations) + 1 - len(self._history))
        self._history[-1] = scene.result.parameters
        return replace(scene, history=tuple(self._history))
