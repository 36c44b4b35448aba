"""One hold of 1,000 probes through the actors, rendered frames and a mock SCPI generator.

Each actor is killed once on the way. The rig's clock is virtual, so that the hold takes minutes.
The real driver talks to the mock over TCP, and what it has read back goes on to the simulated cell.
The cell wanders hard and a third of the time is allowed, to make probes frequent.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from benchmarks.campaigns import verdict
from tests.rig.emulated_rig import generator_settings
from tests.rig.mock_generator import MockGenerator

from levitune.actors.base import handles
from levitune.actors.generator import GeneratorActor
from levitune.experiments.levitation.kind import Levitation
from levitune.experiments.levitation.simulated_rig import GENERATOR_DRIVER
from levitune.experiments.registry import plan_from
from levitune.instruments.generators.scpi import ScpiGenerator
from levitune.instruments.messages import DescribeGenerator
from levitune.levitation.holding.values import Goal, Target
from levitune.protocol.sockets import run_loop
from levitune.records import layout
from levitune.sim.drivers import SimulatedGenerator
from levitune.supervision.control import control
from levitune.supervision.holding.run import start_hold
from levitune.supervision.run import Caller

HERE = "benchmarks.long_hold"
KILLED = ("camera", "tracker", "generator", "follower", "rig", "inferrer", "designer")
FRAMES_MB, FLAT_MB = 20, 5


class WiredGenerator(ScpiGenerator):
    def __init__(self, settings):
        super().__init__(settings)
        self._cell = SimulatedGenerator(settings)
        self.clock, self.attach = self._cell.clock, self._cell.attach

    def set_amplitude(self, amplitude_vpp):
        return self._cell.set_amplitude(super().set_amplitude(amplitude_vpp))

    def tune(self, frequency_hz):
        return self._cell.tune(super().tune(frequency_hz))

    def switch(self, on):
        super().switch(on)
        self._cell.switch(on)


class WiredActor(GeneratorActor):
    @handles(DescribeGenerator)
    async def describe(self, request):
        """It counts as simulated, so that the run keeps the rig in step."""
        return (await super().describe(request)).model_copy(update={"driver": GENERATOR_DRIVER})


class WiredLevitation(Levitation):
    def actors(self, seed, simulation):
        rig, generator, *others = super().actors(seed, simulation)
        settings = generator.config.generator.model_copy(
            update={"driver": f"{HERE}:WiredGenerator"}
        )
        config = generator.config.model_copy(update={"generator": settings})
        return [rig, replace(generator, actor=f"{HERE}:WiredActor", config=config), *others]


def watch(path, ending, probes):
    """Samples of the probes so far and each process's megabytes."""
    samples, victims = [], list(KILLED)
    while not ending.done():
        time.sleep(1)
        status = run_loop(control(path))
        if not (status.live and status.hold["field"]):
            continue
        pids = {
            actor.role: actor.pid for actor in status.actors if actor.condition in ("ready", "busy")
        }
        if len(pids) < len(status.actors):
            continue
        done = status.hold["probes"]
        if victims and done >= 0.02 * probes * (1 + len(KILLED) - len(victims)):
            psutil.Process(pids[victims.pop(0)]).kill()
            continue
        sizes = {r: psutil.Process(pid).memory_info().rss / 1e6 for r, pid in pids.items()}
        sizes["supervisor"] = psutil.Process().memory_info().rss / 1e6
        samples.append({"probes": done, "wall_s": time.monotonic(), **sizes})
        if done >= probes:
            break
    return pd.DataFrame(samples), victims


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=int(time.time()) % 10**6)
    options, caller = parser.parse_args(), Caller(on_note=print)
    print(f"seed {options.seed}", flush=True)
    with (
        MockGenerator() as mock,
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor() as thread,
    ):
        cell = {"frame_px": [192, 192], "tracers": 8, "debris": False, "clumping": False}
        cell |= {"warm_up_hz": 40e3, "heating_hz": 10e3, "wander_hz": 15e3, "temperature_k": 0}
        settings = {
            "generator": generator_settings(mock),
            "search": {"frames": 30},
            "hold": {
                "probe_share": 0.33,
                "frames_mb": FRAMES_MB,
                "max_drop_um": 16,
                "record_s": 60,
            },
            "simulation": cell | {"sideways_speed_um_s": 0},
        }
        plan, path = plan_from(settings, simulated=True, seed=options.seed), Path(folder, "run")
        plan = replace(plan, kind=WiredLevitation(plan.kind.settings))
        goal = Goal(target=Target(energy_j_m3=8))
        ending = thread.submit(start_hold, plan, goal, None, path, caller)
        try:
            samples, spared = watch(path, ending, options.probes)
        finally:
            caller.ask_to_stop()
        ending.result()
        probes, field = pd.read_csv(path / layout.PROBES), pd.read_csv(path / layout.FIELD)
        kept_mb = sum(f.stat().st_size for f in path.glob(f"{layout.PROBE_FOLDERS}/*/*")) / 1e6
        highest_vpp, off = max(vpp for *_, vpp in mock.history), not mock.on

    settled = samples[samples.probes > 0.3 * options.probes].set_index("probes")
    ends = [part.median() for part in (settled[: len(settled) // 5], settled[-len(settled) // 5 :])]
    growth = (ends[1] - ends[0]).drop("wall_s")
    cycle_s = np.ptp(settled.wall_s) / np.ptp(settled.index)
    between_s = probes.time_s.diff().median()
    print(
        f"{len(probes)} probes, of which {probes.rate_per_s.notna().sum()} count, in "
        f"{field.time_s.max() / 3600:.1f} h of rig time; {len(KILLED) - len(spared)} killed\n"
        f"rows by state: {field.state.value_counts().to_dict()}\n"
        f"the mock saw at most {highest_vpp:.2f} Vpp, and ends {'off' if off else 'ON'}; "
        f"{kept_mb:.1f} of {FRAMES_MB} MB of frames are kept\n"
        "MB after a third of the probes, and the growth from there: "
        + ", ".join(f"{role} {ends[0][role]:.0f} {more:+.1f}" for role, more in growth.items())
        + f"\nall the work from one probe to the next, with rendering, takes {cycle_s:.2f} s by "
        f"the clock, and the probes are {between_s:.0f} s apart"
    )
    met = off and not spared and len(probes) >= options.probes - len(KILLED)
    met = met and growth.max() < FLAT_MB and cycle_s < between_s / 10 and kept_mb <= FRAMES_MB
    print(verdict(met))
    sys.exit(not met)


if __name__ == "__main__":
    main()
