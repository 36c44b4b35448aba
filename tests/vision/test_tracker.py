"""Which objects become tracks, on films whose truth is known."""

import numpy as np
import pytest
import tifffile
import trackpy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import ndimage, spatial
from tests.vision.painted import (
    BLUR,
    FRAMES,
    SHAPE,
    XY,
    assert_same_tracks,
    by_tracer,
    film,
    spot,
    tracked,
)
from threadpoolctl import threadpool_info, threadpool_limits

from levitune.base.errors import InputError
from levitune.vision import detections
from levitune.vision.locating import filters, following
from levitune.vision.locating.neighbours import near_pairs
from levitune.vision.recording import track_footage
from levitune.vision.settings import Tracking
from levitune.vision.survey import focus_score, survey
from levitune.vision.tracker import Tracker

FILM = film()
FALL = np.arange(-FRAMES, 0) / 5


@pytest.fixture(scope="module")
def clean():
    return tracked(FILM)


def assert_all_five(tracks, frames=FRAMES):
    table = by_tracer(tracks)
    assert tracks.particles == 5
    assert table.groupby("tracer").size().tolist() == [frames] * 5
    np.testing.assert_allclose(table[["x_px", "y_px"]], XY[table.tracer], atol=0.08)
    for _, track in table.groupby("tracer"):
        assert np.corrcoef(track.size_px, BLUR[-frames:])[0, 1] > 0.98


@pytest.mark.parametrize("kind", ["dark", "bright", "ringed"])
@pytest.mark.parametrize("diameter", [15, 16, 14.6, None])
def test_each_tracer_is_found_once_whatever_its_look_or_diameter(kind, diameter):
    tracks = tracked(film(kind=kind), diameter_px=diameter)
    assert_all_five(tracks)
    assert tracks.left_out == {}
    assert tracks.diameter_estimated == (diameter is None)
    if diameter is None:
        assert 12 <= tracks.diameter_px <= 20
        assert f"diameter of {tracks.diameter_px:g} px, estimated" in " ".join(tracks.describe())


def test_a_negative_gives_the_same_tracks(clean):
    assert_same_tracks(tracked(255 - FILM), clean)


def test_uneven_and_flickering_light_only_shifts_size_a_little(clean):
    y, x = np.indices(SHAPE)
    light = 1.2 - 0.5 * ((x - 50) ** 2 + (y - 40) ** 2) / 130**2
    flicker = np.random.default_rng(0).uniform(0.6, 1.4, (FRAMES, 1, 1))
    tracks = tracked(FILM * light * flicker)
    # Light that halves within nine diameters bends and tilts the image inside a window.
    assert_same_tracks(tracks, clean, size=0.05, position=0.05)
    shift = by_tracer(tracks).size_px - by_tracer(clean).size_px
    assert shift.std() < 0.02 * np.ptp(clean.table["size_px"])


@pytest.mark.parametrize("value", [0, 255, 4095, np.nan])
def test_hot_dead_and_saturated_pixels_change_nothing(value, clean):
    frames = FILM.astype(float)
    frames[:, np.random.default_rng(1).random(SHAPE) < 0.002] = value
    frames[:, 30, 34] = frames[:, 84, 111] = value
    tracks = tracked(frames)
    assert_same_tracks(tracks, clean, size=0.03, position=0.04)
    assert tracks.left_out == {}


def test_a_saturated_core_is_still_tracked():
    frames = film(kind="ringed", light=170)
    assert (frames == 255).any()
    assert_all_five(tracked(frames))


@pytest.mark.parametrize("times", [FALL, None], ids=["in a fall", "while others change"])
def test_dirt_and_stuck_beads_are_not_tracers(times):
    dirt = spot((80, 62), 1.3) + 0.1 * spot((145, 90), 1)
    dirt[100:103, 70:86] = -0.4
    tracks = tracked(FILM + 130 * dirt, times)
    assert_all_five(tracks)
    assert tracks.left_out == {"tracks": {"stuck": 1, "too faint": 1, "not round": 1}}
    rejected = {m.reason: (m.x_px, m.y_px) for m in tracks.marks if m.reason}
    assert rejected["stuck"] == pytest.approx((80, 62), abs=0.1)
    assert sorted(m.particle for m in tracks.marks if not m.reason) == list(range(5))


def test_when_nothing_changes_only_a_fall_shows_beads_to_be_stuck():
    frames = film(blur=np.full(FRAMES, 1.3))
    assert tracked(frames).particles == 5
    assert tracked(frames, FALL / 20).particles == 5
    assert tracked(frames, FALL).left_out == {"tracks": {"stuck": 5}}


def test_a_fall_that_is_nearly_lost_in_noise_keeps_its_tracers():
    assert (
        tracked(film(blur=np.linspace(1.3, 1.45, 30), noise=4), np.arange(-30, 0) / 10).particles
        == 5
    )


@pytest.mark.parametrize("blank", [0, 130, "dark noise"])
@pytest.mark.parametrize("diameter", [15, None])
def test_blank_frames_are_a_gap_and_labels_carry_across(blank, diameter):
    frames = FILM.copy()
    noise = np.random.default_rng(2).poisson(3, SHAPE)
    frames[[0, 5, 6]] = noise if blank == "dark noise" else blank
    tracks = tracked(frames, diameter_px=diameter)
    assert tracks.particles == 5
    kept = np.delete(np.arange(FRAMES), [0, 5, 6]) / 10
    np.testing.assert_allclose(tracks.table["time_s"], np.tile(kept, 5))
    assert tracks.left_out == {"frames": {"blank": 3}}


def test_a_tracer_that_vanishes_and_returns_elsewhere_keeps_its_label():
    def places(n):
        return XY[1:] if 4 <= n < 7 else XY + np.outer(np.arange(5) == 0, [10, 3]) * (n >= 7)

    tracks = tracked(film(places))
    first = by_tracer(tracks).query("tracer == 0")
    assert tracks.particles == 5
    assert np.rint(10 * first.time_s).tolist() == [0, 1, 2, 3, 7, 8, 9, 10, 11]
    assert first.x_px.iloc[-1] == pytest.approx(XY[0, 0] + 10, abs=0.1)


def test_a_tracer_that_appears_late_is_picked_up():
    tracks = tracked(film(lambda n: XY[: 4 + (n >= 3)], blur=np.linspace(1, 2, 24)))
    assert tracks.particles == 5


@pytest.mark.parametrize("speed_px", [1.0, 4.0, 9.0])
def test_tracers_in_a_flow_keep_their_labels_until_they_leave(speed_px):
    start = np.array([[20.0, 25], [60, 56], [40, 88]])
    tracks = tracked(
        film(lambda n: start + np.array([speed_px * n, 0]), blur=np.linspace(1, 2, 20))
    )
    table = by_tracer(tracks, start)
    assert tracks.particles == 3
    true_x = start[table.tracer, 0] + speed_px * 10 * table.time_s
    np.testing.assert_allclose(table.x_px, true_x, atol=0.2)
    inside = start[:, :1] + speed_px * np.arange(20) <= SHAPE[1] - 1 - 7.5
    assert table.groupby("tracer").size().tolist() == inside.sum(axis=1).tolist()


@pytest.mark.parametrize("apart_px", [5, 7, 10, 13, 17, 22])
def test_neither_of_two_near_neighbours_is_measured(apart_px):
    tracks = tracked(film(np.vstack([XY, XY[1] + [0.6 * apart_px, 0.8 * apart_px]])))
    assert by_tracer(tracks).tracer.unique().tolist() == [0, 2, 3, 4]
    assert set(tracks.left_out["tracks"]) <= {"not round", "not isolated"}


def test_tracers_that_come_to_touch_are_measured_until_they_are_near():
    def places(n):
        return np.vstack([XY[2:], [[30, 30], [30 + max(40 - 3 * n, 7), 30]]])

    tracks = tracked(film(places, blur=np.linspace(1, 2, 16)))
    lengths = by_tracer(tracks, places(0)).groupby("tracer").size()
    assert lengths.tolist() == [16, 16, 16, 6, 6]
    assert tracks.left_out["rows"]["not isolated"] >= 8


def test_a_very_dense_restless_field_gives_isolated_tracers_only():
    rng = np.random.default_rng(3)
    path = rng.uniform(0, 200, (170, 2)) + np.cumsum(rng.normal(0, 2, (8, 170, 2)), axis=0)
    path = np.concatenate([path, np.tile([[262.0, 100]], (8, 1, 1))], axis=1)
    tracks = tracked(film(lambda n: path[n], blur=BLUR[:8], shape=(200, 300)))
    table = by_tracer(tracks, path[0])
    assert (table.tracer == 170).sum() == 8
    for row in table.itertuples():
        distances, _ = spatial.KDTree(path[round(10 * row.time_s)]).query((row.x_px, row.y_px), 2)
        assert distances[0] < 0.5
        assert distances[1] > 1.4 * 15


@pytest.mark.parametrize("diameter", [5, 15, 40, None])
@pytest.mark.parametrize("grain_px", [0, 1.0])
def test_noise_is_never_taken_for_tracers(diameter, grain_px):
    noise = np.random.default_rng(4).normal(size=(6, 256, 256))
    noise = ndimage.gaussian_filter(noise, (0, grain_px, grain_px))
    frames = np.linspace(90, 160, 256) + 4 * noise / noise.std()
    tracks = tracked(frames.astype(np.uint8), diameter_px=diameter)
    assert len(tracks.table["particle"]) == 0
    assert tracks.describe()[0].startswith("No tracers")


def test_frames_out_of_order_are_counted_and_left_out():
    times = np.arange(FRAMES) / 10
    times[[4, 8]] = times[3], np.nan
    tracks = tracked(FILM, times)
    assert tracks.left_out == {"frames": {"out of order": 2}}
    assert len(tracks.table["time_s"]) == 5 * (FRAMES - 2)


def test_too_many_sightings_are_refused(monkeypatch):
    monkeypatch.setattr(detections, "MAX_SIGHTINGS", 30)
    with pytest.raises(InputError, match="more than 30 sightings"):
        tracked(FILM)


def test_tracking_can_go_on_after_a_look_at_the_tracks(clean):
    tracker = Tracker(Tracking(diameter_px=15))
    for n, frame in enumerate(FILM):
        tracker.add(frame, n / 10)
        assert len(tracker.marks()) == len(tracker.finish().marks) == 5
    assert_same_tracks(tracker.finish(), clean)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(
    arrays.arrays(np.uint8, st.tuples(st.integers(1, 4), st.integers(1, 40), st.integers(1, 40))),
    st.sampled_from([None, 3, 8.5, 30]),
    st.sampled_from(["profile", "trackpy"]),
)
def test_any_frames_give_a_table_of_finite_numbers(frames, diameter, size):
    tracks = tracked(frames, diameter_px=diameter, size=size)
    assert all(np.isfinite(column).all() for column in tracks.table.values())
    assert survey(frames[0], Tracking(diameter_px=diameter)).isolated >= 0


def test_a_survey_reports_tracers_light_and_noise():
    frame = film(np.vstack([XY, XY[1] + [18, 0]]), noise=2)[0].astype(np.uint16) * 16
    frame[0, :16] = 4095
    found = survey(frame, Tracking(diameter_px=15))
    assert found.isolated == 4
    assert [m.reason for m in found.marks].count("not isolated") == 2
    assert found.brightness == pytest.approx(130 / 256, rel=0.02)
    assert found.saturated_fraction == 16 / frame.size
    assert found.contrast_to_noise == pytest.approx(0.6 * 130 / 2, rel=0.15)


def test_the_focus_score_falls_with_blur_and_ignores_light_and_noise():
    sharp, soft = (focus_score(frame) for frame in FILM[[0, -1]])
    assert sharp > 1.1 * soft > 0
    assert focus_score(film(light=60, noise=1)[0]) == pytest.approx(sharp, rel=0.05)
    assert focus_score(film(XY[:0], noise=3)[0]) == 0


def faint_beads(seed=5):
    """16-bit frames in which the beads use a small part of the range."""
    return film(kind="bright", light=100, noise=2, seed=seed).astype(np.uint16)


DEFECTS = {
    "pair": np.s_[60, 100:102],
    "upright pair": np.s_[60:62, 100],
    "block": np.s_[59:62, 100:103],
    "pair beside a tracer": np.s_[36, 88:90],
    "block beside a tracer": np.s_[36:38, 88:90],
    "column": np.s_[:, 63],
    "many pairs": (np.repeat(np.arange(5, 110, 12), 2), np.tile([62, 63], 9)),
}


@pytest.mark.parametrize("diameter", [17, None])
@pytest.mark.parametrize("value", [1023, 65535])
@pytest.mark.parametrize("defect", DEFECTS)
def test_a_cluster_of_hot_pixels_changes_nothing(defect, value, diameter):
    frames = faint_beads()
    without = tracked(frames, diameter_px=diameter)
    frames[(slice(None), *DEFECTS[defect])] = value
    tracks = tracked(frames, diameter_px=diameter)
    assert_same_tracks(tracks, without, size=0.03, position=0.04)
    assert tracks.particles == 5


@pytest.mark.parametrize("diameter", [17, None])
@pytest.mark.parametrize("blur_px", [0.7, 1.1])
def test_a_bright_speck_does_not_set_the_scale_for_the_tracers(blur_px, diameter):
    tracks = tracked(
        faint_beads() + 2500 * spot((80, 66), blur_px, "gaussian"), diameter_px=diameter
    )
    assert tracks.particles == 5
    assert 12 <= tracks.diameter_px <= 20


def test_small_tracers_are_not_specks_beside_one_smudge():
    frames = film(kind="gaussian", blur=np.linspace(1.0, 1.2, FRAMES))
    table = by_tracer(
        tracked(frames + 30 * spot((80, 62), 3, "gaussian")), np.vstack([XY, [80, 62]])
    )
    assert set(table.tracer) >= set(range(5))


@pytest.mark.parametrize("diameter", [15, 17, None])
@pytest.mark.parametrize(("height", "width_px"), [(300, 30), (1000, 45)])
def test_tracers_are_found_on_a_glow_that_outshines_them(height, width_px, diameter):
    y, x = np.indices(SHAPE)
    glow = height * np.exp(-0.5 * ((x - 80) ** 2 + (y - 60) ** 2) / width_px**2)
    tracks = tracked(film(kind="bright", light=150, noise=2) + glow, diameter_px=diameter)
    assert tracks.particles == 5
    table = by_tracer(tracks)
    np.testing.assert_allclose(table[["x_px", "y_px"]], XY[table.tracer], atol=0.5)
    assert tracked(film(XY[:0], noise=2) + glow, diameter_px=diameter).particles == 0


@pytest.mark.parametrize("diameter", [17, None])
@pytest.mark.parametrize("name", ["hot_pair.tif", "glow.tif"])
def test_footage_that_has_hidden_its_tracers(shared_data, name, diameter):
    assert (
        tracked(tifffile.imread(shared_data / "faults" / name), diameter_px=diameter).particles == 4
    )


@given(st.integers(0, 60), st.floats(0, 60))
def test_neighbours_are_those_that_a_tree_finds(count, reach_px):
    xy = np.random.default_rng(count).uniform(0, 100, (count, 2))
    found = list(map(tuple, near_pairs(xy, reach_px).tolist()))
    assert sorted(found) == sorted(spatial.KDTree(xy).query_pairs(reach_px))


@pytest.mark.parametrize(("apart", "tracers"), [(1.45, 2), (1.33, 2), (0.95, 0)])
def test_an_estimated_diameter_gives_up_its_room_before_it_gives_up_the_tracers(
    tmp_path, apart, tracers
):
    def track(apart_px):
        xy = np.array([[40, 55.3], [40 + apart_px, 55.3]])
        tifffile.imwrite(tmp_path / "pair.tif", film(xy, "gaussian", 1.5 + BLUR))
        return track_footage(tmp_path / "pair.tif", Tracking(), 10)

    alone = track(80)
    near = track(apart * alone.diameter_px)
    assert near.particles == tracers
    assert 0.78 * alone.diameter_px <= near.diameter_px <= alone.diameter_px + 1


@given(st.integers(0, 12), st.integers(0, 12), st.integers(0, 1000))
def test_links_are_those_that_trackpy_makes(before, after, seed):
    old, new = np.split(np.random.default_rng(seed).uniform(0, 100, (before + after, 2)), [before])
    expected = [-1] * after
    if before and after:
        (_, first), (_, second) = trackpy.link_iter([old, new], 12, link_strategy="recursive")
        expected = [first.index(label) if label in first else -1 for label in second]
    assert following._link(old, new, 12).tolist() == expected


@pytest.mark.parametrize("dtype", ["u1", "u2", "f8"])
@pytest.mark.parametrize("shape", [(9, 14), (701, 403)], ids=["one strip", "several strips"])
def test_the_frame_filters_agree_with_plain_ones(shape, dtype):
    image = np.random.default_rng(6).uniform(0, 255, shape).astype(dtype)
    around = {"footprint": [[0, 1, 0], [1, 0, 1], [0, 1, 0]], "mode": "mirror"}
    low, high = ndimage.minimum_filter(image, **around), ndimage.maximum_filter(image, **around)
    np.testing.assert_array_equal(filters.despiked(image), np.clip(image, low, high))
    for step in (1, 2, 3):
        height, width = np.array(shape) // step
        squares = image[: height * step, : width * step].reshape(height, step, width, step)
        np.testing.assert_allclose(filters.binned(image, step), squares.mean((1, 3)), rtol=1e-6)
    image = image.astype(np.float32)
    for side in (3, 6):
        filters.keep_maxima(image, side, marked := image > 100)
        highest = ndimage.grey_dilation(image, side, mode="constant")
        np.testing.assert_array_equal(marked, (image == highest) & (image > 100))


def test_tracks_do_not_depend_on_the_callers_threads_and_leave_them_as_they_were():
    frames = np.tile(film(blur=np.linspace(1, 2, 20)), (1, 5, 4))
    tables = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = threadpool_info()
            tables.append(tracked(frames).table)
            assert threadpool_info() == before
    assert len(tables[0]["size_px"]) == 20 * 100
    np.testing.assert_equal(*tables)
