"""A quick, seeded share of `python -m benchmarks.faults`."""

import numpy as np
import pytest
from tests.runtime.faults import EVERYONE, Fault, Ordeal, draw_faults
from tests.runtime.harness import SEED, undisturbed_result


@pytest.mark.parametrize(
    "faults",
    [
        draw_faults(
            np.random.default_rng(0), 3, ["source", "meter", "inferrer", "designer"], 5, 0.3
        ),
        [Fault(EVERYONE, 2.0, cycle=0, delay_s=0.05), Fault(EVERYONE, None, cycle=2, delay_s=0.05)],
    ],
    ids=["random", "suspend, then power cut"],
)
def test_a_run_survives_its_faults_and_finds_the_same_answer(lab, faults):
    lab.configure_toy({"pace_s": 0.1})
    ordeal = Ordeal(lab, experiments=5, command="run", seed=SEED)
    assert ordeal.endure(faults) == 0, lab.said()
    assert ordeal.struck
    assert ordeal.problems(lambda: not lab.output_on) == []
    assert lab.run.result() == undisturbed_result(lab.folder, 5)
