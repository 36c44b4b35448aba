import numpy as np
import pandas as pd
import pytest

from levitune.base.errors import InputError
from levitune.levitation.settings import CellSettings
from levitune.levitation.tables.columns import open_table
from levitune.levitation.tables.defaults import fill_from_data
from levitune.levitation.tables.tracks import read_tracks

TIMES_S = [-0.2, -0.1, 0.0, 0.004, 0.008, 0.016]
CLEAN = pd.DataFrame(
    [
        (experiment, frequency_hz, particle, time_s, 5 + particle + time_s, 3.0)
        for experiment, frequency_hz in ((2, 3.72e6), (10, 3.70e6))
        for particle in (0, 7)
        for time_s in TIMES_S
    ],
    columns=["experiment", "frequency_hz", "particle", "time_s", "size_px", "release_s"],
)
THREE = pd.concat([CLEAN, CLEAN[:12].assign(experiment=11)], ignore_index=True)


@pytest.fixture
def read(tmp_path):
    def read(frame, band_hz=None, name="tracks.csv", **options):
        path = tmp_path / name
        (frame.to_excel if name.endswith("xlsx") else frame.to_csv)(path, **options)
        return read_tracks(open_table(path), band_hz)

    return read


def changed(row, **cells):
    frame = CLEAN.astype(object)
    for name, cell in cells.items():
        frame.loc[row, name] = cell
    return frame


def assert_clean(found):
    for observation, frequency_hz in zip(found.observations, (3.72e6, 3.70e6), strict=True):
        setting = {"frequency_hz": frequency_hz, "frame_rate_hz": 250, "frames": 4, "release_s": 3}
        assert observation.setting == pytest.approx(setting)
        assert observation.table["particle"].tolist() == [0] * 6 + [7] * 6
        assert observation.table["time_s"] == pytest.approx(TIMES_S * 2)
        assert observation.table["size_px"] == pytest.approx(CLEAN.size_px[:12])


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (CLEAN, {}),
        (CLEAN, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        (CLEAN, {"name": "tracks.xlsx", "startrow": 2, "startcol": 1}),
        (CLEAN.sample(frac=1, random_state=0).iloc[:, ::-1], {"sep": "\t"}),
        (CLEAN.astype(float).assign(video="a.tif", mass=1.5), {}),
        (CLEAN.assign(experiment="run" + CLEAN.experiment.astype(str))[::-1], {}),
        (CLEAN.rename(columns={"time_s": "Time (s)", "size_px": "SIZE [px]"}), {}),
        (CLEAN.assign(time_ms=CLEAN.time_s * 1e3).drop(columns="time_s"), {}),
        (CLEAN.assign(frequency_MHz=CLEAN.frequency_hz / 1e6).drop(columns="frequency_hz"), {}),
        (CLEAN.assign(release_s=CLEAN.release_s.where(CLEAN.index % 12 == 0)), {}),
    ],
    ids=range(10),
)
def test_tracks_are_the_same_in_any_layout(read, frame, options):
    found = read(frame, **options)
    assert_clean(found)
    assert not found.left_out


def test_incomplete_and_repeated_rows_are_left_out_and_counted(read):
    extra = CLEAN[:4].assign(size_px=[np.nan, np.nan, 1, 1], time_s=[1, 2, np.nan, 3])
    extra.loc[3, "particle"] = np.nan
    found = read(pd.concat([extra, CLEAN, CLEAN[:3]]), index=False)
    assert_clean(found)
    assert found.left_out == {
        "rows without a value for size_px": 2,
        "rows without a value for time_s": 1,
        "rows without a value for particle": 1,
        "rows that repeat another": 3,
    }


def test_tracer_names_hold_across_experiments_and_a_blank_is_a_new_bead(read):
    names = ["B"] * 6 + [""] * 6 + [""] * 6 + ["B"] * 6
    first, second = (o.table["tracer"] for o in read(CLEAN.assign(tracer=names)).observations)
    assert first[0] == second[-1]
    assert len({*first, *second}) == 3


@pytest.mark.parametrize(
    ("frame", "band_hz", "message"),
    [
        (CLEAN.assign(frequency_hz=3.72), None, r"line 2: frequency_hz is 3.72, .* in MHz"),
        (CLEAN.assign(frequency_hz=3.72), (3.5e6, 4e6), r"outside the band .* in MHz"),
        (changed(3, frequency_hz=3720), None, r"line 5: .* seems to be in kHz"),
        (CLEAN, (3.71e6, 4e6), r"line 14: frequency_hz is 3700000, outside the band"),
        (changed(3, frequency_hz=3.73e6), None, r"line 5: .* elsewhere in experiment 2"),
        (changed(3, time_s=0.0), None, r"line 5: .* same time on line 4"),
        (changed(3, release_s=-3), None, r"line 5: release_s must be above zero"),
        (CLEAN.assign(time_s=CLEAN.time_s + 1.7e9), None, r"seconds from the moment"),
        (CLEAN.assign(tracer=CLEAN.index), None, r"line 3: .* another tracer label"),
        (changed(3, amplitude_vpp=-5), None, r"line 5: amplitude_vpp must be above zero"),
        (CLEAN.assign(amplitude_vpp=[5] * 23 + [5000]), None, r"line 25: .* check its unit"),
        (changed(3, elapsed_s=60), None, r"experiment 10 has no elapsed_s"),
        (THREE.assign(amplitude_vpp=[2] * 12 + [4] * 12 + [None] * 12), None, r"11 has no ampl"),
        (CLEAN.assign(size_px=np.nan), None, r"no complete row has a value for size_px"),
        (CLEAN.drop(columns="size_px"), None, r"no column size_px"),
        (CLEAN.drop(columns="experiment"), None, r"no column experiment"),
    ],
    ids=range(16),
)
def test_a_slip_is_refused_with_its_line_and_cause(read, frame, band_hz, message):
    with pytest.raises(InputError, match=message):
        read(frame, band_hz, index=False)


@pytest.mark.parametrize(
    "clock",
    [
        {"elapsed_s": np.repeat([1.8e9 + 90, 1.8e9], 12)},
        {"Elapsed (min)": np.repeat([2.0, 0.5], 12)},
        {"elapsed_s": np.repeat([95, 5], 12) + CLEAN.time_s},
    ],
    ids=range(3),
)
def test_times_on_any_clock_put_the_experiments_in_order(read, clock):
    found = read(CLEAN.assign(**clock))
    assert found.labels == ["10", "2"]
    assert [o.elapsed_s for o in found.observations] == pytest.approx([0, 90])


def test_a_clock_that_starts_again_with_each_recording_is_named_and_not_used(read):
    found = read(CLEAN.assign(elapsed_s=CLEAN.time_s + 0.2))
    assert [o.elapsed_s for o in found.observations] == [None, None]
    assert "elapsed_s was not used" in found.notes[0]


def filled(given, *frequencies_hz):
    measured = [{"frequency_hz": f, "frame_rate_hz": 4000.0, "frames": 250} for f in frequencies_hz]
    settings, notes = fill_from_data(given, measured)
    return CellSettings.model_validate(settings), notes


@pytest.mark.parametrize("frequencies_hz", [(39e3, 41e3), (2e6,), (3.72e6,), (1e6, 30e6)])
def test_without_settings_the_band_prior_and_camera_follow_the_data(frequencies_hz):
    settings, notes = filled({}, *frequencies_hz)
    (low, high), half_width_hz = settings.search.band_hz, settings.prior.half_width_hz.median
    assert 0 < low < 0.97 * frequencies_hz[0] < 1.03 * frequencies_hz[-1] < high
    assert np.mean(frequencies_hz) / (2 * half_width_hz) == pytest.approx(75, rel=0.07)
    assert (settings.search.frame_rate_hz[1], settings.search.frames) == (4000, 250)
    assert any("band was taken from the data" in note for note in notes)


def test_what_the_settings_state_is_kept():
    search = {"band_hz": (1e6, 3e6), "frame_rate_hz": (5, 50), "frames": 30}
    given = {"search": search, "prior": {"half_width_hz": {"median": 1e3, "log_sd": 0.1}}}
    assert filled(given, 2e6) == (CellSettings.model_validate(given), [])
