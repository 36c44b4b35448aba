"""Public footage from real microscopes and cameras."""

import av
import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
import trackpy
from scipy import ndimage, spatial

from levitune.vision.footage import open_footage
from levitune.vision.recording import track_footage
from levitune.vision.settings import Tracking


def table_of(path, diameter_px):
    """With time in frames."""
    return pd.DataFrame(track_footage(path, Tracking(diameter_px=diameter_px), 1).table)


@pytest.mark.filterwarnings("ignore:The inplace keyword", "ignore:The invert argument")
def test_positions_in_bulk_water_agree_with_trackpys(shared_data):
    folder = shared_data / "colloids/bulk_water"
    table = table_of(folder, 11)
    assert table.groupby("particle").size().ge(20).sum() > 40
    for number in (0, 29):
        image = iio.imread(folder / f"bulk_water_{number:03}.png", mode="L")
        theirs = trackpy.locate(image, 11, invert=True, minmass=20, engine="python")
        ours = table[table.time_s == number]
        apart_px, _ = spatial.KDTree(theirs[["x", "y"]]).query(ours[["x_px", "y_px"]])
        assert len(ours) > 50
        assert np.median(apart_px) < 0.15
        assert np.mean(apart_px < 1) > 0.95


@pytest.mark.parametrize("diameter_px", [15, 24, None])
def test_each_ringed_bead_is_found_once(shared_data, diameter_px):
    folder = shared_data / "colloids/brightfield"
    table = table_of(folder, diameter_px)
    assert table.groupby("particle").size().tolist() == [10] * 5
    image = iio.imread(folder / "bf_0000.png")
    cores, count = ndimage.label(image > 190)
    centres = np.array(ndimage.center_of_mass(image, cores, range(1, count + 1)))[:, ::-1]
    apart_px, _ = spatial.KDTree(table[table.time_s == 0][["x_px", "y_px"]]).query(centres)
    assert count == 5
    assert apart_px.max() < 1


@pytest.mark.parametrize("diameter_px", [21, 31, 41, 61, None])
@pytest.mark.parametrize(("name", "first"), [("data_007", 0), ("data_153", 30)])
def test_size_follows_focus_on_the_side_away_from_it(shared_data, name, first, diameter_px):
    focus_um = pd.read_csv(shared_data / f"defocus/{name}_focus.csv").focus_um[first:]
    table = table_of(shared_data / f"defocus/{name}.tif", diameter_px).query("time_s >= @first")
    assert table.particle.nunique() == 1
    assert len(table) == len(focus_um)
    assert np.corrcoef(table.size_px, focus_um)[0, 1] >= 0.97


@pytest.mark.parametrize(
    ("name", "count", "shape", "last_s"),
    [
        ("stuck.tif", 5, (512, 512), None),
        ("bulk-water.mov", 480, (424, 640), 479 * 1001 / 24000),
        ("deeptrack_focal_planes.mp4", 50, (400, 400), 49 / 69),
        ("cine_781.cine", 15, (256, 256), 14 / 9000),
        ("sample_norpix6.seq", 6, (32, 36), 0.168943),
    ],
)
def test_each_format_gives_all_its_frames_and_their_times(shared_data, name, count, shape, last_s):
    with open_footage(shared_data / "formats" / name) as footage:
        frames = [(frame.pixels.shape, frame.time_s) for frame in footage.frames()]
    assert len(frames) == footage.count == count
    assert frames[-1] == (shape, last_s and pytest.approx(last_s, rel=1e-3))


def test_a_cine_frame_is_what_ffmpeg_reads(shared_data):
    path = shared_data / "formats/cine_781.cine"
    with open_footage(path) as footage, av.open(str(path)) as container:
        ours, theirs = next(footage.frames()).pixels, next(container.decode(video=0)).to_ndarray()
    # This file asks to be shown upside down, and FFmpeg alone obliges.
    assert np.corrcoef(ours[::-1].ravel(), theirs.ravel())[0, 1] > 0.9999


def test_faint_spots_in_a_narrow_range_of_sixteen_bits_are_found(shared_data):
    path = shared_data / "formats/stuck.tif"
    table = table_of(path, None)
    mean = tifffile.imread(path).mean(axis=0)
    at_spots = mean[np.rint(table.y_px).astype(int), np.rint(table.x_px).astype(int)]
    assert table.particle.nunique() >= 35
    assert at_spots.min() > np.median(mean) + 5 * mean.std()


@pytest.mark.parametrize("name", ["cine_781.cine", "sample_norpix6.seq"])
def test_footage_without_beads_has_no_tracers(shared_data, name):
    tracks = track_footage(shared_data / "formats" / name, Tracking())
    assert tracks.particles == 0
    assert tracks.describe()[0].startswith("No tracers")
