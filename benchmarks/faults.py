"""Random signals, kills, freezes and power cuts, to any of a run's processes and at any stage.

    python -m benchmarks.faults [--kind levitation|toy] [--faults 300] [--seed 0] [--keep DIR]

On the simulated rig, the output is what the generator last read back, and the result must equal a
fresh analysis of the stored tables. The toy's switch is a file that is looked at directly, and its
result must equal that of a run with no faults.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
from tests.runtime.faults import ANY_STAGES, FaultyRun, draw_faults
from tests.runtime.harness import SMALL_RIG, Lab, undisturbed_result

from levitune import api

EXPERIMENTS, FAULTS_IN_A_RUN = 12, 30
ROLES = {
    "levitation": ["rig", "generator", "camera", "tracker", "inferrer", "designer"],
    "toy": ["source", "meter", "inferrer", "designer"],
}
STAGES = {"levitation": ["hold", "release", "probe", "tracking"], "toy": ["acquiring"]}
RULES = {"max_restarts": 100}


def generator_is_off(lab: Lab) -> bool:
    log = (lab.path / "logs" / "generator.log").read_text(errors="replace")
    return re.findall(r'"output": "(on|off)"', log)[-1:] != ["on"]


def one_run(lab: Lab, kind: str, rng: np.random.Generator, count: int) -> FaultyRun:
    seed = int(rng.integers(10**6))
    if kind == "toy":
        lab.configure_toy({"pace_s": 0.1}, run=RULES)
        run = FaultyRun(lab, EXPERIMENTS, "run", seed, lambda: not lab.output_on)
    else:
        lab.configure(SMALL_RIG | {"run": RULES})
        run = FaultyRun(lab, EXPERIMENTS, "simulate", seed, lambda: generator_is_off(lab))
    run.endure(draw_faults(rng, count, ROLES[kind], STAGES[kind] + ANY_STAGES))
    if not run.problems:
        if kind == "toy":
            expected = undisturbed_result(lab.folder, EXPERIMENTS, seed)
        else:
            expected = api.analyze(lab.path).result
        if lab.run.result() != expected:
            run.problems.append("the result is not the one that the data give")
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=ROLES, default="levitation")
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the runs that go wrong")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    struck, runs, bad, resumes, without_frames = [], 0, 0, 0, 0
    while len(struck) < options.faults:
        count = min(FAULTS_IN_A_RUN, options.faults - len(struck))
        with tempfile.TemporaryDirectory() as folder, closing(Lab(Path(folder))) as lab:
            run, runs = one_run(lab, options.kind, rng, count), runs + 1
            without_frames += len(run.without_raw_data())
            if run.problems and options.keep:
                shutil.copytree(folder, options.keep / f"{options.seed}-{runs}")
        struck += run.struck
        bad, resumes = bad + bool(run.problems), resumes + run.resumes
        story = "; ".join(f"{fault} ({stage})" for fault, stage in run.struck)
        print(f"{runs:3d} {len(struck):4d}  {', '.join(run.problems) or 'ok'}: {story}", flush=True)
    print(f"\n{len(struck)} faults in {runs} runs, with {resumes} resumes: {bad} runs went wrong")
    print(f"Experiments kept without their frames: {without_frames} of {runs * EXPERIMENTS}")
    print("Faults:", dict(Counter(fault.action for fault, _ in struck)))
    print("Targets:", dict(Counter(role for fault, _ in struck for role in fault.targets)))
    print("Stages:", dict(Counter(stage for _, stage in struck)))
    sys.exit(bool(bad))


if __name__ == "__main__":
    main()
