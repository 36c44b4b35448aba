"""The run directory, and the settings that lead to one."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from tests.runtime import toy
from tests.runtime.harness import SEED, undisturbed_result

from levitune.base.errors import InputError, RunError
from levitune.bayes.contract import Observation
from levitune.experiments.registry import plan_from, read_plan
from levitune.protocol.sockets import run_loop
from levitune.records import events, files
from levitune.records.opening import create_run
from levitune.records.preview import Mark, Preview, write_preview
from levitune.records.reader import Run
from levitune.records.writer import Writer
from levitune.supervision.run import resume_run

DTYPES = st.sampled_from(["bool", "uint8", "int64", "uint64", "float32", "float64"])


def new_run(lab, experiments=2):
    resolved = read_plan(lab.config, experiments=experiments).kind.settings.model_dump(mode="json")
    created = events.Created(
        seed=SEED, settings=resolved, simulation=None, folder=None, versions={"levitune": "0"}
    )
    create_run(lab.path, created)


@settings(max_examples=40)
@given(
    st.data(), st.integers(0, 4), st.lists(st.text(max_size=4), min_size=1, max_size=3, unique=True)
)
def test_a_table_comes_back_to_the_last_bit(tmp_path_factory, data, rows, names):
    finite = {"allow_nan": False, "allow_infinity": False}
    table = {name: data.draw(arrays.arrays(DTYPES, rows, elements=finite)) for name in names}
    path = tmp_path_factory.getbasetemp() / "table.csv"
    files.write_table(path, table)
    back = files.read_table(path, {name: column.dtype.name for name, column in table.items()})
    assert list(back) == names
    for name, column in table.items():
        assert back[name].dtype == column.dtype and back[name].tobytes() == column.tobytes()


def test_a_file_that_is_not_written_whole_leaves_the_old_one(tmp_path):
    files.write_text(tmp_path / "result.json", "old")
    with pytest.raises(OSError), files.whole_file(tmp_path / "result.json") as file:
        file.write(b"half of the new")
        raise OSError
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("result.json", "old")]


def test_data_that_reached_the_disk_before_a_crash_are_counted_and_not_retaken(lab):
    new_run(lab, experiments=1)
    expected = undisturbed_result(lab.folder, 1)
    setting = {"x": expected.experiments[0]["x"]}
    y = np.random.default_rng((SEED, 0)).normal(toy.SLOPE * setting["x"], toy.NOISE, toy.POINTS)
    lab.block("measure")
    lab.resume()
    lab.reach("measure")
    lab.close()

    writer = Writer(lab.path)
    writer.observed(1, Observation(setting, {"y": y}, elapsed_s=1.0))
    (lab.path / "attempts" / "0001" / "raw.txt").write_text("1")
    writer.attached(1)
    writer.close()

    troubles = [lab.folder / "miswired", lab.folder / "jammed"]
    for trouble in troubles:
        trouble.touch()
    with pytest.raises(RunError, match=r"MAY STILL BE ON.*wired wrongly"):
        resume_run(lab.path)
    for trouble in troubles:
        trouble.unlink()
    (lab.folder / "on").touch()  # as the crash left it

    assert resume_run(lab.path) == expected
    assert (lab.run.attempts, lab.run.failures, lab.output_on) == (1, [], False)
    read_by_pandas = pd.read_csv(lab.run.folder(1) / "table.csv")
    np.testing.assert_allclose(read_by_pandas["y"], y, rtol=1e-12)
    assert read_plan(lab.path / "settings.toml").kind.settings.toy.reach == 2


def test_a_reader_follows_a_run_and_finds_its_latest_picture(lab):
    new_run(lab)
    run, writer = Run(lab.path), Writer(lab.path)
    assert (run.result(), run.preview(), run.refresh()) == (None, None, False)
    marks = [Mark(x_px=1, y_px=2, radius_px=3, rejected="stuck")]
    for attempt in (1, 2):
        writer.intended(attempt, {"x": 1.0})
        writer.add(events.Failed(attempt=attempt, reason="nothing in view"))
    write_preview(lab.path / "attempts" / "0001", Preview(frame=np.eye(4), marks=marks))
    run_loop(writer.flush())
    assert run.refresh() and (run.completed, len(run.failures)) == (0, 2)
    assert run.preview().marks == marks and run.preview().frame.trace() == 4
    writer.close()


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("PRAGMA user_version = 99", "run format 99"),
        ("INSERT INTO events (type, body) VALUES ('Accepted', '{')", "damaged"),
        ("DROP TABLE events", "cannot be read"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_refused(lab, statement, complaint):
    new_run(lab)
    with closing(sqlite3.connect(lab.path / "journal.sqlite", isolation_level=None)) as database:
        with pytest.raises(sqlite3.IntegrityError, match="append only"):
            database.execute("DELETE FROM events")
        database.execute(statement)
    with pytest.raises(InputError, match=complaint):
        Run(lab.path.rename(lab.folder / "archived"))


def test_a_folder_with_anything_in_it_is_left_alone(lab):
    lab.path.mkdir()
    (lab.path / "notes.txt").write_text("precious")
    with pytest.raises(InputError, match="not an empty folder"):
        new_run(lab)
    with pytest.raises(InputError, match="not a run directory"):
        lab.control()
    assert [path.name for path in lab.path.iterdir()] == ["notes.txt"]


def test_the_truth_is_kept_out_of_the_settings_and_paths_start_at_the_file(lab):
    data = {"experiment": toy.NAME, "toy": {"bench": "here"}, "simulation": {"slope": 3}}
    plan = plan_from(data | {"stop": {"slope_sd": 1}}, lab.config, simulated=True, experiments=4)
    assert plan.simulation.truth == {"slope": 3}
    assert "slope" not in plan.kind.settings.model_dump_json()
    assert (plan.kind.settings.toy.bench, plan.kind.settings.stop.count) == (lab.folder / "here", 4)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ({"experiment": "levitate"}, "not one of levitation"),
        ({"experiment": "no.such:Kind"}, "cannot be loaded"),
        ({"experiment": "os:getcwd"}, "not a kind of experiment"),
        ({"run": {"max_restart": 1}}, "did you mean 'run.max_restarts'"),
        ({"network": {"listen": "7000"}}, "network.listen.*HOST:PORT"),
        ({"network": {"listen": "lab:70000"}}, "network.listen.*HOST:PORT"),
        ({"simulation": {"resonance": 1}}, "did you mean 'simulation.resonance_hz'"),
    ],
)
def test_bad_settings_are_named(data, complaint):
    with pytest.raises(InputError, match=complaint):
        plan_from(data, simulated=True)
