"""A user's own model: priors, what a measurement gives, and the settings to choose from."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays
from levitune.bayes.contract import Observation, Setting
from levitune.bayes.priors import Prior
from levitune.bayes.sampling.target import Target
from levitune.bayes.user_model.any_outcome import AnyOutcome
from levitune.bayes.user_model.calls import count_of, row_of, take
from levitune.bayes.user_model.candidates import candidate_columns, finest_step, in_single
from levitune.bayes.user_model.cost import Cost
from levitune.bayes.user_model.measurements import measured_columns
from levitune.bayes.user_model.normal_outcome import NormalOutcome
from levitune.bayes.user_model.outcome import Outcome
from levitune.bayes.user_model.samples import JointPrior, SampledPrior, Samples

Function = Callable[..., Any]

_RESERVED = {
    "value",
    "rng",
    "expected_bits",
    "realised_bits",
    "elapsed_s",
    "cost",
    "bits_per_cost",
    "value_imag",
    "value_sd",
}
_MAX_PARAMETERS = 40


class Model:
    """What levitune needs to know about an experiment.

    Each function takes the arguments that it needs, by name. A setting arrives as a float and a
    parameter as a column of draws, with shape (draws, 1). A function that is seen to broadcast is
    then given many settings at once, along a further axis.

    Args:
        priors: One for each parameter, or `Samples` of them all.
        candidates: The values on offer for each setting. A dict gives their grid, and a DataFrame
            gives its rows.
        predict: The mean of a measurement, with shape (draws, 1) or (draws, values). It may be
            complex.
        noise_sd: Of the normal noise about `predict`: a number, a parameter's name or a function.
            An uncertainty that is told takes its place, unless the function takes ``told_sd``.
        log_likelihood: In place of those two, the log density of its argument ``value``.
        simulate: With `log_likelihood`, a random measurement for each draw, from ``rng``.
        cost: Of a setting, and perhaps of the one before, as ``previous_`` and its name. With it,
            the design maximises information per unit of cost.
    """

    def __init__(
        self,
        *,
        priors: Mapping[str, Prior],
        candidates: Any,
        predict: Function | None = None,
        noise_sd: float | str | Function | None = None,
        log_likelihood: Function | None = None,
        simulate: Function | None = None,
        cost: Function | None = None,
    ) -> None:
        self.priors = _checked_priors(priors)
        self.candidates = candidate_columns(candidates)
        self._check_names()
        sampled = any(isinstance(prior, SampledPrior) for prior in self.priors.values())
        joint = JointPrior(list(self.priors.values())) if sampled else None
        self.prior = Target(self.priors, lambda draws: np.zeros(count_of(draws)), joint)
        names = [*self.candidates, *self.priors]
        self.outcome: Outcome
        has_likelihood = log_likelihood is not None or simulate is not None
        if predict is not None and noise_sd is not None and not has_likelihood:
            self.outcome = NormalOutcome(predict, noise_sd, names)
        elif log_likelihood is not None and simulate is not None and predict is noise_sd is None:
            self.outcome = AnyOutcome(log_likelihood, simulate, names)
        else:
            raise InputError(
                "a model takes predict and noise_sd, or log_likelihood and simulate; if each "
                "measurement is told with its own sd, noise_sd is the one to expect at first"
            )
        self.width = self._try_out()
        """How many values a measurement has, at the middle candidate."""
        probes = self._probes()
        self.outcome.prepare(probes, self.draw(count_of(probes) + 2, np.random.default_rng(0)))
        self.cost = None if cost is None else Cost(cost, self.candidates, probes)
        self.cost_of(row_of(probes, 0))

    @cached_property
    def settings(self) -> list[Setting]:
        """The candidates, one by one."""
        rows = np.column_stack(list(self.candidates.values())).tolist()
        return [dict(zip(self.candidates, row, strict=True)) for row in rows]

    @cached_property
    def single_candidates(self) -> Arrays | None:
        """In single precision, if that tells them well apart."""
        return in_single(self.candidates, finest_step)

    def cost_of(self, setting: Setting, previous: Setting | None = None) -> float:
        return 1.0 if self.cost is None else self.cost.of(setting, previous)

    def draw(self, count: int, rng: np.random.Generator) -> Arrays:
        """Parameters from the prior."""
        if self.prior.joint is not None:
            return self.prior.values(self.prior.draw(count, rng))
        return self.prior.values(rng.standard_normal((len(self.priors), count)).T)

    def observe(
        self, setting: Setting, truth: Mapping[str, Any], rng: np.random.Generator
    ) -> Observation:
        """Simulate one measurement, given the true parameters."""
        draws = {name: np.array(truth[name], dtype=float).reshape(1) for name in self.priors}
        return Observation(setting, measured_columns(self.outcome.simulate(setting, draws, rng)[0]))

    def _check_names(self) -> None:
        for name in self.priors.keys() & self.candidates.keys():
            raise InputError(f"'{name}' is both a parameter and a setting")
        for name in _RESERVED & {*self.priors, *self.candidates}:
            raise InputError(f"the name '{name}' is reserved; call it something else")

    def _try_out(self) -> int:
        """Find mistakes now, and not in the middle of a run. Returns the number of values."""
        rng, setting = np.random.default_rng(0), row_of(self._probes(), 0)
        few, more = self.draw(3, rng), self.draw(7, rng)
        first, second = (self.outcome.simulate(setting, draws, rng) for draws in (few, more))
        if first.shape[1] != second.shape[1]:
            # A column combined with a flattened column gives a square that passes for a result.
            raise self.outcome.source.misshapen(second, "(7, 1), or (7, values)", setting, more)
        twice = [self.outcome.simulate(setting, more, np.random.default_rng(0)) for _ in range(2)]
        if not np.allclose(twice[0], twice[1], rtol=1e-9, atol=0):
            raise InputError(
                f"the model's {self.outcome.source.role} gives other numbers at each call; only "
                "simulate may be random, and it must draw from its argument rng"
            )
        return int(first.shape[1])

    def _probes(self) -> Arrays:
        """The middle candidate, the extremes of each setting, and a few more."""
        count = count_of(self.candidates)
        ends = [end(x) for x in self.candidates.values() for end in (np.argmin, np.argmax)]
        others = np.random.default_rng(0).integers(count, size=5)
        probes = take(self.candidates, [count // 2, *ends, *others])
        # Settings that never differ would hide a function that mixes them up.
        steps = 0.01 * np.arange(count_of(probes))
        return {name: x if np.ptp(x) else x + (x[0] or 1) * steps for name, x in probes.items()}


def _checked_priors(given: Any) -> dict[str, Prior]:
    if hasattr(given, "columns"):
        given = Samples(given)
    if not isinstance(given, Mapping) or not given:
        hint = "; to start from earlier results, give their .samples" * hasattr(given, "samples")
        raise InputError(
            f"a model needs a prior for at least one parameter, as {{'name': prior}}{hint}"
        )
    if len(given) > _MAX_PARAMETERS:
        raise InputError(f"there are {len(given)} parameters, and the limit is {_MAX_PARAMETERS}")
    priors = {}
    for name, each in given.items():
        if not isinstance(name, str) or not name:
            raise InputError(f"each prior needs its parameter's name, and one has {name!r}")
        priors[name] = prior = each.for_parameter(name) if isinstance(each, Samples) else each
        if isinstance(prior, type) or not hasattr(prior, "from_normal"):
            raise InputError(
                f"the prior for '{name}' must be a Normal, LogNormal, Uniform or LogUniform from "
                "levitune.api, with its numbers, Distribution(a frozen scipy distribution) or "
                f"Samples(draws), and this is a {type(prior).__name__}"
            )
    return priors
