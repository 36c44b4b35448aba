"""Going back to an attempt's raw data, when what was derived from them is damaged."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from levitune.bayes.contract import Observation
from levitune.experiments.kind import Derived, Kind
from levitune.records import layout
from levitune.records.damage import describe
from levitune.records.files import Damaged, table_text
from levitune.records.reader import Run


def derive_again(run: Run, attempt: int, kind: Kind[Any], damage: Damaged) -> Derived:
    """Nothing is written. If it cannot be done, the `Damaged` that it raises says why."""
    folder, event = layout.attempt_folder(run.path, attempt), run.observed[attempt]
    earlier = [run.observed[each].setting for each in run.accepted if each < attempt]
    derived, obstacle = None, "The run has no raw data to derive it from."
    try:
        if kind.raw_files and run.files_of(attempt) >= set(kind.raw_files):
            for name in kind.raw_files:
                run.verified(folder / name)
            with threadpool_limits(1):  # as in the actors, since threads change the order of sums
                derived = kind.derive(folder, event.setting, earlier[-1] if earlier else {})
    except Damaged as also:
        obstacle = f"It cannot be derived again, as {describe(run, also)}"
    if derived is None or not derived.table.keys() >= event.columns.keys():
        raise Damaged(damage.path, damage.fault, f"{obstacle} Restore it from a backup.") from None
    table = {name: derived.table[name].astype(dtype) for name, dtype in event.columns.items()}
    return replace(derived, table=table)


def likeness(run: Run, attempt: int, derived: Derived) -> str:
    """How a table that was derived again compares with the one that was first stored."""
    checksums = run.checksums(layout.attempt_folder(run.path, attempt) / layout.TABLE)
    if checksums and checksums[0].matches(table_text(derived.table)):
        return "and is exactly the table that was stored"
    doubt = "differs" if checksums else "may differ"
    return (
        f"and {doubt} from the table that was stored, as it can with another version of levitune "
        "or on another computer"
    )


def observations_of(run: Run, kind: Kind[Any], say: Callable[[str], None]) -> list[Observation]:
    """`Run.observations`, with any damaged table derived again, in memory only."""
    observations = []
    for attempt in run.accepted:
        try:
            observations.append(run.attempted(attempt))
        except Damaged as damage:
            derived = derive_again(run, attempt, kind, damage)
            say(
                f"The table of attempt {attempt} was derived again from the raw data, "
                f"{likeness(run, attempt, derived)}. `levitune resume` stores it."
            )
            observations.append(replace(run.without_table(attempt), table=derived.table))
    return observations
