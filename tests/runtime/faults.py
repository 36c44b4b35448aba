"""Random faults, inflicted on a run from outside, and an audit of what they left."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field

import psutil
from tests.runtime.harness import alive, until

from levitune.records.reader import is_run

SUPERVISOR, EVERYONE = "supervisor", "everyone"
_SETTLE_S = 30.0


@dataclass(frozen=True)
class Fault:
    target: str
    freeze_s: float | None
    """None is kill -9. Frozen actors that the supervisor has not replaced by then are thawed."""
    cycle: int
    """It strikes when so many experiments are done; -1 is during start-up."""
    delay_s: float

    def __str__(self):
        what = "kill" if self.freeze_s is None else f"freeze for {self.freeze_s:.1f} s"
        return f"{what} {self.target}"


def draw_faults(rng, count, roles, experiments, cycle_s):
    targets = [*roles, SUPERVISOR, SUPERVISOR, EVERYONE]
    return [
        Fault(
            target=targets[rng.integers(len(targets))],
            freeze_s=rng.uniform(1, 6) if rng.random() < 0.5 else None,
            cycle=int(cycle),
            delay_s=rng.uniform(0, cycle_s),
        )
        for cycle in sorted(rng.choice(range(-1, experiments - 1), count, replace=False))
    ]


@dataclass
class Ordeal:
    """One run, and everything that it told its user along the way."""

    lab: object
    experiments: int
    command: str
    seed: int
    struck: list = field(default_factory=list)
    """Each fault that found a living target, with the stage that it struck."""
    resumes: int = 0
    _acknowledged: dict = field(default_factory=dict)

    def endure(self, faults):
        self.lab.start(self.experiments, self.command, self.seed)
        for fault in faults:
            until(lambda fault=fault: self._has_reached(fault.cycle), timeout_s=300)
            time.sleep(fault.delay_s)
            self._inflict(fault)
        return self.lab.finish(timeout_s=300)

    def problems(self, output_is_off):
        lab, run = self.lab, self.lab.run
        with suppress(TimeoutError):
            until(lambda: not lab.actors(), _SETTLE_S)
        printed = json.loads(lab.said(stream="out") or "{}").get("experiments", [])
        settled = sorted([*run.accepted, *(failure.attempt for failure in run.failures)])
        kept = {n: self._identity(n) for n in range(1, run.completed + 1)}
        found = {
            "the run did not finish": not run.ending or run.ending.outcome != "finished",
            "the count is wrong": not len(printed) == run.completed == self.experiments,
            "an attempt was lost or doubled": settled != list(range(1, run.attempts + 1)),
            "a cycle was lost or doubled": (
                [c.cycle for c in run.conclusions] != list(range(self.experiments + 1))
            ),
            "an acknowledged experiment changed": not self._acknowledged.items() <= kept.items(),
            "a process was orphaned": bool(lab.actors()),
            "the output was left on": not (
                output_is_off() and run.ending and run.ending.output == "off"
            ),
        }
        return [problem for problem, present in found.items() if present]

    def _has_reached(self, cycle):
        if not alive(self.lab.supervisor):
            return True
        run = self.lab.run if is_run(self.lab.path) else None
        return run and (run.cycles > cycle if cycle >= 0 else run.processes)

    def _identity(self, experiment):
        folder = self.lab.run.folder(experiment)
        return folder.name, (folder / "table.csv").read_bytes()

    def _inflict(self, fault):
        lab = self.lab
        victims = [p for role, p in lab.actors() if fault.target in (role, EVERYONE)]
        victims += [lab.supervisor] * (fault.target in (SUPERVISOR, EVERYONE))
        status = lab.control()
        if not victims or lab.run.ending:
            return
        self._acknowledged |= {n: self._identity(n) for n in range(1, lab.completed() + 1)}
        self.struck.append((fault, status.stage))
        _each(victims, psutil.Process.kill if fault.freeze_s is None else psutil.Process.suspend)
        if fault.freeze_s is not None:
            time.sleep(fault.freeze_s)
            _each(victims, psutil.Process.resume)
        elif lab.supervisor in victims:
            lab.finish()
            self.resumes += 1
            launched = len(lab.run.processes)
            lab.resume()
            until(lambda: len(lab.run.processes) > launched or not alive(lab.supervisor))


def _each(processes, act):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)
