"""Inference and design for a user's own model."""

import math
import statistics
from collections.abc import Sequence

import numpy as np
from pydantic import JsonValue

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import (
    Check,
    Findings,
    Observation,
    Posterior,
    Proposal,
    Setting,
    Unusable,
    estimates,
)
from levitune.bayes.sampling.target import Target
from levitune.bayes.sampling.updating import Updater
from levitune.bayes.sampling.weighted import Weighted
from levitune.bayes.seeds import seed_of
from levitune.bayes.user_model.calls import count_of, describe, take
from levitune.bayes.user_model.candidates import digits_needed
from levitune.bayes.user_model.design import DESIGN_DRAWS, Designer, band_of
from levitune.bayes.user_model.measurements import IMAGINARY, Measurement, values_of
from levitune.bayes.user_model.model import Model
from levitune.bayes.user_model.outcome import blocks

_DRAWS = 2000
_FALSE_ALARM = 0.002
_RECENT = 20  # measurements, whose told uncertainties say what to expect of the next
_WIDEST_BLOCKED = 2048  # values, so that a block of the longest trace still has some draws
_TRACE_CELLS = 1 << 22  # draws × values, for a design or a check


class ModelScience:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._trial = model.draw(3, np.random.default_rng(0))
        self._digits = {name: digits_needed(column) for name, column in model.candidates.items()}
        self._updater: Updater[Measurement] | None = None

    def summarise(self, observation: Observation) -> Measurement:
        """A measurement that the model cannot take is refused before it joins the others."""
        names, outcome = self.model.candidates, self.model.outcome
        if missing := names.keys() - observation.setting.keys():
            raise InputError(f"the setting lacks {', '.join(sorted(missing))}")
        setting = {name: float(observation.setting[name]) for name in names}
        values, sd = values_of(observation.table), observation.table.get("sd")
        if not (np.isfinite(values).all() and all(map(math.isfinite, setting.values()))):
            raise Unusable(f"the measurement at {describe(setting)} is not a finite number")
        if sd is not None and not (np.isfinite(sd) & (sd > 0)).all():
            raise Unusable(f"the sd at {describe(setting)} is not a positive number")
        return outcome.measurement(setting, values, sd, self._trial)

    def target(self, summaries: Sequence[Measurement]) -> Target:
        whole = self.model.outcome.log_likelihood(summaries)
        width = max((each.values.shape[1] for each in summaries), default=1)

        def in_blocks(draws: Arrays) -> Floats:
            parts = blocks(count_of(draws), min(width, _WIDEST_BLOCKED))
            return np.concatenate([whole(take(draws, part)) for part in parts])

        return Target(self.model.priors, whole if width == 1 else in_blocks, self.model.prior.joint)

    def estimate(self, summaries: Sequence[Measurement], rng: np.random.Generator) -> Posterior:
        """As `infer`, without the checks and records, whose cost grows with the measurements."""
        weighted = self._weighted(summaries, rng)
        picks = weighted.pick(_DRAWS, rng)
        draws = take(weighted.values, picks)
        latest = None if weighted.latest is None else weighted.latest[picks]
        if summaries and latest is None:
            latest = self.target(summaries[-1:]).log_likelihood(draws)
        findings = Findings(
            parameters=estimates(draws),
            log_evidence=weighted.log_evidence,
            log_evidence_sd=weighted.log_evidence_sd,
            latest_log_likelihood=None if latest is None else float(latest.mean()),
            setting_digits=self._digits,
        )
        detail = {}
        if summaries:
            detail["previous_setting"] = np.array(list(summaries[-1].setting.values()))
        if told := [each.sd.mean() for each in summaries[-_RECENT:] if each.sd is not None]:
            detail["expected_sd"] = np.array([statistics.median(told)])
        return Posterior(findings, draws, detail)

    def infer(self, summaries: Sequence[Measurement], rng: np.random.Generator) -> Posterior:
        posterior = self.estimate(summaries, rng)
        if not summaries:
            return posterior
        draws, failure = posterior.samples, self._weighted(summaries, rng).failure
        checks = [self._check_fit(summaries, draws, rng), _check_sampler(failure)]
        more = {"checks": checks, "experiments": [_record(each) for each in summaries]}
        trace = self._trace(summaries[-1].setting, draws, rng)
        return Posterior(
            posterior.findings.model_copy(update=more), draws, posterior.detail | trace
        )

    def choose(self, posterior: Posterior, rng: np.random.Generator) -> Proposal:
        """The choice that `design` makes, without the table of all the candidates."""
        return self._designer(posterior, rng).choose()

    def design(
        self, posterior: Posterior, rng: np.random.Generator, setting: Setting | None = None
    ) -> Proposal:
        """The best of the candidates; or, given a `setting`, what that one is worth."""
        designer = self._designer(posterior, rng)
        return designer.tabulate() if setting is None else designer.appraise(setting)

    def _weighted(self, summaries: Sequence[Measurement], rng: np.random.Generator) -> Weighted:
        if self._updater is None or self._updater.seed != seed_of(rng):
            self._updater = Updater(self.target, lambda each: each.values.size, seed_of(rng))
        return self._updater.posterior(summaries)

    def _designer(self, posterior: Posterior, rng: np.random.Generator) -> Designer:
        model, detail, previous = self.model, posterior.detail, None
        if "previous_setting" in detail:
            previous = dict(zip(model.candidates, detail["previous_setting"].tolist(), strict=True))
        sd = float(detail["expected_sd"][0]) if "expected_sd" in detail else None
        count = _affordable(model.width, DESIGN_DRAWS)
        draws = {name: posterior.samples[name][:count] for name in model.priors}
        return Designer(model, draws, int(rng.integers(2**63)), previous, sd)

    def _trace(self, setting: Setting, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """For the figure, where a measurement is a whole trace: its band at the latest setting."""
        width = self.model.outcome.example(setting, self._trial).shape[1]
        if width == 1:
            return {}
        columns = {name: np.array([value]) for name, value in setting.items()}
        some = take(draws, slice(_affordable(width, DESIGN_DRAWS)))
        (foreseen,) = self.model.outcome.foresee(columns, some, int(rng.integers(2**63)))
        return band_of(foreseen[0].T)

    def _check_fit(
        self, summaries: Sequence[Measurement], draws: Arrays, rng: np.random.Generator
    ) -> Check:
        """Are the data far less likely than data that the fitted model would give?"""
        outcome = self.model.outcome
        draws = take(draws, slice(_affordable(self.model.width, _DRAWS)))
        if outcome.misfit_chance(summaries, draws, rng) >= _FALSE_ALARM:
            return Check(name="fit", passed=True)
        worst = int(np.argmax(outcome.shortfalls(summaries, take(draws, slice(50)), rng)))
        return Check(
            name="fit",
            passed=False,
            message=f"The data stray further than the model allows, most in experiment {worst + 1} "
            f"({describe(summaries[worst].setting)}), so the intervals cannot be trusted. "
            "Check the noise level, the priors' ranges and the model itself.",
        )


def _affordable(width: int, most: int) -> int:
    """Draws, for measurements of `width` values."""
    return min(max(_TRACE_CELLS // width, 64), most)


def _check_sampler(failure: str) -> Check:
    if not failure:
        return Check(name="sampler", passed=True)
    return Check(
        name="sampler",
        passed=False,
        message=f"The sampler may have missed part of the posterior: {failure}. The intervals and "
        "the evidence cannot be trusted. Narrow the priors, or measure more.",
    )


def _record(measurement: Measurement) -> dict[str, JsonValue]:
    values, sd = measurement.values, measurement.sd
    mean = values.sum() / values.size
    record: dict[str, JsonValue] = {"value": float(mean.real)}
    if np.iscomplexobj(values):
        record["value" + IMAGINARY] = float(mean.imag)
    if sd is not None:
        record["value_sd"] = float(np.linalg.norm(sd) / sd.size)
    return record
