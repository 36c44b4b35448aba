"""The whole loop on the simulated rig, through the command and the real actors."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import tifffile
from tests.runtime.harness import SMALL_RIG, Lab

from levitune import api
from levitune.actors.tracker import TrackerActor
from levitune.base.errors import InputError
from levitune.bayes.progress import Result
from levitune.experiments.levitation.tracked_recording import TrackedRecording, track_again
from levitune.instruments import messages as ask
from levitune.instruments.cameras.archive import read_times
from levitune.records import events
from levitune.records.damage import find_damage
from levitune.records.files import table_text
from levitune.records.reader import Run
from levitune.records.writer import Writer
from levitune.supervision.run import resume_run
from levitune.vision.settings import Tracking


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    with closing(Lab(tmp_path_factory.mktemp("simulated"))) as lab:
        lab.configure(SMALL_RIG)
        options = ["--config", lab.config, "--out", lab.path, "--seed", "3", "--experiments", "2"]
        command = [sys.executable, "-m", "levitune.cli", "simulate", *options, "--json"]
        yield lab, subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def run(simulated, tmp_path):
    return Run(shutil.copytree(simulated[0].path, tmp_path / "copy"))


def cut(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return whole


def test_simulate_prints_the_result_alone_and_leaves_a_run_that_reproduces_it(simulated):
    lab, done = simulated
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


def test_damaged_tables_and_pictures_come_back_from_the_frames_to_the_last_bit(run):
    paths = [run.folder(1) / "table.csv", run.folder(2) / "table.csv"]
    whole, picture, said = list(map(cut, paths)), run.preview(2), []
    cut(run.folder(2) / "preview.npz")
    assert api.analyze(run.path, say=said.append).result == run.result()
    assert sum("exactly the table" in line for line in said) == 2
    assert len(find_damage(run)) == 3  # an analysis leaves the run as it is

    said.clear()
    assert resume_run(run.path, on_note=said.append) == run.final_result()
    assert [path.read_bytes() for path in paths] == whole
    assert len(said) == 3 and all("rebuilt from the raw data" in line for line in said)
    assert (run.folder(1) / "table.csv.damaged-1").read_bytes() == whole[0][: len(whole[0]) // 2]
    assert not find_damage(after := Run(run.path), thorough=True)
    assert after.preview(2).marks == picture.marks and after.preview(2).focus == picture.focus


def test_a_run_that_crashed_gets_its_table_back_and_goes_on(run):
    with closing(Writer(run.path)) as writer:
        writer.add(events.Opened(versions={}))  # and never ended, so the output may be on
    (table := run.folder(1) / "table.csv").rename(run.path / "original.csv")
    assert resume_run(run.path).parameters == run.result().parameters
    assert table.read_bytes() == (run.path / "original.csv").read_bytes()


def test_a_table_from_another_tracker_is_said_to_differ_and_a_backup_still_counts(run, monkeypatch):
    def table(self, usual=TrackedRecording.table):
        return usual(self) | {"size_px": usual(self)["size_px"].round(3)}

    monkeypatch.setattr(TrackedRecording, "table", table)
    backup, said = cut(path := run.folder(2) / "table.csv"), []
    resume_run(run.path, on_note=said.append)
    assert "differs from the table that was stored" in said[0] == Run(run.path).notes[-1].text
    assert path.read_bytes() != backup and not find_damage(Run(run.path))
    path.write_bytes(backup)
    assert not find_damage(Run(run.path))


@pytest.mark.parametrize("name", ["frames.tif", "frames.csv"])
def test_frames_that_have_changed_are_never_tracked_again(run, name):
    cut(run.folder(1) / "table.csv")
    content = bytearray((run.folder(1) / name).read_bytes())
    content[len(content) // 2] ^= 1
    (run.folder(1) / name).write_bytes(content)
    for command in (api.analyze, lambda path: resume_run(path, experiments=3)):
        with pytest.raises(InputError, match=rf"table\.csv is damaged.*{name} is damaged.*backup"):
            command(run.path)


async def test_stored_frames_give_the_same_tracks_though_the_onset_came_late(run, tmp_path):
    images, tracking = list(tifffile.imread(run.folder(1) / "frames.tif")), Tracking()
    planned_s = np.loadtxt(run.folder(1) / "frames.csv", delimiter=",", skiprows=1)[:, 1]
    tracker = TrackerActor(tracking)
    await tracker.handle(ask.StartTracking(tracking=tracking))
    await tracker.handle(ask.AddFrames(images=images, time_s=planned_s.tolist()))
    tracked = await tracker.handle(ask.FinishTracking(time_s=planned_s - 0.13))
    await tracker.handle(ask.SaveRecording(folder=str(tmp_path)))
    assert len(tracked.table["time_s"]) > 100
    np.testing.assert_array_equal(read_times(tmp_path), (planned_s - 0.13, planned_s))
    assert table_text(track_again(tmp_path, tracking).table()) == table_text(tracked.table)

    # Format 1 has the final times alone.
    rows = (tmp_path / "frames.csv").read_text().splitlines()
    (tmp_path / "frames.csv").write_text("".join(row.rpartition(",")[0] + "\n" for row in rows))
    again = track_again(tmp_path, tracking).table()
    assert set(again["time_s"]) == set(tracked.table["time_s"])
    for size in (100_000, 0):  # nor has it a checksum to show that the frames are cut
        os.truncate(tmp_path / "frames.tif", size)
        with pytest.raises(InputError, match=r"frames\.tif is damaged"):
            track_again(tmp_path, tracking)
