"""The whole loop on the simulated rig, through the command and the real actors."""

import json
import subprocess
import sys

import tifffile
from tests.runtime.harness import SMALL_RIG

from levitune import api
from levitune.bayes.progress import Result


def test_simulate_prints_the_result_alone_and_leaves_a_run_that_reproduces_it(lab):
    lab.configure(SMALL_RIG)
    options = ["--config", lab.config, "--out", lab.path, "--seed", "3", "--experiments", "2"]
    done = subprocess.run(
        [sys.executable, "-m", "levitune.cli", "simulate", *options, "--json"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Live page: http://127.0.0.1:" in done.stderr
    result, run = Result(**json.loads(done.stdout)), lab.run
    assert len(result.experiments) == 2 and result == run.final_result()
    assert (lab.path / "summary.png").exists() and not lab.actors()
    assert {launched.role for launched in run.processes} == {
        *("rig", "generator", "camera", "tracker", "inferrer", "designer")
    }
    assert tifffile.imread(run.folder(2) / "frames.tif").shape[1:] == (256, 256)
    assert run.preview(2).marks and "simulation" not in run.settings
    assert run.timings(2)["last_frame"] < run.timings(2)["designed"]

    assert api.analyze(lab.path).result == result
