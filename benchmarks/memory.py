"""Each process's memory over a long run with small frames and no clumping.

    python -m benchmarks.memory [--kind levitation|recent|toy] [--experiments 500]

Inference takes longer with every experiment, so 500 of levitation take over half an hour. "recent"
is the same rig, tracker and summaries, with each inference on the last three experiments only.
The toy's summaries are two numbers each, so any growth there belongs to the loop itself.
"""

import argparse
import pickle
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
from benchmarks import recent_cell
from tests.runtime.harness import SMALL_RIG, Lab, until

from levitune.experiments.registry import kind_of

MB = 1e6


def watch(lab: Lab) -> dict[str, list[tuple[int, float]]]:
    """Resident memory against the number of experiments, for each process."""
    until(lab.completed, timeout_s=600)
    run, processes = lab.run, {"supervisor": lab.supervisor, **dict(lab.actors())}
    samples = defaultdict(list)
    while run.ending is None and lab.supervisor.poll() is None:
        with suppress(psutil.Error):
            for role, process in processes.items():
                info = process.memory_info()
                # Pages of libraries come and go with the system's cache, and could hide a leak.
                if resident := info.rss - getattr(info, "shared", 0):
                    samples[role].append((run.completed, resident / MB))
        time.sleep(0.25)
        run.refresh()
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=["levitation", "recent", "toy"], default="levitation")
    parser.add_argument("--experiments", type=int, default=500)
    options = parser.parse_args()
    count, began = options.experiments, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, closing(Lab(Path(folder))) as lab:
        if options.kind == "toy":
            lab.configure_toy({"pace_s": 0.01})
        else:
            kind = recent_cell.NAME if options.kind == "recent" else "levitation"
            cell = SMALL_RIG["simulation"] | {"clumping": False}
            lab.configure(SMALL_RIG | {"experiment": kind, "simulation": cell})
        lab.start(count, "run" if options.kind == "toy" else "simulate")
        samples = watch(lab)
        if lab.finish():
            sys.exit(lab.said())
        run = lab.run
        summary = kind_of(run.settings).science().summarise(run.observation(count))
        disk = sum(path.stat().st_size for path in lab.path.rglob("*") if path.is_file())
    print(f"{count} experiments in {time.perf_counter() - began:.0f} s, {disk / MB:.0f} MB on disk")
    print(f"The stored summaries come to about {count * len(pickle.dumps(summary)) / MB:.1f} MB")
    print("Median private MB in each fifth of the run, and growth from the second to the last")
    for role, pairs in samples.items():
        done, resident = np.transpose(pairs)
        fifth = np.minimum(5 * done // count, 4)
        medians = [np.median(resident[fifth == n]) for n in range(5)]
        row = " ".join(f"{median:7.1f}" for median in medians)
        print(f"{role:<11}{row}  {medians[-1] - medians[1]:+7.1f}")


if __name__ == "__main__":
    main()
