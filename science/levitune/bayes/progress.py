"""The record of a campaign so far, and the result that users read."""

import math
from collections import Counter
from dataclasses import dataclass, field

from pydantic import Field, JsonValue

from levitune.base.values import Value
from levitune.bayes.contract import Check, Estimate, Findings, Observation, Proposal, Setting
from levitune.bayes.stopping import Stop, Verdict, judge


class Result(Value):
    """What ``--json`` prints and ``result.json`` holds."""

    parameters: dict[str, Estimate]
    derived: dict[str, Estimate]
    planets: list[dict[str, Estimate]] = Field(default_factory=list)
    log_evidence: float
    log_evidence_sd: float
    hypotheses: dict[str, float]
    checks: list[Check]
    notes: list[str]
    experiments: list[dict[str, JsonValue]]
    left_out: dict[str, int]
    next: Setting
    stopping: Verdict
    seed: int
    setting_digits: dict[str, int] = Field(default_factory=dict)


@dataclass
class Progress:
    """Small values only: data and samples stay with whoever stores them.

    Call `concluded` for the prior, then `observed` and `concluded` for each experiment. An
    analysis of existing data may call `observed` many times before one `concluded`.
    """

    rules: Stop
    seed: int
    elapsed_s: float = 0.0
    """Rig time at the end of the latest experiment."""
    _records: list[dict[str, JsonValue]] = field(default_factory=list)
    _left_out: Counter[str] = field(default_factory=Counter)
    _history: list[Findings] = field(default_factory=list)
    _latest: Findings | None = None
    _next: Setting = field(default_factory=dict)
    _concluded_at: int = -2

    @property
    def completed(self) -> int:
        return len(self._records)

    @property
    def is_concluded(self) -> bool:
        """The latest findings take in every experiment so far."""
        return self._concluded_at == self.completed

    @property
    def next_setting(self) -> Setting:
        return {name: value for name, value in self._next.items() if name != "expected_bits"}

    def observed(self, observation: Observation) -> None:
        record: dict[str, JsonValue] = dict(observation.setting)
        if self.is_concluded:
            record["expected_bits"] = self._next["expected_bits"]
        if observation.elapsed_s is not None:
            record["elapsed_s"] = self.elapsed_s = observation.elapsed_s
        self._records.append(record)
        self._left_out.update(observation.left_out)

    def concluded(self, findings: Findings, proposal: Proposal) -> None:
        if not self._records:
            self.rules.require_known([*findings.parameters, *findings.derived])
        fit = findings.latest_log_likelihood
        follows = self._concluded_at == self.completed - 1
        if (
            follows
            and fit is not None
            and findings.model_version == self._history[-1].model_version
        ):
            # The divergence of the posterior from the one before it.
            nats = fit - (findings.log_evidence - self._history[-1].log_evidence)
            self._records[-1]["realised_bits"] = max(nats, 0.0) / math.log(2)
        del self._history[self.completed :]
        brief = findings.model_copy(update={"experiments": []})
        self._history += [brief] * (self.completed + 1 - len(self._history))
        self._latest, self._concluded_at = findings, self.completed
        self._next = {**proposal.setting, "expected_bits": proposal.expected_bits}

    def verdict(self) -> Verdict:
        return judge(self.rules, self._history, self._next["expected_bits"], self.elapsed_s)

    def result(self) -> Result:
        if self._latest is None:
            raise RuntimeError("there is no result before the first inference")
        latest, records = self._latest, self._records[: self._concluded_at]
        found = latest.experiments or [{}] * len(records)
        return Result(
            **{name: value for name, value in latest if name in _COPIED},
            experiments=[{**record, **more} for record, more in zip(records, found, strict=True)],
            left_out=dict(self._left_out),
            next=self._next,
            stopping=self.verdict(),
            seed=self.seed,
        )


_COPIED = (Result.model_fields.keys() & Findings.model_fields.keys()) - {"experiments"}
