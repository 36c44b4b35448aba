"""Writing again what a run has lost and can derive. Raw data are never touched."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from levitune.bayes.campaign import Campaign
from levitune.bayes.contract import Posterior, Proposal, Unusable
from levitune.experiments.kind import Kind
from levitune.experiments.raw_data import derive_again, likeness
from levitune.protocol.sockets import run_loop
from levitune.records import events, layout
from levitune.records.damage import describe, find_damage, unlisted_attempts
from levitune.records.files import Damaged, write_table
from levitune.records.preview import write_preview
from levitune.records.reader import Run
from levitune.records.writer import Writer

_FROM_RAW_DATA = (layout.TABLE, layout.PREVIEW)


def keep_unlisted_cycles(run: Run) -> None:
    """Where the journal has lost experiments, these alone say what their settings were."""
    if unlisted_attempts(run):
        aside = run.path / f"cycles-unlisted-{time.strftime('%Y%m%d-%H%M%S')}"
        for folder in sorted(run.path.glob("cycles/*")):
            if folder.name.isdecimal() and int(folder.name) >= run.cycles:
                aside.mkdir(exist_ok=True)
                folder.rename(aside / folder.name)


def restore_tables(writer: Writer, kind: Kind[Any]) -> None:
    """Queue a new table for each experiment that has lost its own, or raise `Damaged`."""
    for attempt in writer.run.accepted:
        try:
            writer.run.attempted(attempt)
        except Damaged as damage:
            _rebuild_from_raw_data(writer, attempt, damage, kind)


def require_tables(run: Run, kind: Kind[Any], say: Callable[[str], None]) -> None:
    """`restore_tables`, for a claimed run with no supervisor. A whole one is only read."""
    try:
        run.observations()
    except Damaged:
        with closing(Writer(run.path, partial(_say_note, say))) as writer:
            restore_tables(writer, kind)
            run_loop(writer.flush())


def repair(path: Path, kind: Callable[[], Kind[Any]], say: Callable[[str], None]) -> None:
    """The caller has claimed the run. Whatever stays damaged is named."""
    run = Run(path)
    if not (found := find_damage(run)):
        return
    damaged = {damage.path for damage in found}
    attempts = {layout.attempt_folder(path, attempt): attempt for attempt in run.observed}
    derived = [d for d in found if d.path.parent in attempts and d.path.name in _FROM_RAW_DATA]
    cycles = [n for n in range(run.cycles) if _files_of(run, n) & damaged]
    if derived or cycles or damaged & {path / layout.JOURNAL, path / layout.RESULT}:
        with closing(Writer(path)) as writer:
            for damage in derived:
                with suppress(Damaged):
                    _rebuild_from_raw_data(writer, attempts[damage.path.parent], damage, kind())
            run_loop(writer.flush())
            for cycle in cycles:
                with suppress(Damaged, Unusable):
                    _rebuild(writer, cycle, damaged, kind)
            run_loop(writer.flush())
            if run.cycles:
                writer.publish(writer.run.final_result())
            run_loop(writer.flush())
    after = Run(path)
    left = {damage.path for damage in find_damage(after)}
    notes = [note.text for note in after.notes[len(run.notes) :]]
    for damage in found:
        text = describe(run, damage)
        text += " It has been rebuilt." * (damage.path not in left)
        say(next((note for note in notes if note.startswith(text[:-1])), text))


def _say_note(say: Callable[[str], None], event: events.Event) -> None:
    if isinstance(event, events.Noted):
        say(event.text)


def _rebuild_from_raw_data(writer: Writer, attempt: int, damage: Damaged, kind: Kind[Any]) -> None:
    run, path = writer.run, damage.path
    derived = derive_again(run, attempt, kind, damage)
    note = f"{describe(run, damage)} It has been rebuilt from the raw data"
    if path.name == layout.TABLE:
        note = f"{note}, {likeness(run, attempt, derived)}."
        writer.rebuilt(path, partial(write_table, path, derived.table), note)
    elif derived.preview:
        writer.rebuilt(path, partial(write_preview, path.parent, derived.preview), f"{note}.")


def _files_of(run: Run, cycle: int) -> set[Path]:
    names = layout.ARRAYS, layout.FINDINGS, layout.RESULT
    return {layout.cycle_folder(run.path, cycle) / name for name in names}


def _rebuild(writer: Writer, cycle: int, damaged: set[Path], kind: Callable[[], Kind[Any]]) -> None:
    run = writer.run
    lost = {path.name for path in _files_of(run, cycle) & damaged}
    if lost in ({layout.FINDINGS}, {layout.RESULT}):  # each follows from the other
        posterior, proposal = run.posterior(cycle), run.proposal(cycle)
    else:
        posterior, proposal = _compute_again(run, cycle, kind())
        if posterior.findings.model_copy(update={"experiments": []}) != run.history[cycle]:
            return  # another version computed it, and its answer must not be replaced
    writer.store_cycle(cycle, posterior, proposal, run.result_of(cycle, posterior.findings))


def _compute_again(run: Run, cycle: int, kind: Kind[Any]) -> tuple[Posterior, Proposal]:
    campaign = Campaign(kind.science(), seed=run.seed)
    with threadpool_limits(1):  # as in the inferrer, since threads change the order of sums
        for experiment in range(1, cycle + 1):
            campaign.tell(run.observation(experiment))
        return campaign.posterior(), campaign.ask()
