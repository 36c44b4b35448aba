"""Actors that die, hang or misbehave, under a supervisor that lives."""

import json
import selectors
import time

import pytest
from tests.runtime.harness import SEED, alive, undisturbed_result, until
from tests.runtime.toy import SwitchOn

from levitune.base.errors import InputError, RunError
from levitune.bayes.progress import Result
from levitune.experiments.kind import ActorSpec
from levitune.experiments.registry import read_plan
from levitune.protocol.sockets import Server
from levitune.supervision.actor_group import ActorGroup
from levitune.supervision.actor_handle import MAX_RECONNECTIONS
from levitune.supervision.run import start_run


def run_toy(lab, experiments, **listeners):
    return start_run(
        read_plan(lab.config, seed=SEED, experiments=experiments), lab.path, **listeners
    )


def test_unusable_experiments_are_recorded_and_retaken_and_the_answer_is_that_of_one_process(lab):
    lab.configure_toy({"blank_attempts": [2, 5], "nan_attempts": [3], "unsaved_attempts": [7]})
    results, notes = [], []
    result = run_toy(lab, 4, on_result=results.append, on_note=notes.append)

    assert result == undisturbed_result(lab.folder, 4)
    assert [len(r.experiments) for r in results] == [0, 1, 2, 3, 4]
    run = lab.run
    assert run.accepted == [1, 4, 6, 8]
    assert [failure.attempt for failure in run.failures] == [2, 3, 5, 7]
    assert "read nothing" in notes[0] and "finite" in notes[1]
    assert "raw.txt was never written" in notes[3]
    assert (run.folder(2) / "raw.txt").read_text() == "4"
    assert run.final_result() == run.result() == result
    assert run.settings["toy"]["reach"] == 2 and run.instruments == {"meter": "toy"}
    assert (run.ending.outcome, run.ending.output) == ("finished", "off")
    assert not lab.output_on and not lab.actors()


def test_an_instrument_that_cannot_start_leaves_no_run_directory_in_the_way(lab, monkeypatch):
    # On the loop that Windows uses, where a fault in closing would hide this error.
    monkeypatch.setattr(selectors, "DefaultSelector", selectors.SelectSelector)
    (lab.folder / "miswired").touch()
    with pytest.raises(InputError, match="wired wrongly"):
        run_toy(lab, 2)
    assert not lab.path.exists()


def test_repeated_failures_end_the_run_with_the_reason_and_the_output_off(lab):
    lab.configure_toy({"blank_attempts": [2, 3, 4]})
    with pytest.raises(RunError, match=r"3 attempts in a row failed.*read nothing"):
        run_toy(lab, 4)
    assert (lab.run.completed, lab.run.ending.outcome) == (1, "failed")
    assert not lab.output_on and not lab.actors()


def test_each_actor_can_be_killed_or_frozen_at_its_work_without_changing_the_answer(lab):
    lab.configure_toy(run={"hang_s": 1.5})
    lab.block("measure")
    lab.start(3)
    lab.reach("measure")
    assert lab.output_on

    meter = lab.actor("meter")
    meter.kill()
    until(lambda: not lab.output_on)
    lab.reach("measure")

    source = lab.actor("source")
    source.suspend()
    until(lambda: lab.control().output == "unconfirmed")
    until(lambda: not alive(source))
    lab.reach("measure")

    lab.advance("measure", to="design")
    lab.advance("design", to="infer")
    lab.actor("inferrer").kill()  # its successor must be sent the first experiment again
    lab.reach("infer")
    lab.advance("infer", to="design")
    lab.actor("designer").suspend()
    lab.release("design")

    assert lab.finish() == 0, lab.said()
    assert Result(**json.loads(lab.said(stream="out"))) == undisturbed_result(lab.folder, 3)
    reasons = [failure.reason for failure in lab.run.failures]
    assert "the meter was killed" in reasons[0] and "the source stopped answering" in reasons[1]
    assert (
        "the inferrer was killed" in lab.said() and "the designer stopped answering" in lab.said()
    )
    assert not lab.output_on and not lab.actors()


def test_a_computation_that_keeps_out_the_heartbeats_is_not_taken_for_a_hang(lab):
    lab.configure_toy({"hog_s": 2.0}, run={"hang_s": 1.2})
    assert run_toy(lab, 1) == undisturbed_result(lab.folder, 1)
    assert [launched.role for launched in lab.run.processes].count("inferrer") == 1


async def test_hardware_that_hangs_up_on_a_stalled_supervisor_is_not_restarted(tmp_path):
    journal, spec = [], ActorSpec("source", "tests.runtime.toy:Source", {"bench": str(tmp_path)})
    async with ActorGroup([spec], tmp_path, record=journal.append) as group:
        await group.call("source", SwitchOn())
        until(lambda: not (tmp_path / "on").exists())  # this holds up the supervisor's loop
        time.sleep(0.3)  # noqa: ASYNC251
        await group.make_safe()
        assert group.output == "off"
    launched, *later = journal
    assert launched.role == "source" and later and all("lost touch" in e.text for e in later)


def test_an_actor_that_keeps_crashing_uses_up_its_restarts_and_ends_the_run(lab):
    lab.configure_toy(run={"max_restarts": 1})
    (lab.folder / "crash-measure").touch()
    with pytest.raises(RunError, match=r"meter failed with ZeroDivisionError.*used up"):
        run_toy(lab, 2)
    assert [launched.role for launched in lab.run.processes].count("meter") == 2
    assert "Traceback" in (lab.path / "logs" / "meter.log").read_text()
    assert not lab.output_on and not lab.actors()


def test_an_actor_whose_link_keeps_failing_is_given_up_with_the_cause(lab, monkeypatch):
    def send(self, route, frames, usual=Server.send):
        return b"Design" not in bytes(frames[0]) and usual(self, route, frames)

    monkeypatch.setattr(Server, "send", send)
    with pytest.raises(RunError, match=r"designer lost its link.*Design could not be sent.*\.log"):
        run_toy(lab, 1)
    log = (lab.path / "logs" / "supervisor.log").read_text().splitlines()
    sign_ins = sum("signed in" in line and "designer" in line for line in log)
    assert sign_ins == 1 + MAX_RECONNECTIONS + 1
    assert (lab.run.ending.outcome, lab.run.ending.output) == ("failed", "off")
    assert not lab.actors()


async def test_hardware_whose_link_keeps_failing_is_given_up_and_left_off(tmp_path, monkeypatch):
    monkeypatch.setattr("levitune.supervision.actor_handle.MAX_RECONNECTIONS", 0)
    spec = ActorSpec("source", "tests.runtime.toy:Source", {"bench": str(tmp_path)})
    async with ActorGroup([spec], tmp_path) as group:
        await group.call("source", SwitchOn())
        group.hub.forget(group.handles["source"].member, "was cut off")
        await group.context.until(lambda: group.handles["source"].error)
        with pytest.raises(RunError, match="source lost its link"):
            await group.call("source", SwitchOn())
    assert group.output == "off" and not (tmp_path / "on").exists()


def test_work_that_fails_too_slowly_to_use_up_the_restarts_is_given_up_too(lab, monkeypatch):
    monkeypatch.setattr("levitune.supervision.actor_handle._BUDGET_S", 0)
    monkeypatch.setattr("levitune.supervision.compute.MAX_RECONNECTIONS", 0)
    lab.configure_toy(run={"max_restarts": 1, "max_compute_s": 0.5})
    lab.block("infer")
    with pytest.raises(RunError, match=r"same work was lost 2 times.*within 0\.5 s"):
        run_toy(lab, 1)


def test_a_full_disk_stops_the_run_cleanly_and_an_output_left_on_is_shouted_about(lab, monkeypatch):
    def fill_the_disk(result):
        monkeypatch.setattr("os.fsync", refuse)
        (lab.folder / "jammed").touch()
        lab.release("measure")

    def refuse(descriptor):
        raise OSError(28, "No space left on device")

    def on_result(result):
        if not result.experiments:
            lab.reach("measure")
            fill_the_disk(result)

    lab.block("measure")
    with pytest.raises(RunError, match=r"OUTPUT MAY STILL BE ON.*No space left.*levitune resume"):
        run_toy(lab, 5, on_result=on_result)
    run = lab.run
    assert (run.completed, run.open_attempt, run.ending.output) == (0, 1, "unconfirmed")
    assert not list(lab.path.rglob("*.partial")) and not lab.actors()


def test_a_run_that_would_not_fit_on_the_disk_never_starts(lab):
    lab.configure_toy({"raw_bytes": 10**17})
    with pytest.raises(RunError, match=r"MB free.*3 experiments would need"):
        run_toy(lab, 3)
    assert not lab.path.exists()
