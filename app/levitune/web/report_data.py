"""Everything that a report tells, gathered from a run or from an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from levitune.bayes.progress import Result
from levitune.figures.hold import field_table
from levitune.figures.recorded import scene_of
from levitune.figures.saved import Index, load_analysis
from levitune.figures.scene import Scene
from levitune.figures.wording import kind_title, sentence
from levitune.records.damage import describe, find_damage
from levitune.records.field import HoldSummary, read_summary
from levitune.records.files import Damaged
from levitune.records.reader import Run, is_run


@dataclass(frozen=True)
class HoldData:
    summary: HoldSummary
    table: pd.DataFrame


@dataclass(frozen=True)
class ReportData:
    sample: str
    kind: str
    result: Result | None
    """None for a run that ended before its first inference."""
    scene: Scene | None
    """None also if the posterior's file is damaged."""
    state: str
    facts: Mapping[str, Any]
    settings: Mapping[str, Any]
    versions: Mapping[str, str]
    alarms: list[str] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    instruments: Mapping[str, Any] = field(default_factory=dict)
    simulation: Mapping[str, Any] | None = None
    events: list[tuple[str, str]] = field(default_factory=list)
    hold: HoldData | None = None

    @property
    def title(self) -> str:
        return self.sample or kind_title(self.kind)


def gather(source: Path | Scene) -> ReportData:
    if isinstance(source, Scene):
        return _of_analysis(Index.of(source), source)
    return _of_run(Run(source)) if is_run(source) else _of_analysis(*load_analysis(source))


def _of_analysis(index: Index, scene: Scene) -> ReportData:
    return ReportData(
        sample=index.settings.get("sample") or "",
        kind=index.kind,
        result=scene.result,
        scene=scene,
        state="An analysis of existing data.",
        facts={"Analysed": _when(index.made), **index.about, "Seed": index.result.seed},
        settings=index.settings,
        versions=index.versions,
    )


def _of_run(run: Run) -> ReportData:
    damage, scene = [describe(run, found) for found in find_damage(run)], None
    try:
        scene = scene_of(run) if run.cycles else None
    except Damaged:
        damage.append(
            "There are no figures without the latest posterior. `levitune analyze DIR --out NEW` "
            "computes it again."
        )
    ending, alarms = run.ending, []
    if ending is None:
        state = "Not finished: the run is still going, or was interrupted."
    else:
        state = f"{sentence(ending.outcome)}: {ending.reason.rstrip('.')}."
        if ending.output not in ("off", None):
            alarms.append("The output could not be confirmed off when the run ended.")
    events = [(f.at, f"Attempt {f.attempt} failed: {f.reason}") for f in run.failures]
    events += [(note.at, sentence(note.text)) for note in run.notes]
    table = field_table(run.path)
    return ReportData(
        hold=HoldData(read_summary(run), table) if run.goal and len(table) else None,
        sample=run.sample or "",
        kind=run.experiment,
        result=run.result(),
        scene=scene,
        damage=damage,
        state=state,
        facts={"Started": _when(run.started), "Run": run.path.resolve().name, "Seed": run.seed},
        settings=run.settings,
        versions=run.versions,
        alarms=alarms,
        instruments=run.instruments,
        simulation=run.simulation,
        events=[(_when(at), text) for at, text in sorted(events)],
    )


def _when(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s).astimezone().strftime("%Y-%m-%d %H:%M:%S %z")
