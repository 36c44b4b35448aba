"""Read a run directory, finished or not, without changing it.

Each file is checked as it is read. One that is damaged is derived from the others where that is
possible, and otherwise raises `Damaged`.
"""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from levitune.base.errors import InputError
from levitune.base.values import Arrays
from levitune.bayes.contract import Findings, Observation, Posterior, Proposal
from levitune.bayes.progress import Progress, Result
from levitune.bayes.stopping import Stop, Verdict
from levitune.levitation.holding.values import Goal
from levitune.protocol.messages import Output
from levitune.records import events, layout
from levitune.records.files import Checksum, Damaged, damage_reported, read_arrays, read_table
from levitune.records.journal import read_events
from levitune.records.preview import Preview, read_preview


def is_run(path: Path) -> bool:
    return any((path / name).is_file() for name in (layout.JOURNAL, layout.JOURNAL_COPY))


def read_result(folder: Path) -> Result:
    with damage_reported(path := folder / layout.RESULT):
        return Result.model_validate_json(path.read_bytes())


class Run:
    """Experiments count from 1. Cycle n is the conclusion after n of them, so 0 is the prior."""

    seed: int
    started: float
    settings: dict[str, Any]
    """Resolved, and without ``[simulation]``."""
    simulation: dict[str, Any] | None
    real_time: bool
    versions: dict[str, str]
    settings_folder: Path | None

    def __init__(self, path: Path) -> None:
        if not is_run(path):
            problem = f"has no {layout.JOURNAL}" if path.exists() else "does not exist"
            raise InputError(f"{path} is not a run directory: it {problem}")
        self.path = path
        self.instruments: dict[str, Any] = {}
        self.opened = self.settled = self.has_output = False
        self.attempts = 0
        self.open_attempt: int | None = None
        """Begun, and neither accepted nor failed."""
        self.observed: dict[int, events.Observed] = {}
        """By attempt."""
        self.accepted: list[int] = []
        """The attempt that became each experiment."""
        self.conclusions: list[events.Concluded] = []
        self.failures: list[events.Failed] = []
        self.notes: list[events.Noted] = []
        self.processes: list[events.Launched] = []
        self.ending: events.Ended | None = None
        self.goal: Goal | None = None
        """If the run is a hold."""
        self._checksums: dict[str, list[Checksum]] = {}
        """A file that was rebuilt has several, and a backup of the first is as good as ever."""
        self.attached: list[events.Attached] = []
        self.settings_history: list[dict[str, Any]] = []
        """Each version of the settings that has been in force."""
        self._rules: list[Any] = []
        """The stopping rules at each cycle."""
        self._read = 0
        self.refresh()

    def refresh(self) -> bool:
        """Catch up with the run. True if anything is new."""
        new = read_events(self.path, self._read)
        self._read += len(new)
        for event in new:
            self._apply(event)
        return bool(new)

    def _apply(self, event: events.Event) -> None:
        match event:
            case events.Created():
                self.seed, self.started, self.versions = event.seed, event.at, event.versions
                self.settings, self.simulation = event.settings, event.simulation
                self.real_time = event.real_time
                self.settings_folder = Path(event.folder) if event.folder else None
            case events.Opened():
                self.opened, self.ending = True, None
            case events.Launched():
                self.processes.append(event)
            case events.Settled():
                self.settings, self.instruments = event.settings, event.instruments
                self.settled, self.has_output = True, event.has_output
                self.settings_history.append(event.settings)
            case events.Stored():
                for name, checksum in event.files.items():
                    self._checksums.setdefault(name, []).append(checksum)
            case events.Attached():
                self.attached.append(event)
            case events.Intended():
                self.attempts = self.open_attempt = event.attempt
            case events.Observed():
                self.observed[event.attempt] = event
            case events.Accepted():
                self.accepted.append(event.attempt)
                self.open_attempt = None
            case events.Failed():
                self.failures.append(event)
                self.attempts, self.open_attempt = max(self.attempts, event.attempt), None
            case events.Concluded():
                self.conclusions.append(event)
                self._rules.append(self.settings["stop"])
            case events.HoldAsked():
                self.goal = event.goal
            case events.Noted():
                self.notes.append(event)
            case events.Ended():
                self.ending = event

    @property
    def experiment(self) -> str:
        return str(self.settings["experiment"])

    @property
    def sample(self) -> str:
        return str(self.settings["sample"])

    @property
    def output(self) -> Output | None:
        """As the last supervisor left it. It is off only if it was seen to be."""
        if self.ending:
            return self.ending.output
        return "unconfirmed" if self.has_output else None

    @property
    def may_be_on(self) -> bool:
        return self.output not in (None, "off")

    @property
    def has_data(self) -> bool:
        return bool(self.attempts) or (self.path / layout.FIELD).exists()

    @property
    def completed(self) -> int:
        return len(self.accepted)

    @property
    def cycles(self) -> int:
        return len(self.conclusions)

    @property
    def history(self) -> list[Findings]:
        """For each cycle, without the record of each experiment."""
        return [conclusion.findings for conclusion in self.conclusions]

    def folder(self, experiment: int) -> Path:
        return layout.attempt_folder(self.path, self._attempt_of(experiment))

    def files_of(self, attempt: int) -> set[str]:
        """The names of what was stored beside an attempt's table."""
        return {name for e in self.attached if e.attempt == attempt for name in e.files}

    def observation(self, experiment: int) -> Observation:
        return self.attempted(self._attempt_of(experiment))

    def observations(self) -> list[Observation]:
        return [self.attempted(attempt) for attempt in self.accepted]

    def attempted(self, attempt: int) -> Observation:
        """What an attempt observed, whether or not it was accepted."""
        path = layout.attempt_folder(self.path, attempt) / layout.TABLE
        try:
            table = read_table(self.verified(path), self.observed[attempt].columns)
        except Damaged as damage:
            advice = "Restore it from a backup"
            if layout.FRAMES in self.files_of(attempt):
                advice += ", or let `levitune resume` track the frames again"
            raise Damaged(path, damage.fault, f"{advice}.") from None
        return replace(self.without_table(attempt), table=table)

    def without_table(self, attempt: int) -> Observation:
        event = self.observed[attempt]
        return Observation(event.setting, {}, event.elapsed_s, event.left_out)

    def findings(self, cycle: int = -1) -> Findings:
        with suppress(Damaged):
            return self.stored_findings(cycle)
        brief = self.conclusions[cycle].findings
        with suppress(Damaged):
            merged = self.stored_result(cycle).experiments
            known = self.result_of(cycle, brief).experiments
            records = [
                {key: value for key, value in both.items() if key not in ours or ours[key] != value}
                for both, ours in zip(merged, known, strict=True)
            ]
            return brief.model_copy(update={"experiments": records})
        return brief

    def posterior(self, cycle: int = -1) -> Posterior:
        return Posterior(self.findings(cycle), *self._arrays(cycle, "samples", "detail"))

    def proposal(self, cycle: int = -1) -> Proposal:
        conclusion = self.conclusions[cycle]
        return Proposal(
            conclusion.setting, conclusion.expected_bits, *self._arrays(cycle, "utility")
        )

    def result(self, cycle: int = -1) -> Result | None:
        """None until the prior has been concluded."""
        if not self.conclusions:
            return None
        with suppress(Damaged):
            return self.stored_result(cycle)
        return self.result_of(cycle, self.findings(cycle))

    def final_result(self) -> Result:
        """What ``result.json`` holds when it is whole."""
        if (result := self.result()) is None:
            raise InputError(f"the run in {self.path} has no result yet")
        verdict = result.stopping
        if self.ending and self.ending.outcome == "stopped" and not self.goal:
            verdict = Verdict(stop=True, reason=self.ending.reason)
        elif self.settings["stop"] != self._rules[-1]:
            verdict = self.progress(Stop.model_validate(self.settings["stop"])).verdict()
        return result.model_copy(update={"stopping": verdict})

    def timings(self, cycle: int = -1) -> dict[str, float]:
        return self.conclusions[cycle].timings

    def preview(self, experiment: int | None = None) -> Preview | None:
        """Without a number, the latest picture, even from an attempt that failed."""
        if experiment is not None:
            return self.attempt_preview(self._attempt_of(experiment))
        return next(filter(None, map(self.attempt_preview, range(self.attempts, -1, -1))), None)

    def attempt_preview(self, attempt: int) -> Preview | None:
        """A damaged picture counts as none."""
        with suppress(Damaged):
            path = layout.attempt_folder(self.path, attempt) / layout.PREVIEW
            return read_preview(self.verified(path).parent)
        return None

    def progress(self, rules: Stop) -> Progress:
        """The record as the supervisor held it."""
        return self._replay(rules, self.completed, self.findings() if self.cycles else None)

    def checksums(self, path: Path) -> list[Checksum]:
        """Oldest first. There are none for a file that was stored in format 1."""
        return self._checksums.get(path.relative_to(self.path).as_posix(), [])

    def verified(self, path: Path, *, whole_up_to: float = math.inf) -> Path:
        """Raises `Damaged` unless the file is as stored. A larger one is checked by size alone."""
        faults = []
        for checksum in reversed(self.checksums(path)):
            try:
                checksum.verify(path, size_only=checksum.size > whole_up_to)
            except Damaged as damage:
                faults.append(damage)
            else:
                return path
        if faults:
            raise faults[0]
        return path

    def stored_findings(self, cycle: int) -> Findings:
        with damage_reported(path := self._of_cycle(cycle, layout.FINDINGS)):
            return Findings.model_validate_json(self.verified(path).read_bytes())

    def stored_result(self, cycle: int) -> Result:
        return read_result(self.verified(self._of_cycle(cycle, layout.RESULT)).parent)

    def result_of(self, cycle: int, findings: Findings) -> Result:
        """A cycle's result, from the journal and that cycle's findings."""
        rules = Stop.model_validate(self._rules[cycle])
        return self._replay(rules, self.conclusions[cycle].cycle, findings).result()

    def _replay(self, rules: Stop, completed: int, latest: Findings | None) -> Progress:
        progress, last = Progress(rules, self.seed), min(completed, self.cycles - 1)
        for cycle in range(completed + 1):
            if cycle:
                progress.observed(self.without_table(self._attempt_of(cycle)))
            if cycle <= last:
                done = self.conclusions[cycle]
                findings = latest if latest and cycle == last else done.findings
                progress.concluded(findings, Proposal(done.setting, done.expected_bits))
        return progress

    def _arrays(self, cycle: int, *groups: str) -> list[Arrays]:
        path = self._of_cycle(cycle, layout.ARRAYS)
        try:
            self.verified(path)
            return [read_arrays(path, group) for group in groups]
        except Damaged as damage:
            advice = f"`levitune analyze {self.path} --out NEW` computes the posterior again."
            raise Damaged(path, damage.fault, advice) from None

    def _attempt_of(self, experiment: int) -> int:
        if not 1 <= experiment <= self.completed:
            raise IndexError(f"the run has experiments 1 to {self.completed}, not {experiment}")
        return self.accepted[experiment - 1]

    def _of_cycle(self, cycle: int, name: str) -> Path:
        return layout.cycle_folder(self.path, self.conclusions[cycle].cycle) / name
