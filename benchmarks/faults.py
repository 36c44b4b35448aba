"""Random kills and freezes of any actor, the supervisor or all of them, in short runs.

    python -m benchmarks.faults [--kind levitation|toy] [--faults 60] [--seed 0]

On the simulated rig, the output is what the generator last read back. The toy's switch is a file
that is looked at directly, and its result must equal that of a run with no faults.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
from tests.runtime.faults import Ordeal, draw_faults
from tests.runtime.harness import SMALL_RIG, Lab, undisturbed_result

EXPERIMENTS, FAULTS_IN_A_RUN = 5, 4
ROLES = {
    "levitation": ["rig", "generator", "camera", "tracker", "inferrer", "designer"],
    "toy": ["source", "meter", "inferrer", "designer"],
}


def generator_is_off(lab: Lab) -> bool:
    lines = (lab.path / "logs" / "generator.log").read_text().splitlines()
    return [json.loads(line) for line in lines if '"event": "output"' in line][-1][
        "output"
    ] == "off"


def one_run(lab: Lab, kind: str, rng: np.random.Generator, count: int) -> tuple[Ordeal, list[str]]:
    seed, toy = int(rng.integers(10**6)), kind == "toy"
    lab.configure_toy({"pace_s": 0.1}) if toy else lab.configure(SMALL_RIG)
    ordeal = Ordeal(lab, EXPERIMENTS, "run" if toy else "simulate", seed)
    status = ordeal.endure(draw_faults(rng, count, ROLES[kind], EXPERIMENTS, 0.35 if toy else 1.5))
    problems = ordeal.problems(lambda: not lab.output_on if toy else generator_is_off(lab))
    if toy and lab.run.result() != undisturbed_result(lab.folder, EXPERIMENTS, seed):
        problems.append("the result differs from that of a run with no faults")
    if status:
        problems.append(f"exit status {status}: {lab.said().splitlines()[-1]}")
    return ordeal, problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=ROLES, default="levitation")
    parser.add_argument("--faults", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    struck, runs, bad, resumes = [], 0, 0, 0
    while len(struck) < options.faults:
        count = min(FAULTS_IN_A_RUN, options.faults - len(struck))
        with tempfile.TemporaryDirectory() as folder, closing(Lab(Path(folder))) as lab:
            ordeal, problems = one_run(lab, options.kind, rng, count)
        struck += ordeal.struck
        runs, bad, resumes = runs + 1, bad + bool(problems), resumes + ordeal.resumes
        story = "; ".join(f"{fault} ({stage})" for fault, stage in ordeal.struck)
        print(f"{runs:3d}  {', '.join(problems) or 'ok'}: {story}", flush=True)
    print(f"\n{len(struck)} faults in {runs} runs, with {resumes} resumes: {bad} runs went wrong")
    print("Targets:", dict(Counter(fault.target for fault, _ in struck)))
    print("Stages:", dict(Counter(stage for _, stage in struck)))
    sys.exit(bool(bad))


if __name__ == "__main__":
    main()
