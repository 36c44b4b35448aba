"""What ``levitune orbit`` costs as a whole command, in processor time on one core.

python -m benchmarks.orbit_speed one --peer PYTHON     # one planet, beside another levitune
python -m benchmarks.orbit_speed three --peer PYTHON   # beside radvel, which is handed the orbits
python -m benchmarks.orbit_speed memory                # three planets in 5,000 points
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from benchmarks.orbit_stars import NAMES, log_uniform, random_star

from levitune.api import fit_velocities
from levitune.orbits.elements import prefix
from levitune.sim.telescope import Planet, Star

REPEATS = 16
PLANETS = [
    Planet(period_d=312.0, eccentricity=0.4, semi_amplitude_m_s=25),
    Planet(period_d=41.3, eccentricity=0.2, semi_amplitude_m_s=12, argument_rad=4),
    Planet(period_d=5.77, eccentricity=0.1, semi_amplitude_m_s=6, argument_rad=2.5),
]
SYSTEM = Star(**dict(PLANETS[0]), more_planets=PLANETS[1:], jitter_m_s=2.0)
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
SECOND_CALL = """
import sys, time
from levitune.api import fit_velocities
fit_velocities(sys.argv[1])
began = time.process_time()
fit_velocities(sys.argv[1])
print(time.process_time() - began)
"""


def written(star, points, span_d, rng, folder):
    table = star.table(np.sort(rng.uniform(0, span_d, points)), 3.0, rng)
    np.savetxt(
        path := folder / "star.txt",
        np.array([*table.values()]).T,
        header="time rv err",
        comments="",
    )
    return path


def whole_command(python, path, *options):
    """Its seconds, and its peak memory in MB."""
    command = [python, "-m", "levitune.cli", "orbit", path.name, *options]
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    child = subprocess.Popen(command, cwd=path.parent, env=ONE_THREAD, **quiet)
    _, child.returncode, used = os.wait4(child.pid, 0)
    assert child.returncode == 0, command
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def printed(*command):
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=ONE_THREAD)
    return json.loads(done.stdout.splitlines()[-1])


def one(peer, folder, rng):
    print("Points   Whole command (s)   Ratio   Second call from Python (s)   Ratio")
    for points in (30, 60, 100, 300, 1000):
        orbit = log_uniform(rng, 2, 500), rng.uniform(0, 0.6), log_uniform(rng, 15, 100)
        path = written(
            random_star(rng, *orbit, 2.0), points, log_uniform(rng, 700, 4000), rng, folder
        )
        both = (sys.executable, peer)
        # These come first, and so fill the compiler's cache.
        call, their_call = (printed(python, "-c", SECOND_CALL, path) for python in both)
        ours, theirs = (whole_command(python, path)[0] for python in both)
        print(
            f"{points:6} {ours:7.1f} against {theirs:3.1f} {ours / theirs:7.2f}"
            f"{call:18.2f} against {their_call:4.2f} {call / their_call:7.2f}"
        )
    print("Target: a ratio of at most 2")


def three(peer, folder, rng):
    path = written(SYSTEM, 300, 1500, rng, folder)
    names = [prefix(k) + name for k in range(len(PLANETS)) for name in NAMES]
    runs = np.array([fit_velocities(path, seed=s).samples[names] for s in range(REPEATS)])
    # From how the posterior means scatter between seeds, for the worst of the parameters.
    effective = runs.var(axis=(0, 1)) / runs.mean(axis=1).var(axis=0, ddof=1)
    effective = min(effective.min(), runs.shape[1])
    seconds = np.median([whole_command(sys.executable, path, "--json")[0] for _ in range(3)])
    print(f"levitune: {effective:.0f} effective samples in {seconds:.1f} s")
    order = ("period_d", "periastron_time_d", "eccentricity", "argument_rad", NAMES[2])
    start = json.dumps([[getattr(planet, name) for name in order] for planet in PLANETS])
    script = Path(__file__).with_name("orbit_radvel.py")
    version, their_seconds, theirs, *moments = printed(peer, script, path, start)
    print(f"radvel {version}: {theirs:.0f} in {their_seconds:.1f} s, after its burn-in")
    for row in zip(names, runs.mean(axis=(0, 1)), runs.std(axis=(0, 1)), *moments, strict=True):
        print("{:28} {:.6g} ± {:.2g}, and radvel {:.6g} ± {:.2g}".format(*row))
    ratio = effective / seconds / (2 * theirs / their_seconds)
    print(f"Ratio, with radvel credited with two cores: {ratio:.1f} (target: 2)")


def memory(_, folder, rng):
    star = SYSTEM.model_copy(update={"bad_point_share": 0.005})
    path = written(star, 5000, 5000, rng, folder)
    seconds, megabytes = whole_command(sys.executable, path, "--out", "out")
    found = json.loads((folder / "out" / "result.json").read_text())["planets"]
    print(f"{len(found)} planets in {seconds:.0f} s and {megabytes:.0f} MB (target: under 1 GB)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["one", "three", "memory"])
    parser.add_argument("--peer", help="a Python interpreter that has the other program")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    if options.study != "memory" and options.peer is None:
        parser.error("this study needs --peer")
    with tempfile.TemporaryDirectory() as name:
        study = {"one": one, "three": three, "memory": memory}[options.study]
        study(options.peer, Path(name), np.random.default_rng(options.seed))
