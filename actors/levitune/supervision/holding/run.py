"""Start or resume a hold, from a command, a script or a notebook."""

from collections.abc import Mapping
from pathlib import Path

from levitune.base.errors import InputError
from levitune.bayes.contract import Posterior
from levitune.experiments.levitation.kind import Levitation
from levitune.experiments.registry import Plan
from levitune.levitation.holding.values import Goal
from levitune.records import layout
from levitune.records.events import HoldAsked
from levitune.records.files import write_arrays
from levitune.supervision.holding.lifecycle import HoldLifecycle, require_reachable
from levitune.supervision.run import Caller, carry_on, require_possible, start


def require_holdable(plan: Plan, goal: Goal, path: Path) -> None:
    """Whatever can be found wrong before anything is made or started."""
    from levitune.levitation.holding.probes import require_room  # slow, and needed only here

    assert isinstance(plan.kind, Levitation)
    settings = plan.kind.settings
    require_reachable(goal.target, goal, settings.generator_in_use(plan.simulation is not None))
    low_hz, high_hz = settings.search.band_hz
    if goal.frequency_hz is None:
        require_room(settings, settings.hold.max_drop_um)
    elif not low_hz <= goal.frequency_hz <= high_hz:
        raise InputError(
            f"{goal.frequency_hz:g} Hz is outside search.band_hz ({low_hz:g} to {high_hz:g}), and "
            "the generator never leaves the band"
        )
    require_possible(plan, path)


def start_hold(
    plan: Plan, goal: Goal, earlier: Posterior | None, path: Path, caller: Caller
) -> None:
    """It returns when the hold has ended, with the output off."""

    def copy_earlier() -> None:
        if earlier is not None:
            groups = {"samples": earlier.samples, "detail": earlier.detail}
            write_arrays(path / layout.EARLIER, groups)

    require_holdable(plan, goal, path)
    start(plan, path, caller, HoldLifecycle, [HoldAsked(goal=goal)], copy_earlier)


def resume_hold(path: Path, caller: Caller, changes: Mapping[str, str]) -> None:
    carry_on(path, caller, HoldLifecycle, None, changes)
