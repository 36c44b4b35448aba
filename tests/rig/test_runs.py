"""``levitune run`` through pyvisa and a mock. benchmarks/switch_off.py has the times."""

import numpy as np
import psutil
import pytest
import tifffile
from tests.rig.emulated_rig import SLOW_CELL, run_on_emulator
from tests.rig.held_run import held_run

from levitune.records.reader import Run
from levitune.vision.footage import open_footage


def test_a_run_calibrates_the_cell_through_pyvisa_and_the_pylon_emulator(tmp_path):
    pytest.importorskip("pypylon")
    band_hz = [3.68e6, 3.78e6]
    result, mock = run_on_emulator(tmp_path, 0, 4, band_hz, release_s=2.0, hold_frequency_hz=3.71e6)

    resonance, rate = (result["parameters"][name] for name in ("resonance_hz", "peak_rate_per_s"))
    # The prior's standard deviation is 29 kHz. A busy computer blurs the emulator's timing.
    assert resonance["median"] == pytest.approx(SLOW_CELL.resonance_hz, abs=10e3)
    assert resonance["q95"] - resonance["q05"] < 25e3
    assert rate["median"] == pytest.approx(SLOW_CELL.peak_rate_per_s, rel=0.5)
    assert not mock.on
    assert all(band_hz[0] <= hz <= band_hz[1] and vpp == 5 for _, on, hz, vpp in mock.history if on)

    run = Run(tmp_path / "run")
    assert "33522B" in run.instruments["generator"]["name"]
    assert (
        run.settings["search"]["frame_rate_hz"][1] <= 1.04 * run.instruments["camera"]["reached_hz"]
    )
    observation, frames = run.observation(1), run.folder(1) / "frames.tif"
    assert observation.setting["release_s"] > 2.0
    assert observation.setting["onset_sd_s"] > 0
    time_s = np.loadtxt(run.folder(1) / "frames.csv", delimiter=",", skiprows=1)[:, 1]
    assert set(observation.table["time_s"]) <= set(time_s)
    assert (time_s >= 0).sum() == 30 and (time_s < 0).sum() >= 5
    assert tifffile.imread(frames).shape == (len(time_s), 224, 224)
    with open_footage(frames) as footage:
        assert [frame.time_s for frame in footage.frames()] == pytest.approx(time_s - time_s[0])


def test_the_output_goes_off_when_the_camera_the_generator_or_the_supervisor_is_killed(tmp_path):
    with held_run(tmp_path) as run:
        for role in ("camera", "generator", "supervisor"):
            assert run.seconds_to_off(role, psutil.Process.kill) > 0
        run.process.wait()
        assert not psutil.wait_procs(run.family, timeout=30)[1] or all(
            member.status() == psutil.STATUS_ZOMBIE for member in run.family if member.is_running()
        )
        assert not run.mock.on
