import unicodedata

import numpy as np
import pandas as pd
import pytest
import tifffile

from levitune.base.errors import InputError
from levitune.levitation.tables import Experiments, open_table
from levitune.levitation.tables_recordings import (
    list_recordings,
    lists_recordings,
    track_recordings,
)
from levitune.sim.render import render_spheres
from levitune.vision.settings import Tracking

HEADER = "video,frequency_hz,frame_rate_hz,onset_s,release_s\n"


def read(folder, text):
    (folder / "recordings.csv").write_text(text, encoding="utf-8")
    table, found = open_table(folder / "recordings.csv"), Experiments()
    assert lists_recordings(table)
    track_recordings(list_recordings(table, None, found), Tracking(), found, print)
    return found


@pytest.fixture
def folder(tmp_path):
    """With tables in the layout that trackpy's `filter_stubs` and then `to_csv` give."""
    (tmp_path / "day 1").mkdir()
    frame = np.repeat(np.arange(6), 2)
    linked = {"y": 40.5, "x": 20.5, "mass": 900.0, "size": 3 + frame / 10, "ecc": 0.1, "ep": np.nan}
    linked = pd.DataFrame({**linked, "frame": frame, "particle": [0, 1] * 6})
    for name in ("run2.csv", "run10.csv", unicodedata.normalize("NFD", "day 1/zellé.csv")):
        linked.set_index("frame", drop=False).to_csv(tmp_path / name)
    return tmp_path


def test_a_table_that_trackpy_wrote_stands_in_for_a_video(folder):
    (observation,) = read(folder, HEADER + "day 1\\zellé.csv,3.72e6,50,0.04,3\n").observations
    setting = {"frequency_hz": 3.72e6, "frame_rate_hz": 50, "frames": 4, "release_s": 3}
    assert observation.setting == setting
    assert observation.table["time_s"] == pytest.approx([-0.04, -0.02, 0, 0.02, 0.04, 0.06] * 2)
    assert observation.table["size_px"] == pytest.approx([3, 3.1, 3.2, 3.3, 3.4, 3.5] * 2)
    assert set(observation.table["x_px"]) == {20.5}


def test_recordings_go_by_name_or_by_number_whatever_the_order_of_rows(folder):
    found = read(folder, HEADER + "run10.csv,3.70e6,50,0,\nrun2.csv,3.72e6,50,0,\n")
    assert found.labels == ["run2.csv", "run10.csv"]
    assert [o.setting["frequency_hz"] for o in found.observations] == [3.72e6, 3.70e6]
    assert "order of their names" in found.notes[0]
    numbered = f"experiment,{HEADER}2,run2.csv,3.72e6,50,0,\n1,run10.csv,3.70e6,50,0,\n"
    assert read(folder, numbered).labels == ["run10.csv", "run2.csv"]


def test_rows_with_empty_cells_are_left_out_and_counted(folder):
    rows = "run2.csv,3.72e6,50,0,\n,3.7e6,50,0,3\nrun10.csv,NaN,50,0,3\nrun10.csv,3.7e6,50,,3\n"
    found = read(folder, HEADER + rows)
    assert found.labels == ["run2.csv"]
    names = ("video", "frequency_hz", "onset_s")
    assert found.left_out == {f"rows without a value for {name}": 1 for name in names}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "run2.csv,3.7e6,50,0,3\nrun3.csv,3.7e6,50,0,3", r"line 3: there is no file"),
        (HEADER + "run2.csv,3.7e6,50,0,3\n./run2.csv,3.8e6,50,0,3", r"line 3: .* listed twice"),
        (HEADER + "run2.csv,3.7,50,0,3", r"line 2: .* in MHz"),
        (HEADER + "run2.csv,3.7e6,0,0,3", r"line 2: frame_rate_hz must be above zero"),
        ("video,frequency_hz\nrun2.csv,3.7e6", r"counts frames, so its row needs a frame_rate_hz"),
        ("video,frequency_hz,onset_frame\nrun2.csv,3.7e6,30", r"give onset_frame as onset_s"),
        ("file,frequency_hz,frame_rate_hz\nrun2.csv,3.7e6,50", r"no column video"),
    ],
    ids=range(7),
)
def test_a_slip_is_refused_with_its_line_and_cause(folder, text, message):
    with pytest.raises(InputError, match=message):
        read(folder, text)


def test_footage_is_tracked_at_the_diameter_of_the_first_video(tmp_path):
    rng, x_px, y_px = np.random.default_rng(0), np.array([30.0, 90.0]), np.array([35.0, 85.0])
    for name in ("a.tif", "b.tif"):
        frames = [render_spheres((128, 128), x_px, y_px, d, rng=rng) for d in range(35, 15, -1)]
        tifffile.imwrite(tmp_path / name, np.array(frames))
    found = read(tmp_path, HEADER + "a.tif,3.7e6,100,0.05,3\nb.tif,3.8e6,200,0,3\n")
    first, second = (pd.DataFrame(o.table).sort_values("time_s") for o in found.observations)
    assert (first.time_s.min(), second.time_s.max()) == pytest.approx((-0.05, 0.095))
    assert sorted(first.groupby("particle").x_px.mean()) == pytest.approx(x_px, abs=0.5)
    assert first.size_px.corr(first.time_s) < -0.9
    assert [note for note in found.notes if "diameter" in note] == found.notes[:1]
