"""A calibration from a script or a notebook, through the same actors as the commands."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from levitune.api.earlier import starting_from
from levitune.api.results import AnyPath, Results, load
from levitune.bayes.progress import Result
from levitune.experiments.registry import Plan, plan_from, read_plan
from levitune.records.opening import dated_directory
from levitune.supervision.run import start_run

Config = AnyPath | Mapping[str, Any] | None


def run(
    config: AnyPath | Mapping[str, Any],
    *,
    out: AnyPath | None = None,
    experiments: int | None = None,
    earlier: AnyPath | None = None,
    seed: int | None = None,
    on_result: Callable[[Result], None] | None = None,
) -> Results:
    """As ``levitune run``: **this switches the output on**, and returns with it off.

    `config` is a settings file, or a mapping laid out like one. `earlier` is ``--from``.
    """
    return _carry_out(plan_of(config, seed=seed, experiments=experiments), out, earlier, on_result)


def simulate(
    config: Config = None,
    *,
    out: AnyPath | None = None,
    experiments: int | None = None,
    earlier: AnyPath | None = None,
    seed: int | None = None,
    on_result: Callable[[Result], None] | None = None,
) -> Results:
    """`run`, on the simulated rig."""
    plan = plan_of(config, simulated=True, seed=seed, experiments=experiments)
    return _carry_out(plan, out, earlier, on_result)


def plan_of(config: Config, **how: Any) -> Plan:
    if isinstance(config, Mapping):
        return plan_from(config, **how)
    return read_plan(None if config is None else Path(config), **how)


def _carry_out(
    plan: Plan,
    out: AnyPath | None,
    earlier: AnyPath | None,
    on_result: Callable[[Result], None] | None,
) -> Results:
    path = Path(out) if out else dated_directory()
    start_run(starting_from(plan, Path(earlier) if earlier else None), path, on_result)
    return load(path)
