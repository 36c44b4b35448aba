"""The simulated rig with a worker in another network namespace, against the same run alone.

    python -m benchmarks.remote_worker

It needs root and iproute2. The link is cut after three experiments and restored after five.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.runtime.harness import SMALL_RIG, Lab, until
from tests.runtime.namespaces import LAB_ADDRESS, linked_namespaces

EXPERIMENTS = 9


def with_worker(lab: Lab) -> None:
    lab.configure(SMALL_RIG | {"network": {"listen": LAB_ADDRESS}})
    with linked_namespaces() as link:

        def hold_until_joined(times: int) -> None:
            inside = {"name": "pause", "prefix": link.inside(link.lab)}
            lab.levitune("pause", lab.path, **inside).wait()
            until(lambda: lab.said().count("a worker has joined") >= times, timeout_s=300)
            lab.levitune("pause", lab.path, "--continue", **inside).wait()

        link.start_worker(lab)
        lab.start(EXPERIMENTS, "simulate", prefix=link.inside(link.lab))
        until((lab.path / "control.json").exists)
        hold_until_joined(1)
        until(lambda: lab.completed() >= 3, timeout_s=300)
        link.set("down")
        until(lambda: lab.completed() >= 5, timeout_s=300)
        link.set("up")
        hold_until_joined(2)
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
