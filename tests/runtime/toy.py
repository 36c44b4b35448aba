"""A cheap experiment with the shape of the real one: the slope of a line, behind a power switch.

The switch is a file, so a test sees the true output whatever the actors claim. A file named
``block-STAGE`` holds the run at that stage, and ``at-STAGE`` appears when it gets there.
"""

import asyncio
import os
import sys
import time
from pathlib import Path

import numpy as np

from levitune.actors.base import Actor, handles
from levitune.base.errors import InputError, RunError
from levitune.base.values import Value
from levitune.bayes.contract import Estimate, Findings, Observation, Posterior, Proposal, Unusable
from levitune.experiments.kind import ActorSpec, Kind, Prepared
from levitune.experiments.settings import RunSettings
from levitune.protocol.messages import Done, Message, Request

NAME = "tests.runtime.toy:Toy"
SLOPE, NOISE, POINTS = 1.7, 0.5, 40


class Options(Value):
    bench: Path
    pace_s: float = 0.0
    """How long each stage takes."""
    reach: float = 10.0
    blank_attempts: tuple[int, ...] = ()
    nan_attempts: tuple[int, ...] = ()
    unsaved_attempts: tuple[int, ...] = ()
    """Their raw data are lost, and their readings are wrong, so it shows if they are used."""
    hog_s: float = 0.0
    """How long the first inference from data keeps every other thread out."""
    raw_bytes: int = 0


class Settings(RunSettings):
    toy: Options


def pass_through(options, stage):
    if (options.bench / f"block-{stage}").exists():
        (options.bench / f"at-{stage}").touch()
        while (options.bench / f"block-{stage}").exists():
            time.sleep(0.01)
    if (options.bench / f"crash-{stage}").exists():
        raise ZeroDivisionError(f"a bug in {stage}")
    time.sleep(options.pace_s)


class SwitchOn(Request[Done]):
    lifetime_s = 2.0


class Level(Message):
    on: bool


class ReadLevel(Request[Level]):
    pass


class Source(Actor[Options]):
    drives_hardware = True

    async def start(self):
        if (self.config.bench / "miswired").exists():
            raise InputError("the source is wired wrongly")
        self.publish(output="unconfirmed")

    async def make_safe(self):
        if (self.config.bench / "jammed").exists():
            raise RunError("the switch is jammed")
        (self.config.bench / "on").unlink(missing_ok=True)
        self.publish(output="off")

    @handles(SwitchOn)
    async def switch_on(self, request):
        (self.config.bench / "on").touch()
        self.publish(output="on")
        return Done()

    @handles(ReadLevel)
    async def read_level(self, request):
        if not (on := (self.config.bench / "on").exists()):
            (self.config.bench / "read-while-off").touch()
        return Level(on=on)


class Readings(Message):
    y: np.ndarray


class Measure(Request[Readings]):
    x: float
    seed: tuple[int, int]


class Meter(Actor[Options]):
    @handles(Measure)
    async def measure(self, request):
        await asyncio.to_thread(pass_through, self.config, "measure")
        # A reading taken with the power off is wrong, and would show in the result.
        gain = SLOPE * (await self.call("source", ReadLevel())).on
        return Readings(
            y=np.random.default_rng(request.seed).normal(gain * request.x, NOISE, POINTS)
        )


class Line:
    """A normal prior of sd 10 on the slope, updated in closed form."""

    def __init__(self, options):
        self.options = options

    def summarise(self, observation):
        x, y = observation.setting["x"], observation.table["y"]
        if not len(y):
            raise Unusable("the meter read nothing")
        return len(y) * x**2 / NOISE**2, x * y.sum() / NOISE**2

    def infer(self, summaries, rng):
        pass_through(self.options, "infer")
        if len(summaries) == 1:
            hog(self.options.hog_s)
        precision = 0.01 + sum(s[0] for s in summaries)
        slope = rng.normal(sum(s[1] for s in summaries) / precision, precision**-0.5, 500)
        findings = Findings(
            parameters={"slope": Estimate.of(slope)},
            log_evidence=0.0,
            experiments=[{"weight": weight} for weight, _ in summaries],
        )
        return Posterior(findings, {"slope": slope})

    def design(self, posterior, rng):
        pass_through(self.options, "design")
        x = rng.uniform(0.5, 1, 5) * self.options.reach
        bits = 0.5 * np.log2(1 + POINTS * x**2 * posterior.samples["slope"].var() / NOISE**2)
        return Proposal({"x": float(x.max())}, float(bits.max()), {"x": x, "expected_bits": bits})


def hog(seconds):
    """Compute without ever letting go of the interpreter, as some compiled code does."""
    if seconds:
        interval, end = sys.getswitchinterval(), time.monotonic() + seconds
        sys.setswitchinterval(2 * seconds)
        time.sleep(0.05)
        while time.monotonic() < end:
            pass
        sys.setswitchinterval(interval)


class Toy(Kind[Settings]):
    Settings = Settings
    raw_files = ("raw.txt",)

    def science(self):
        return Line(self.settings.toy)

    def actors(self, seed, simulation):
        toy = self.settings.toy
        return [
            ActorSpec("source", f"{__name__}:Source", toy),
            ActorSpec("meter", f"{__name__}:Meter", toy, calls=("source",)),
        ]

    async def prepare(self, bench):
        narrowed = self.settings.toy.model_copy(update={"reach": min(self.settings.toy.reach, 2.0)})
        return Prepared(self.settings.model_copy(update={"toy": narrowed}), {"meter": "toy"})

    async def acquire(self, bench, setting):
        await bench.call("source", SwitchOn())
        seed = bench.seed, bench.completed
        y = (await bench.call("meter", Measure(x=setting["x"], seed=seed))).y
        if bench.attempt in self.settings.toy.blank_attempts:
            y = y[:0]
        if bench.attempt in self.settings.toy.nan_attempts:
            y = y * np.nan
        if bench.attempt in self.settings.toy.unsaved_attempts:
            y = y + 5
        return Observation(setting, {"y": y}, elapsed_s=bench.elapsed_s + 1)

    async def attach(self, bench):
        await asyncio.to_thread(pass_through, self.settings.toy, "save")
        if bench.attempt not in self.settings.toy.unsaved_attempts:
            await asyncio.to_thread((bench.folder / "raw.txt").write_text, str(bench.attempt))

    def bytes_per_experiment(self):
        return self.settings.toy.raw_bytes

    def fingerprint(self):
        return os.environ.get("TOY_EDITION", "first")
