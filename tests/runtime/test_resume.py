"""A supervisor that is controlled, frozen or killed, and the run that carries on."""

import json
import signal

import pytest
from tests.runtime.harness import alive, undisturbed_result, until

from levitune.base.errors import InputError, RunError
from levitune.bayes.progress import Result
from levitune.experiments.registry import read_plan
from levitune.supervision.run import resume_run, start_run


def test_losing_the_supervisor_switches_off_and_resume_keeps_every_experiment(lab):
    lab.block("measure")
    lab.start(3)
    lab.reach("measure")
    with pytest.raises(InputError, match="open in another levitune"):
        resume_run(lab.path)

    lab.supervisor.suspend()
    until(lambda: not lab.output_on)
    lab.block("infer")
    lab.release("measure")
    until((lab.folder / "read-while-off").exists)  # that reading must not count
    lab.supervisor.resume()
    lab.reach("infer")
    assert "the source" in lab.run.failures[0].reason

    until(lambda: lab.completed() == 1)
    frozen = lab.actor("designer")
    frozen.suspend()
    assert lab.output_on
    lab.supervisor.kill()
    until(lambda: not lab.output_on)
    until(lambda: [role for role, _ in lab.actors()] == ["designer"])
    lab.finish()
    status = lab.control()
    assert (status.live, status.stage, status.output) == (False, "interrupted", "unconfirmed")
    with pytest.raises(InputError, match="never overwritten"):
        start_run(read_plan(lab.config), lab.path)

    lab.release("infer")
    expected = undisturbed_result(lab.folder, 3)
    assert resume_run(lab.path) == expected
    assert not alive(frozen) and not lab.actors()
    assert lab.run.accepted == [2, 3, 4]

    launched = len(lab.run.processes)
    assert resume_run(lab.path) == expected
    assert len(lab.run.processes) == launched


def test_an_attempt_is_inferred_from_at_once_but_counts_only_when_its_raw_data_are_saved(lab):
    lab.block("measure")
    lab.start(1)
    lab.reach("measure")
    lab.block("save")
    lab.advance("measure", to="infer")
    lab.reach("save")
    lab.actor("inferrer").kill()  # its successor needs a table that is no experiment yet
    lab.reach("infer")
    assert list(lab.run.observed) == [1] and lab.completed() == 0

    lab.supervisor.kill()
    lab.finish()
    lab.release("save")
    lab.release("infer")
    assert resume_run(lab.path) == undisturbed_result(lab.folder, 1)
    assert lab.run.accepted == [2] and "before its raw data" in lab.run.failures[0].reason
    assert (lab.run.folder(1) / "raw.txt").exists()


def test_pause_holds_with_the_output_off_and_stop_does_not_wait_for_the_acquisition(lab):
    lab.block("measure")
    lab.start(3)
    lab.reach("measure")
    status = lab.control("pause")
    assert (status.live, status.paused, status.planned) == (True, True, 3)
    assert {a.role: a.condition for a in status.actors}["meter"] == "busy"

    lab.release("measure")
    until(lambda: lab.control().stage == "paused")
    assert not lab.output_on and lab.control().output == "off"
    until(lambda: lab.completed() == 1)
    assert lab.run.attempts == 1
    assert (lab.path / "control.json").stat().st_mode & 0o077 == 0

    lab.block("measure")
    lab.control("continue")
    lab.reach("measure")
    assert lab.levitune("stop", lab.path, name="stop").wait() == 0
    assert "stopped" in lab.said("stop", "out") and "Output: off" in lab.said("stop", "out")
    assert not lab.output_on
    assert lab.finish() == 0
    result = Result(**json.loads(lab.said(stream="out")))
    assert len(result.experiments) == 1 and result.stopping.reason == "stopped by the operator"
    with pytest.raises(RunError, match="cannot pause"):
        lab.control("pause")

    with pytest.raises(InputError, match=r"'toy\.reach' cannot change.*run\.reserve_mb"):
        resume_run(lab.path, changes={"toy.reach": "1"})
    lab.resume("--experiments", 4, "--set", "run.reserve_mb=1")
    lab.reach("measure")
    lab.supervisor.send_signal(signal.SIGINT)
    assert lab.finish() == 130
    assert "levitune resume" in lab.said() and "Traceback" not in lab.said()
    assert not lab.output_on and not lab.actors()

    lab.release("measure")
    assert resume_run(lab.path) == undisturbed_result(lab.folder, 4)
    assert lab.run.settings["run"]["reserve_mb"] == 1
    with pytest.raises(InputError, match="cannot change"):  # even though it is finished
        resume_run(lab.path, changes={"stop.max_experiments": "9"})
