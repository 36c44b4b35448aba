import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.sim.settings_of import by_particle, setting, still

from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig


def sizes(simulation, **changes):
    return by_particle(TraceRig(simulation, 0).measure(setting(**changes)), "size_px")


def test_an_observation_holds_tracks_and_the_setting_and_nothing_else():
    observation = TraceRig(Simulation(), 0).measure(setting())
    assert observation.setting == setting()
    assert set(observation.table) == {"particle", "time_s", "size_px", "x_px", "y_px"}
    expected_s = np.concatenate([np.arange(-30, 0) / 10, np.arange(100) / 200])
    assert by_particle(observation, "time_s") == pytest.approx(np.tile(expected_s, (20, 1)))


def test_a_fall_of_18_um_is_one_pixel_under_noise_of_a_tenth():
    clean, noisy = sizes(still(tracers=60)), sizes(still(tracers=60, noise_px=0.1))
    assert np.mean(clean[:, 30] - clean[:, 0]) == pytest.approx(18.3 / 18, rel=0.05)
    assert np.std(noisy - clean) == pytest.approx(0.1, rel=0.03)


def test_size_is_straight_at_the_usual_focus_and_least_in_the_focal_plane():
    fall = {"frames": 0, "release_s": 8}
    assert np.diff(sizes(still(), **fall), 2) == pytest.approx(0, abs=1e-12)
    smallest_at_s = np.argmin(sizes(still(focus_um=-12.4), **fall), axis=1) / 10
    assert smallest_at_s == pytest.approx(2.0)


def test_the_same_seed_gives_the_same_data_and_particles_are_renumbered():
    rigs = [TraceRig(Simulation(), seed) for seed in (5, 5, 6)]
    first, again, other = (rig.measure(setting()).table for rig in rigs)
    assert all(np.array_equal(first[column], again[column]) for column in first)
    assert not np.array_equal(first["size_px"], other["size_px"])
    order = rigs[0].tracer_of_particle
    rigs[0].measure(setting())
    assert not np.array_equal(order, rigs[0].tracer_of_particle)


def test_a_recording_may_lack_the_fall_and_the_release_time():
    observation = TraceRig(still(film_fall=False, report_release=False), 0).measure(setting())
    assert "release_s" not in observation.setting
    assert by_particle(observation, "size_px") == pytest.approx(sizes(still())[:, 30:])


def test_in_an_empty_band_a_second_source_lifts_tracers_that_the_probe_cannot():
    def second_experiment(**changes):
        rig = TraceRig(still(resonance_hz=5e6, **changes), 0)
        rig.measure(setting())
        rig.measure(setting())
        return rig.cell.depth_um[0]

    assert second_experiment(hold_on_resonance=True) == pytest.approx(0.2 + 6.1 * 3.495, abs=0.1)
    assert second_experiment() > 60


def test_each_kind_of_bad_track_goes_wrong_in_its_own_way():
    def bad(kind, **changes):
        return sizes(still(bad_share=1, bad_kinds=[kind], **changes), hold_s=30)

    good = sizes(still())
    assert np.ptp(bad("stuck"), axis=1) == pytest.approx(0)

    def risen(size_px):
        return (size_px[:, 30] - size_px[:, 40]) / (size_px[:, 30] - size_px[:, 0])

    assert risen(bad("slow")).max() < 0.5 * risen(good).min()
    assert bad("doublet")[:, 0].mean() > 1.2 * good[:, 0].mean()
    assert risen(bad("doublet")).min() > risen(good).max()
    bends = np.abs(np.diff(bad("mislinked", peak_rate_per_s=1e-6, start_depth_um=100), 2))
    assert set((bends > 1e-9).sum(axis=1)) == {2}


@settings(max_examples=25)
@given(
    tracers=st.integers(0, 40),
    side_px=st.integers(64, 600),
    bad_share=st.floats(0, 1),
    log_rate=st.floats(-10, 10),
    frames=st.integers(0, 50),
    release_s=st.floats(0.01, 30),
)
def test_any_cell_gives_finite_tracks_inside_the_frame(
    tracers, side_px, bad_share, log_rate, frames, release_s
):
    simulation = Simulation(
        tracers=tracers,
        frame_px=(side_px, 200),
        bad_share=bad_share,
        peak_rate_per_s=np.exp(log_rate),
        clumping_half_life_s=20,
    )
    rig = TraceRig(simulation, 0)
    for _ in range(3):
        table = rig.measure(setting(frames=frames, release_s=release_s)).table
        assert np.isfinite(table["size_px"]).all()
        assert ((table["x_px"] > 0) & (table["x_px"] < side_px) & (table["y_px"] < 200)).all()
