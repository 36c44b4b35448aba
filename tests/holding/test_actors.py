"""Holds through the actors: from a script on the simulated rig, and by command on a mock."""

import subprocess

import numpy as np
import psutil
import pytest
import tifffile
import tomlkit
from tests.holding.trace_hold import known
from tests.rig.emulated_rig import LEVITUNE, generator_settings
from tests.rig.mock_generator import MockGenerator
from tests.rig.waiting import wait_for

from levitune import api
from levitune.api.hold_request import HoldRequest
from levitune.experiments.registry import plan_from
from levitune.levitation.holding.values import Goal, Target
from levitune.protocol.sockets import run_loop
from levitune.records.field import read_rows
from levitune.records.reader import Run
from levitune.sim.settings import Simulation
from levitune.supervision.control import control
from levitune.web.report import write_report

SMALL = {
    "search": {"frames": 30},
    "simulation": {
        "frame_px": [192, 192],
        "tracers": 8,
        "debris": False,
        "clumping": False,
        "resonance_hz": 3.74e6,
    },
}


def kill(path, role):
    (pid,) = (actor.pid for actor in run_loop(control(path)).actors if actor.role == role)
    psutil.Process(pid).kill()


async def test_a_script_holds_changes_the_target_and_always_ends_off(tmp_path, monkeypatch):
    """It runs inside an event loop, as in a notebook."""
    goal = Goal(target=Target(energy_j_m3=8), earlier_vpp=5, earlier_at=0)
    request = HoldRequest(
        plan_from(SMALL, simulated=True, seed=0), goal, known(Simulation()), tmp_path
    )
    monkeypatch.setattr(HoldRequest, "of", lambda *_, **__: request)
    with pytest.raises(ZeroDivisionError), api.hold() as held:
        held.no_probes(1e6)
        assert held.field.frequency_hz == pytest.approx(3.74e6, abs=8e3)
        before_vpp, probes = held.field.amplitude_vpp, held.summary.probes
        psutil.Process(next(p.pid for p in Run(tmp_path).processes if p.role == "follower")).kill()
        held.set_target(energy_j_m3=2)
        assert held.field.amplitude_vpp == pytest.approx(before_vpp / 2, rel=0.1)
        with pytest.raises(api.InputError, match="max_amplitude_vpp"):
            held.set_target(amplitude_vpp=11)
        held.wait(100)
        assert (held.summary.probes, held.summary.breaks) == (probes, 0)
        raise ZeroDivisionError
    assert Run(tmp_path).ending.output == held.field.state == "off"
    assert held.record.state[0] == "searching"
    write_report(tmp_path, tmp_path / "report.html")
    assert "hold.csv" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"amplitude_vpp": 10.5}, "max_amplitude_vpp"),
        ({"amplitude_vpp": 1, "energy_j_m3": 1}, "not both"),
        ({"energy_j_m3": float("nan")}, "energy_j_m3"),
        ({"duration_s": -1}, "duration_s"),
        ({"frequency_hz": 3.7}, "outside search.band_hz"),
        ({"frequency_hz": 3.7e6, "energy_j_m3": 1}, "knows no energy"),
        ({"config": {"hold": {"max_drop_um": 1}}}, "max_drop_um"),
    ],
)
def test_a_hold_that_cannot_be_is_refused_before_anything_is_made(tmp_path, asked, cause):
    with (
        pytest.raises(api.InputError, match=cause),
        api.hold(simulate=True, out=tmp_path / "run", **asked),
    ):
        pass
    assert not (tmp_path / "run").exists()


def test_a_crash_or_a_hand_on_the_generator_leaves_the_output_off_until_resume(tmp_path):
    tifffile.imwrite(tmp_path / "blank.tif", np.zeros((2, 64, 64), np.uint8))
    path, processes = tmp_path / "run", []

    def levitune(*arguments):
        command = [*LEVITUNE, *arguments, "--no-page"]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE))
        return processes[-1]

    def holding_for(duration_s):
        wait_for(lambda: path.exists() and mock.on and mock.state["hz"] == 3.7e6, 120)
        held_s = run_loop(control(path)).hold["held_s"]
        wait_for(lambda: run_loop(control(path)).hold["held_s"] > held_s + duration_s)

    with MockGenerator("DG1000Z") as mock:
        settings = {
            "generator": generator_settings(mock, max_on_s=2, lift_s=0),
            "camera": {"driver": "replay", "path": "blank.tif"},
            "search": {"frames": 10},
        }
        (tmp_path / "levitune.toml").write_text(tomlkit.dumps(settings))
        try:
            first = levitune("hold", "--frequency", "3.7e6", "--amplitude", "2", "--out", "run")
            holding_for(0)
            seen = len(mock.history)
            holding_for(3)
            assert all(on for _, on, *_ in mock.history[seen:]) and mock.state["vpp"] == 2
            assert (path / "hold" / "view.png").exists()
            first.kill()
            wait_for(lambda: not mock.on, 5)

            second = levitune("resume", "run")
            holding_for(0.2)
            mock.state["on"], seen = False, len(mock.history)
            assert b"switched by hand" in second.communicate(timeout=60)[1]
            assert second.returncode == 1
            assert not any(on for _, on, *_ in mock.history[seen:])
        finally:
            for process in processes:
                process.kill()
                process.communicate()
    states = [row.state for row in read_rows(path)]
    assert states[states.index("unknown") + 1] == "fixed" and states[-1] == "off"
