"""The simulated rig with a worker in another network namespace, against the same run alone.

    python -m benchmarks.remote_worker

It needs root and iproute2. The link is cut after three experiments and restored after five.
That run goes at real speed, so that the worker has time to come back, and takes two minutes.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.runtime.harness import SEED, SMALL_RIG, Lab, until
from tests.runtime.namespaces import LAB_ADDRESS, linked_namespaces

EXPERIMENTS = 9


def with_worker(lab: Lab) -> None:
    lab.configure(SMALL_RIG | {"network": {"listen": LAB_ADDRESS}})
    with linked_namespaces() as link:
        link.start_worker(lab)
        lab.start(EXPERIMENTS, "simulate", SEED, "--real-time", prefix=link.inside(link.lab))
        until(lambda: lab.completed() >= 3, timeout_s=300)
        link.set("down")
        until(lambda: lab.completed() >= 5, timeout_s=300)
        link.set("up")
        lab.finish(timeout_s=600)
        lab.close()


def alone(lab: Lab) -> None:
    lab.configure(SMALL_RIG)
    lab.start(EXPERIMENTS, "simulate")
    lab.finish(timeout_s=600)


def main() -> None:
    results = []
    for conduct in (with_worker, alone):
        with tempfile.TemporaryDirectory() as folder, closing(Lab(Path(folder))) as lab:
            conduct(lab)
            if lab.supervisor.returncode:
                sys.exit(lab.said())
            print(f"{conduct.__name__}: {' '.join(c.computing for c in lab.run.conclusions)}")
            results.append(lab.run.final_result())
    same = results[0] == results[1]
    print("The results are identical" if same else "The results DIFFER")
    sys.exit(not same)


if __name__ == "__main__":
    main()
