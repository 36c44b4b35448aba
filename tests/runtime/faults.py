"""Random faults, inflicted on a run from outside, and an audit of what they left."""

import asyncio
import json
import signal
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field

import numpy as np
import psutil
from tests.runtime.harness import alive, until

from levitune.protocol.calls import Calls, Failed, Unanswered
from levitune.protocol.control import Command
from levitune.protocol.sockets import Client, run_loop
from levitune.records.damage import find_damage
from levitune.records.reader import is_run
from levitune.supervision.control import ControlFile

SUPERVISOR = "supervisor"
KILL, FREEZE, POWER_CUT = "kill", "freeze", "power cut"
REQUESTS = {
    "SIGTERM": [signal.SIGTERM],
    "SIGHUP": [signal.SIGHUP],
    "SIGINT": [signal.SIGINT],
    "SIGQUIT": [signal.SIGQUIT],
    "logout": [signal.SIGTERM, signal.SIGCONT, signal.SIGHUP],
}
ANY_STAGES = ["starting", "reducing", "inferring", "designing", "paused", "stopping"]
_SETTLE_S = 30.0
_PATIENCE_S = 600.0


@dataclass(frozen=True)
class Fault:
    action: str
    targets: tuple[str, ...]
    """In the order in which they are struck."""
    stage: str
    delay_s: float = 0.0
    """How far into the start-up it strikes, and how long a freeze lasts."""

    def __str__(self):
        return f"{self.action} {'+'.join(self.targets)}"


def draw_faults(rng, count, roles, stages):
    faults, everyone = [], [*roles, SUPERVISOR]
    actions = [KILL] * 3 + [FREEZE] * 2 + [POWER_CUT, *REQUESTS]
    for _ in range(count):
        action, sizes = str(rng.choice(actions)), [1, 1, 1, 2, rng.integers(2, len(everyone)), 99]
        size = 99 if action == POWER_CUT else rng.choice(sizes)
        targets = tuple(map(str, rng.permutation(everyone)[:size]))
        faults.append(Fault(action, targets, str(rng.choice(stages)), rng.uniform(0, 5)))
    return faults


@dataclass
class FaultyRun:
    """One run, resumed as often as it takes, and everything that went wrong along the way."""

    lab: object
    experiments: int
    command: str
    seed: int
    output_is_off: object
    struck: list = field(default_factory=list)
    """Each fault that found a living target, with the stage that the run was last seen in."""
    resumes: int = 0
    problems: list = field(default_factory=list)
    _acknowledged: dict = field(default_factory=dict)

    def endure(self, faults):
        self._rng = np.random.default_rng(self.seed)
        self._begin(lambda: self.lab.start(self.experiments, self.command, self.seed))
        left = list(faults)
        # The last experiment is left alone, so that the run still has a result to print.
        while left and self.lab.completed() < self.experiments - 1 and alive(self.lab.supervisor):
            # A fault for the start-up waits until there is one.
            starting = (status := self._await_stage(None)) and status.stage == "starting"
            fault = next((f for f in left if (f.stage == "starting") == starting), left[0])
            left.remove(fault)
            self._inflict(fault)
        if status := self.lab.finish(_PATIENCE_S):
            self.problems.append(f"exit status {status}: {self.lab.said().splitlines()[-1]}")
        self._audit()

    def _begin(self, launch):
        lab = self.lab
        before = len(lab.run.processes) if is_run(lab.path) else 0
        launch()
        until(
            lambda: (is_run(lab.path) and lab.run.processes[before:]) or not alive(lab.supervisor),
            _PATIENCE_S,
        )

    def _inflict(self, fault):
        lab = self.lab
        if fault.stage == "starting":
            time.sleep(fault.delay_s / 2)
        self._acknowledged |= {n: self._identity(n) for n in range(1, lab.completed() + 1)}
        if fault.stage == "stopping":
            self._await_stage("inferring")
        action = {"paused": "pause", "stopping": "stop"}.get(fault.stage, "status")
        status = self._await_stage(None if fault.stage == "starting" else fault.stage, action)
        if status is None:
            return
        pids = {actor.role: actor.pid for actor in status.actors} | {SUPERVISOR: lab.supervisor.pid}
        victims = [p for role in fault.targets for p in _process(pids[role])]
        self._strike(fault, victims)
        if victims:
            self.struck.append((fault, status.stage))
        if action == "stop" or (SUPERVISOR in fault.targets and fault.action != FREEZE):
            self._see_it_end(fault)
            self.resumes += 1
            self._begin(lab.resume)
        elif action == "pause":
            self._await_stage(None, "continue")

    def _strike(self, fault, victims):
        numbers = REQUESTS.get(fault.action, [signal.SIGKILL])
        if fault.action == FREEZE:
            _send(victims, [signal.SIGSTOP])
            time.sleep(1 + fault.delay_s)
            numbers = [signal.SIGCONT]
        elif fault.action == POWER_CUT:
            _send(victims, [signal.SIGSTOP])  # so that none sees another die
        _send(victims, numbers)

    def _see_it_end(self, fault):
        lab = self.lab
        lab.finish(_PATIENCE_S)
        if self._orphans():
            self.problems.append(f"a process was orphaned by {fault}")
        if "Traceback" in lab.said():
            self.problems.append(f"a traceback after {fault}: {lab.said().splitlines()[-1]}")
        # Nothing can switch off once the supervisor has been killed along with the means to do so.
        killed = set(fault.targets) if fault.action in (KILL, POWER_CUT) else set()
        helpless = SUPERVISOR in killed and killed & {"generator", "rig", "source"}
        if not (helpless or self.output_is_off()):
            self.problems.append(f"the output was left on by {fault}")
        if fault.action == POWER_CUT:
            cut_files(lab.run, self._rng)

    def _await_stage(self, stage, action="status"):
        """The status once the run is at that stage, or has done three more experiments."""

        async def watch():
            found = ControlFile.model_validate_json((self.lab.path / "control.json").read_bytes())
            calls, hub = Calls(lambda frames: client.send(frames)), found.supervisor
            with closing(Client(hub.endpoint, hub.public_key, found.key, calls.deliver)) as client:
                await asyncio.wait_for(client.connected(), 3)
                status = await calls.call(Command(action=action))
                limit = min(status.completed + 3, self.experiments - 1)
                while stage not in (None, status.stage) and status.completed < limit:
                    await asyncio.sleep(0.004)
                    status = await calls.call(Command(action="status"))
                return status

        while alive(self.lab.supervisor):
            with suppress(FileNotFoundError, TimeoutError, Unanswered, Failed):
                return run_loop(watch())
            time.sleep(0.02)
        return None

    def without_raw_data(self):
        """They must be on the disk and in the journal, so that `find_damage` checks them."""
        run = self.lab.run
        name = "frames.tif" if run.experiment == "levitation" else "raw.txt"
        return [
            n
            for n, attempt in enumerate(run.accepted, 1)
            if not ((run.folder(n) / name).exists() and name in run.files_of(attempt))
        ]

    def _identity(self, experiment):
        folder = self.lab.run.folder(experiment)
        return folder.name, (folder / "table.csv").read_bytes()

    def _orphans(self):
        with suppress(TimeoutError):
            until(lambda: not self.lab.survivors(), _SETTLE_S)
        return self.lab.survivors()

    def _audit(self):
        lab, run = self.lab, self.lab.run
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
            "an experiment lost its raw data": bool(self.without_raw_data()),
            "a process was orphaned": bool(self._orphans()),
            "the output was left on": not (
                self.output_is_off() and run.ending and run.ending.output == "off"
            ),
        }
        self.problems += [problem for problem, present in found.items() if present]
        self.problems += map(str, find_damage(run, thorough=True))


def cut_files(run, rng):
    """Cut whatever had not been synced, and some files that a disk only claimed to have written."""
    path = run.path
    unsynced = [*path.glob("logs/*"), *path.rglob("*.partial")]
    unsynced += [p for p in path.glob("*/0*/*") if not run.checksums(p)]
    derived = [path / "result.json", path / "settings.toml"]
    derived += sorted(path.glob(f"cycles/{run.cycles - 1:04d}/*"))
    journal = path / str(rng.choice(["journal.sqlite", "journal.sqlite-wal", "journal.jsonl"]))
    for file in [*unsynced, *(p for p in derived if rng.random() < 0.4), journal]:
        if file.exists():
            content = file.read_bytes()
            kept = content[: int(len(content) * rng.choice([0, rng.random(), rng.random()]))]
            # Some file systems keep the length, and fill it with zeros.
            file.write_bytes(kept.ljust(len(content) * (rng.random() < 0.3), b"\0"))


def _process(pid):
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid)] if pid else []
    return []


def _send(processes, numbers):
    for process in processes:
        for number in numbers:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
