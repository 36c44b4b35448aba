"""Read a run directory, finished or not, without changing it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from levitune.base.errors import InputError
from levitune.bayes.contract import Findings, Observation, Posterior, Proposal
from levitune.bayes.progress import Progress, Result
from levitune.bayes.stopping import Stop
from levitune.protocol.messages import Output
from levitune.records import events, layout
from levitune.records.files import read_arrays, read_table, read_text
from levitune.records.journal import read_events
from levitune.records.preview import Preview, read_preview


def is_run(path: Path) -> bool:
    return (path / layout.JOURNAL).is_file()


def read_result(folder: Path) -> Result:
    return Result.model_validate_json(read_text(folder / layout.RESULT))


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
        self._read = 0
        self.refresh()

    def refresh(self) -> bool:
        """Catch up with the run. True if anything is new."""
        new = read_events(self.path / layout.JOURNAL, self._read)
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
            case events.Intended():
                self.attempts = self.open_attempt = event.attempt
            case events.Observed():
                self.observed[event.attempt] = event
            case events.Accepted():
                self.accepted.append(event.attempt)
                self.open_attempt = None
            case events.Failed():
                self.failures.append(event)
                self.open_attempt = None
            case events.Concluded():
                self.conclusions.append(event)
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

    def observation(self, experiment: int) -> Observation:
        return self.attempted(self._attempt_of(experiment))

    def observations(self) -> list[Observation]:
        return [self.attempted(attempt) for attempt in self.accepted]

    def attempted(self, attempt: int) -> Observation:
        """What an attempt observed, whether or not it was accepted."""
        path = layout.attempt_folder(self.path, attempt) / layout.TABLE
        table = read_table(path, self.observed[attempt].columns)
        return replace(self._without_table(attempt), table=table)

    def findings(self, cycle: int = -1) -> Findings:
        return Findings.model_validate_json(read_text(self._of_cycle(cycle, layout.FINDINGS)))

    def posterior(self, cycle: int = -1) -> Posterior:
        path = self._of_cycle(cycle, layout.ARRAYS)
        return Posterior(
            self.findings(cycle), *(read_arrays(path, g) for g in ("samples", "detail"))
        )

    def proposal(self, cycle: int = -1) -> Proposal:
        utility = read_arrays(self._of_cycle(cycle, layout.ARRAYS), "utility")
        conclusion = self.conclusions[cycle]
        return Proposal(conclusion.setting, conclusion.expected_bits, utility)

    def result(self, cycle: int = -1) -> Result | None:
        """None until the prior has been concluded."""
        if not self.conclusions:
            return None
        return read_result(self._of_cycle(cycle))

    def final_result(self) -> Result:
        """What ``result.json`` holds."""
        return read_result(self.path)

    def timings(self, cycle: int = -1) -> dict[str, float]:
        return self.conclusions[cycle].timings

    def preview(self, experiment: int | None = None) -> Preview | None:
        """Without a number, the latest picture, even from an attempt that failed."""
        if experiment is not None:
            return read_preview(self.folder(experiment))
        folders = (layout.attempt_folder(self.path, n) for n in range(self.attempts, -1, -1))
        return next(filter(None, map(read_preview, folders)), None)

    def progress(self, rules: Stop) -> Progress:
        """The record as the supervisor held it."""
        progress = Progress(rules, self.seed)
        for cycle in range(self.completed + 1):
            if cycle:
                progress.observed(self._without_table(self._attempt_of(cycle)))
            if cycle < self.cycles:
                done = self.conclusions[cycle]
                findings = self.findings(cycle) if cycle == self.cycles - 1 else done.findings
                progress.concluded(findings, Proposal(done.setting, done.expected_bits))
        return progress

    def _attempt_of(self, experiment: int) -> int:
        if not 1 <= experiment <= self.completed:
            raise IndexError(f"the run has experiments 1 to {self.completed}, not {experiment}")
        return self.accepted[experiment - 1]

    def _without_table(self, attempt: int) -> Observation:
        event = self.observed[attempt]
        return Observation(event.setting, {}, event.elapsed_s, event.left_out)

    def _of_cycle(self, cycle: int, name: str = "") -> Path:
        return layout.cycle_folder(self.path, self.conclusions[cycle].cycle) / name
