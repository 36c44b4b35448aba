"""What a study found: the result that is printed, drawn and stored."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from levitune.base.values import Floats, Value
from levitune.bayes.stopping import MAX_EXPERIMENTS, Stop, judge
from levitune.study.scores import Interval, Scores, error_ratios, score
from levitune.study.strategies import Strategy
from levitune.study.trial import Outcome


class Effort(Value):
    experiments: int
    elapsed_s: float
    forecast: bool
    """Extrapolated, since it lies past the end of the study."""


class Need(Value):
    """When a run with the precision goals would stop. None means no end is in sight."""

    half: Effort | None
    """Enough for half of the cells."""
    nine_in_ten: Effort | None
    reached: float
    """The share of cells that stopped."""
    coverage: float | None
    """Of the 90% intervals at that stop: low if the precision claimed was not real."""


class Curves(Value):
    """One strategy. Each list has an entry for the prior and then for each experiment."""

    experiments: int
    elapsed_s: list[float]
    relative_error: list[Interval]
    """The overall error, over that of the first strategy at its end."""
    error: dict[str, list[float]]
    sd: dict[str, list[float]]
    coverage: dict[str, list[float]]
    alarms: float
    """The share of campaigns that end with a failed check."""
    ended_early: int
    need: Need | None


class Summary(Value):
    """Times, errors and standard deviations are medians over the cells."""

    cells: int
    drawn: tuple[str, ...]
    in_error: tuple[str, ...]
    logarithmic: tuple[str, ...]
    clock: str | None
    goals: dict[str, float]
    strategies: dict[Strategy, Curves]
    notes: tuple[str, ...] = ()


def by_strategy(outcomes: Sequence[Outcome]) -> dict[Strategy, list[Outcome]]:
    groups: dict[Strategy, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.trial.strategy, []).append(outcome)
    return groups


def summarise(
    outcomes: Sequence[Outcome], goals: Mapping[str, float] | None = None, notes: Sequence[str] = ()
) -> Summary:
    """`goals` gives the posterior standard deviation wanted for some quantities."""
    groups, case, goals = by_strategy(outcomes), outcomes[0].trial.case, dict(goals or {})
    scores = {strategy: score(group) for strategy, group in groups.items()}
    reference, scoring = next(iter(scores.values())), case.scoring()
    return Summary(
        cells=len(reference.seeds),
        drawn=case.drawn,
        in_error=scoring.in_error,
        logarithmic=scoring.logarithmic,
        clock=scoring.clock,
        goals=goals,
        strategies={s: _curves(groups[s], scores[s], reference, goals) for s in groups},
        notes=tuple(notes),
    )


def _curves(
    outcomes: Sequence[Outcome], scores: Scores, reference: Scores, goals: dict[str, float]
) -> Curves:
    def named(columns: Floats) -> dict[str, list[float]]:
        return dict(zip(scores.parameters, columns.T.tolist(), strict=True))

    last_checks = [outcome.cycles[-1].findings.checks for outcome in outcomes]
    return Curves(
        experiments=scores.experiments,
        elapsed_s=np.median(scores.elapsed_s, axis=0).tolist(),
        relative_error=error_ratios(scores, reference),
        error=named(np.median(np.abs(scores.error), axis=0)),
        sd=named(np.median(scores.sd, axis=0)),
        coverage=named(scores.covered.mean(axis=0)),
        alarms=float(np.mean([not all(c.passed for c in checks) for checks in last_checks])),
        ended_early=sum(bool(outcome.ended_early) for outcome in outcomes),
        need=_need(outcomes, scores, goals) if goals else None,
    )


def _need(outcomes: Sequence[Outcome], scores: Scores, goals: dict[str, float]) -> Need:
    rules = Stop(sd=goals, max_experiments=MAX_EXPERIMENTS)
    efforts = {
        scores.seeds.index(outcome.trial.seed): effort
        for outcome in outcomes
        if (effort := _effort(outcome, rules))
    }
    counts = sorted(effort.experiments for effort in efforts.values())
    times_s = sorted(effort.elapsed_s for effort in efforts.values())
    stopped = [
        scores.covered[cell, effort.experiments]
        for cell, effort in efforts.items()
        if not effort.forecast
    ]

    def enough_for(share: float) -> Effort | None:
        rank = math.ceil(share * len(outcomes) - 1e-9) - 1
        if rank >= len(efforts):
            return None
        forecast = rank >= len(stopped)
        return Effort(experiments=counts[rank], elapsed_s=times_s[rank], forecast=forecast)

    return Need(
        half=enough_for(0.5),
        nine_in_ten=enough_for(0.9),
        reached=len(stopped) / len(outcomes),
        coverage=float(np.mean(stopped)) if stopped else None,
    )


def _effort(outcome: Outcome, rules: Stop) -> Effort | None:
    """Where the run would have stopped, or else the forecast that it would have given."""
    history = [cycle.findings for cycle in outcome.cycles]
    for n, cycle in enumerate(outcome.cycles):
        verdict = judge(rules, history[: n + 1], math.inf, 0)
        if verdict.converged:
            return Effort(experiments=n, elapsed_s=cycle.elapsed_s, forecast=False)
    if outcome.ended_early or not verdict.experiments_needed:
        return None
    total = n + verdict.experiments_needed
    return Effort(experiments=total, elapsed_s=cycle.elapsed_s * total / n, forecast=True)
