"""How soon the output is off after a process of ``levitune run`` fails with it on."""

import argparse
import signal
import tempfile
from pathlib import Path

import psutil
from tests.rig.held_run import held_run

KILL, FREEZE = psutil.Process.kill, psutil.Process.suspend
FAULTS = [
    ("camera killed", "camera", KILL, 2),
    ("generator actor killed", "generator", KILL, 5),
    ("supervisor killed", "supervisor", KILL, 2),
    ("supervisor frozen", "supervisor", FREEZE, 2),
    ("Ctrl-C", "supervisor", lambda process: process.send_signal(signal.SIGINT), 2),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print("Seconds until the mock generator's output is off, by repeat")
    for name, role, fault, limit_s in FAULTS:
        times_s = []
        for _ in range(repeats):
            with tempfile.TemporaryDirectory() as folder, held_run(Path(folder)) as run:
                times_s.append(run.seconds_to_off(role, fault))
        verdict = "met" if max(times_s) < limit_s else "MISSED"
        shown = "  ".join(f"{time_s:5.2f}" for time_s in times_s)
        print(f"{name:24} {shown}   limit {limit_s} s: {verdict}", flush=True)


if __name__ == "__main__":
    main()
