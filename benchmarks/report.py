"""The time and size of the report of a 100-experiment run. The targets are 10 s and 20 MB.

The run is simulated first, on the reference rig without clumping, so that every experiment keeps
its twenty tracers. `--run DIR` keeps that run, and uses it again next time.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from levitune.records.reader import Run, is_run

EXPERIMENTS = 100
TARGET_S, TARGET_MB = 10, 20


def levitune(*arguments):
    begun = time.perf_counter()
    command = [sys.executable, "-m", "levitune.cli", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - begun


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run, report = options.run or Path(scratch, "run"), Path(scratch, "report.html")
        if not is_run(run):
            settings = Path(scratch, "cell.toml")
            settings.write_text("[simulation]\nclumping = false\n")
            how = ["--seed", 1, "--experiments", EXPERIMENTS, "--no-page"]
            levitune("simulate", "--config", settings, "--out", run, *how)
        completed = Run(run).completed
        times = [levitune("report", run, "--out", report) for _ in range(options.repeats)]
        seconds, megabytes = statistics.median(times), report.stat().st_size / 1e6
    met = seconds < TARGET_S and megabytes < TARGET_MB and completed >= EXPERIMENTS
    print(
        f"The report of {completed} experiments takes {seconds:.1f} s as a whole command "
        f"({min(times):.1f} to {max(times):.1f}) and has {megabytes:.1f} MB: "
        f"{'meets' if met else 'MISSES'} the targets of {TARGET_S} s and {TARGET_MB} MB."
    )


if __name__ == "__main__":
    main()
