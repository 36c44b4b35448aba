"""What the loop needs from any kind of experiment, and what it gets back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self, TypeVar, runtime_checkable

import numpy as np
from pydantic import Field, JsonValue

from levitune.base.values import Arrays, Floats, Value

Setting = dict[str, float]
"""The choices that define one experiment, by name, such as ``frequency_hz`` or ``time_d``."""

Summary = TypeVar("Summary")

_LEVELS = 0.05, 0.5, 0.95


@dataclass(frozen=True)
class Observation:
    """One completed experiment."""

    setting: Setting
    """As achieved, which may differ from what was asked for."""
    table: Arrays
    """The data, as numeric columns of equal length."""
    elapsed_s: float | None = None
    """Rig time from the start of the run to the end of this experiment, where it is known."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many rows, frames or tracks were left out, by reason."""


class Estimate(Value):
    """A posterior's median, standard deviation and central 90% interval."""

    median: float
    sd: float
    q05: float
    q95: float

    @classmethod
    def of(cls, samples: Floats) -> Self:
        # As `np.quantile` does, at a fifth of its cost, which counts in a quick cycle.
        ordered, quantiles = np.sort(samples, axis=None), []
        for level in _LEVELS:
            below, beyond = divmod(level * (len(ordered) - 1), 1)
            low = ordered.item(int(below))
            quantiles.append(low + beyond * (ordered.item(int(below) + 1) - low) if beyond else low)
        q05, median, q95 = quantiles
        steps = ordered - ordered.sum() / len(ordered)
        sd = math.sqrt(np.square(steps).sum() / len(steps))
        return cls(median=median, sd=sd, q05=q05, q95=q95)


def estimates(draws: Arrays) -> dict[str, Estimate]:
    return {name: Estimate.of(column) for name, column in draws.items()}


class Check(Value):
    """A test of the model. When it fails, the message says what is wrong and what to do."""

    name: str
    passed: bool
    message: str = ""


class Findings(Value):
    """What the data say so far."""

    parameters: dict[str, Estimate]
    derived: dict[str, Estimate] = Field(default_factory=dict)
    planets: list[dict[str, Estimate]] = Field(default_factory=list)
    """For an orbit, those found, by falling amplitude. Each has the fields of `parameters`."""
    log_evidence: float
    log_evidence_sd: float = 0.0
    hypotheses: dict[str, float] = Field(default_factory=dict)
    checks: list[Check] = Field(default_factory=list)
    experiments: list[dict[str, JsonValue]] = Field(default_factory=list)
    """One record for each observation, in order, to be merged with its setting."""
    notes: list[str] = Field(default_factory=list)
    """Statements for the user that are neither numbers nor failed checks."""
    latest_log_likelihood: float | None = None
    """Posterior mean of ln p(latest data | parameters, earlier data), for realised information."""
    model_version: int = 1
    """Evidences can be compared only within one version of the model."""
    setting_digits: dict[str, int] = Field(default_factory=dict)
    """For a user's own settings, the significant figures that tell the candidates apart."""


@dataclass(frozen=True)
class Posterior:
    findings: Findings
    samples: Arrays
    """Equally weighted draws, one column for each parameter and derived quantity."""
    detail: Arrays = field(default_factory=dict)
    """Whatever else the designer and the figures of this kind of experiment need."""


@dataclass(frozen=True)
class Proposal:
    """The next experiment."""

    setting: Setting
    expected_bits: float
    utility: Arrays = field(default_factory=dict)
    """The candidates that were weighed, as columns of equal length, with ``expected_bits``."""


class Science(Protocol[Summary]):
    """Inference and design for one kind of experiment.

    Each method is a pure function of its arguments and of the settings that built the object, so
    work can be retried or moved to another machine and give the same answer.
    """

    def summarise(self, observation: Observation) -> Summary:
        """Reduce one experiment to what inference needs. Raises `Unusable` if nothing is."""
        ...

    def infer(self, summaries: Sequence[Summary], rng: np.random.Generator) -> Posterior:
        """The posterior given all experiments so far; with none, the prior."""
        ...

    def design(self, posterior: Posterior, rng: np.random.Generator) -> Proposal: ...


@runtime_checkable
class Rehearsing(Protocol):
    """A `Science` whose first use is slow may get that over with during the first experiment."""

    def rehearse(self) -> None: ...


class Unusable(Exception):
    """An experiment gave nothing to learn from. The message says why."""
