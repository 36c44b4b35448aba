"""``levitune orbit`` on 100 points, beside radvel, which is handed the true orbit to start from.

python -m benchmarks.orbit_speed --peer PYTHON   # an interpreter that has radvel
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.orbit_stars import NAMES

from levitune.api import fit_velocities
from levitune.sim.telescope import Star

REPEATS = 30
STAR = Star(period_d=312.0, eccentricity=0.4, semi_amplitude_m_s=25, jitter_m_s=2.0)


def whole_command_s(path, *options):
    """The median of three, after a run that fills the compiler's cache."""
    command, times = [sys.executable, "-m", "levitune.cli", "orbit", path.name, *options], []
    for _ in range(4):
        began = time.perf_counter()
        subprocess.run(command, cwd=path.parent, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def effective_samples(path):
    """From how the posterior means scatter between seeds, for the worst of the parameters."""
    runs = np.array([fit_velocities(path, seed=s).samples[list(NAMES)] for s in range(REPEATS)])
    effective = runs.var(axis=(0, 1)) / runs.mean(axis=1).var(axis=0, ddof=1)
    return min(effective.min(), runs.shape[1]), runs.mean(axis=(0, 1)), runs.std(axis=(0, 1))


def describe(name, means, sds):
    found = zip(("P", "e", "K"), means, sds, strict=True)
    print(f"{name:9}" + ", ".join(f"{n} = {mean:.5g} ± {sd:.2g}" for n, mean, sd in found))


def main(peer):
    rng = np.random.default_rng(1)
    table = STAR.table(np.sort(rng.uniform(0, 3 * STAR.period_d, 100)), 3.0, rng)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "star.txt"
        np.savetxt(path, np.column_stack(list(table.values())), header="time rv err", comments="")
        plotted_s, plain_s = whole_command_s(path), whole_command_s(path, "--json")
        effective, *moments = effective_samples(path)
        print(f"Whole command: {plotted_s:.1f} s (target: 10), or {plain_s:.1f} s with no figure")
        print(f"levitune: {effective:.0f} effective samples, {effective / plain_s:.0f} a second")
        describe("levitune", *moments)
        if peer is None:
            return
        names = ("period_d", "periastron_time_d", "eccentricity", "argument_rad", NAMES[2])
        start = json.dumps([getattr(STAR, name) for name in names])
        script = Path(__file__).with_name("orbit_radvel.py")
        done = subprocess.run([peer, script, path, start], check=True, stdout=subprocess.PIPE)
    version, seconds, theirs, *moments = json.loads(done.stdout.splitlines()[-1])
    print(f"radvel {version}: {theirs / seconds:.0f} a second on one core, after its burn-in")
    describe("radvel", *moments)
    ratio = effective / plain_s / (2 * theirs / seconds)
    print(f"Ratio, with radvel credited with two cores: {ratio:.1f} (target: 2)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", help="a Python interpreter that has radvel")
    main(parser.parse_args().peer)
