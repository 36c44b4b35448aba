"""Footage that holds several films, lies in several files, or has a coarse clock."""

import sys

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from tests.vision.microscope_files import attach_czi_stamps, write_micromanager, write_nd2
from tests.vision.painted import write_cine, write_video

from levitune.base.errors import InputError
from levitune.vision.footage import open_footage
from levitune.vision.formats import nikon
from levitune.vision.formats.selection import Selection

FILMS = np.random.default_rng(0).integers(0, 256, (2, 20, 2, 16, 24), np.uint8)
"""Positions, times, channels, y and x."""
ONE = FILMS[:1, :, :1]
FILM = FILMS[0, :, 0]
TIMES = np.arange(20) * 0.025


def read(path, rate_hz=None, **selection):
    with open_footage(path, Selection(**selection)) as footage:
        frames = list(footage.frames(rate_hz))
    return np.array([f.pixels for f in frames]), [f.time_s for f in frames], footage


def assert_film(found, film, times_s=None):
    np.testing.assert_array_equal(found[0], film)
    if times_s is not None:
        np.testing.assert_allclose(found[1], times_s, atol=1e-9)


def test_micromanagers_stamps_are_used_although_it_describes_the_stack_for_imagej_too(tmp_path):
    assert_film(read(*write_micromanager(tmp_path, ONE), 10), FILM, TIMES)


def test_stamps_in_whole_milliseconds_are_not_taken_for_dropped_frames(tmp_path):
    _, times_s, footage = read(*write_micromanager(tmp_path, ONE, period_ms=4 / 3))
    np.testing.assert_allclose(times_s, np.arange(20) / 750, atol=1e-4)
    assert footage.dropped == 0


def test_positions_and_channels_of_a_stack_are_named_until_one_is_chosen(tmp_path):
    (path,) = write_micromanager(tmp_path, FILMS)
    with pytest.raises(InputError, match=r"2 positions: 0 \(Pos0\), 1 \(Pos1\).*--position"):
        read(path)
    with pytest.raises(InputError, match=r"2 channels: 0 \(BF\), 1 \(GFP\).*--channel"):
        read(path, position="1")
    with pytest.raises(InputError, match="has no channel '2'"):
        read(path, position="1", channel="2")
    found = read(path, position="1", channel="gfp")
    assert_film(found, FILMS[1, :, 1], np.arange(20) * 0.028)
    assert found[2].chosen == "position 1 (Pos1), channel 1 (GFP)"


@pytest.mark.parametrize("other_is_there", [True, False])
def test_a_position_with_a_file_of_its_own_needs_no_choice(tmp_path, other_is_there):
    paths = write_micromanager(tmp_path, FILMS[:, :, :1], lambda p, t: f"a_Pos{p}.ome.tif")
    if not other_is_there:
        paths[0].unlink()
    assert_film(read(paths[1]), FILMS[1, :, 0], TIMES)


def in_parts(position, time):
    return f"a_1_MMStack_Pos0{['', '_1', '_2'][time // 7]}.ome.tif"


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("named", range(3))
def test_a_stack_in_parts_is_read_whole_from_any_of_them(tmp_path, linked, named):
    assert_film(read(write_micromanager(tmp_path, ONE, in_parts, linked)[named]), FILM, TIMES)


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize(("named", "lost"), [(0, 1), (0, 2), (1, 0), (2, 1)])
def test_a_missing_part_is_an_error_that_names_it(tmp_path, linked, named, lost):
    paths = write_micromanager(tmp_path, ONE, in_parts, linked)
    paths[lost].unlink()
    with pytest.raises(InputError, match=f"another part is missing. Put {paths[lost].name}"):
        read(paths[named])


def test_an_acquisition_that_was_stopped_early_gives_the_frames_that_it_has(tmp_path):
    assert_film(read(*write_micromanager(tmp_path, ONE, planned=50)), FILM, TIMES)


@pytest.mark.parametrize(
    ("axes", "options", "choice"),
    [
        ("TCYX", {"imagej": True}, "channel"),
        ("TZYX", {"imagej": True}, "plane"),
        ("TZYX", {"imagej": True, "truncate": True}, "plane"),
        ("CTYX", {"ome": True}, "channel"),
        ("TCYX", {}, "channel"),
        (None, {}, "channel"),
    ],
)
def test_a_second_axis_never_runs_into_the_film(tmp_path, axes, options, choice):
    stack = FILMS[0].swapaxes(0, 1) if axes == "CTYX" else FILMS[0]
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": axes} if axes else {}, **options)
    with pytest.raises(InputError, match=f"2 {choice}s: 0, 1"):
        read(tmp_path / "a.tif")
    assert_film(read(tmp_path / "a.tif", **{choice: "1"}), FILMS[0, :, 1])


@pytest.mark.parametrize(
    ("name", "choice", "value"),
    [
        ("img_channel{0:03}_position000_time{1:09}_z000.tif", "channel", "1"),
        ("img_channel000_position{0:03}_time{1:09}_z000.tif", "position", "1"),
        ("cell_t{1:03}c{0}.png", "channel", "1"),
        ("cell_w1_s{0}_t{1}.png", "position", "1"),
        ("t{1}_z{0}.png", "plane", "1"),
        ("img_{1:09}_{2}_000.tif", "channel", "GFP"),
    ],
)
def test_a_folder_of_two_films_is_read_one_at_a_time(tmp_path, name, choice, value):
    for time, which in np.ndindex(20, 2):
        file = name.format(which, time, ["BF", "GFP"][which])
        iio.imwrite(tmp_path / file, FILMS[0, time, which])
    with pytest.raises(InputError, match=f"2 {choice}s: 0.*1.*--{choice}"):
        read(tmp_path)
    found = read(tmp_path, 40, **{choice: value})
    assert_film(found, FILMS[0, :, 1], TIMES)
    assert not found[2].ignored


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"{n / 20}",
        lambda n: f"{n * 0.05}",
        lambda n: f"t={n / 4:g}s",
        lambda n: f"t_{n / 20}".replace(".", ","),
        lambda n: f"t{(n - 5) / 20:.2f}",
        lambda n: f"Img{n - 5:06}",
        lambda n: f"2024-05-12-{n}",
        lambda n: f"run1.{n + 1}",
        lambda n: f"12h03m{n // 5:02}s{n % 5 * 200:03}",
    ],
)
def test_names_are_ordered_as_the_numbers_that_they_are(tmp_path, name):
    for number, frame in enumerate(FILM):
        iio.imwrite(tmp_path / f"{name(number)}.png", frame)
    assert_film(read(tmp_path, 40), FILM, TIMES)


@pytest.mark.parametrize("rate_hz", [30, 240, 400, 750, 900, 1000, 1500, 4000])
@pytest.mark.parametrize("first", [0, 1])
def test_a_clock_of_milliseconds_neither_drops_frames_nor_stretches_time(tmp_path, rate_hz, first):
    ticks = [*range(first, first + 100)]
    write_video(tmp_path / "a.mkv", [FILM[0]] * 100, "ffv1", "gray", rate_hz, ticks)
    _, times_s, footage = read(tmp_path / "a.mkv")
    # Above 1000 frames/s the file states no rate, and a line through its stamps gives one.
    np.testing.assert_allclose(
        times_s, np.arange(100) / rate_hz, atol=1e-6 if rate_hz <= 1000 else 1e-4
    )
    assert footage.dropped == 0


def test_a_real_gap_still_shows_on_that_clock(tmp_path):
    ticks = np.delete(np.arange(100), [10, 41, 42, 80])
    write_video(tmp_path / "a.mkv", [FILM[0]] * 96, "ffv1", "gray", 750, ticks.tolist())
    _, times_s, footage = read(tmp_path / "a.mkv")
    np.testing.assert_allclose(times_s, ticks / 750, atol=1e-6)
    assert footage.dropped == 4


def test_a_packed_cine_file_gives_levels_in_proportion_to_the_light(tmp_path):
    # Entries of the table in Vision Research's description of the format.
    table = {
        1: 5,
        64: 64,
        128: 125,
        160: 156,
        208: 215,
        895: 3122,
        972: 3716,
        1014: 4064,
        1020: 4095,
    }
    codes = np.resize(list(table), (2, 6, 12)).astype(np.uint16)
    write_cine(tmp_path / "a.cine", codes, [0, 0.1], packed=True)
    levels = np.resize(list(table.values()), codes.shape)
    np.testing.assert_allclose(read(tmp_path / "a.cine")[0], levels, atol=1)


def test_nd2(tmp_path, monkeypatch):
    pytest.importorskip("nd2")
    monkeypatch.setattr(nikon, "_MAPPED_BYTES", 2000)
    write_nd2(path := tmp_path / "a.nd2", FILM[:, None, :, :, None], TIMES + 3)
    assert_film(read(path, 10), FILM, TIMES)
    write_nd2(path, FILMS.transpose(1, 0, 3, 4, 2), TIMES)
    with pytest.raises(InputError, match=r"2 channels: 0 \(BF\), 1 \(GFP\)"):
        read(path, position="1")
    assert_film(read(path, position="1", channel="GFP"), FILMS[1, :, 1], TIMES)
    assert_cut_is_named(path)


def test_czi(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(tmp_path / "one.czi")) as file:
        for time, frame in enumerate(FILM):
            file.write(frame, plane={"T": time})
    assert_film(read(tmp_path / "one.czi", 40), FILM, TIMES)
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for p, t, c in np.ndindex(FILMS.shape[:3]):
            file.write(FILMS[p, t, c], (100 * p, 0), {"T": t, "C": c}, scene=p)
        file.write_metadata(channel_names={0: "BF", 1: "GFP"})
    with pytest.raises(InputError, match="2 positions"):
        read(path)
    assert_film(read(path, position="1", channel="GFP"), FILMS[1, :, 1])
    assert_cut_is_named(path)


def test_czi_time_stamps_come_before_the_rate_and_show_a_dropped_frame(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for t, c in np.ndindex(FILMS.shape[1:3]):
            file.write(FILMS[0, t, c], plane={"T": t, "C": c})
    times_s = np.delete(np.arange(21), 7) * 0.0213
    attach_czi_stamps(path, 5021.37 + times_s)
    found = read(path, 40, channel="1")
    assert_film(found, FILMS[0, :, 1], times_s)
    assert found[2].dropped == 1
    attach_czi_stamps(path, times_s[:-1])
    assert_film(read(path, 40, channel="1"), FILMS[0, :, 1], TIMES)


def test_hdf5(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("top/frames", data=FILM, chunks=(8, 16, 24), compression="gzip")
        file["top/timestamps_ns"] = 1_700_000_000 * 10**9 + np.arange(20) * 25_000_000
        file["side"] = FILMS[1].transpose(3, 2, 1, 0)
        file["side"].attrs.update({"axes": "xyct", "fps": 20})
        file["background"] = FILM[0]
    with pytest.raises(InputError, match=r"2 datasets: 0 \(side\), 1 \(top/frames\)"):
        read(path)
    assert_film(read(path, dataset="/top/frames"), FILM, TIMES)
    assert_film(read(path, dataset="side", channel="1"), FILMS[1, :, 1], 2 * TIMES)
    assert_cut_is_named(path)


def assert_cut_is_named(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{path.name} is truncated or damaged"):
        read(path, position="1", channel="1", dataset="side")


def test_a_missing_library_is_named_by_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    (tmp_path / "a.nd2").write_bytes(b"x")
    with pytest.raises(InputError, match=r"levitune\[formats\]"):
        read(tmp_path / "a.nd2")
