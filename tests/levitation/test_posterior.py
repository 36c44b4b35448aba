from dataclasses import replace

import numpy as np
import pytest
from tests.levitation.experiments import (
    ACROSS_THE_PEAK,
    SCIENCE,
    failed,
    infer,
    observe,
    score,
    setting,
    with_columns,
)

from levitune.bayes.contract import Observation
from levitune.levitation import views
from levitune.levitation.science import CellScience
from levitune.levitation.settings import CellSettings
from levitune.resonance.settings import PARAMETERS
from levitune.resonance.tracers.following import Sightings, follow
from levitune.sim.response import truth
from levitune.sim.settings import Peak, Simulation
from levitune.sim.stack import Stack
from levitune.sim.traces import TraceRig


def unfollowed(observations):
    return [with_columns(o, x_px=None, y_px=None) for o in observations]


def test_measuring_the_same_tracers_again_does_not_overstate_the_peak_rate():
    observations = observe(ACROSS_THE_PEAK * 2, cell="textbook", lasting_share=0.9, clumping=False)
    followed, fresh = infer(observations), infer(unfollowed(observations))
    peak, resonance = (
        [p.findings.parameters[n].sd for p in (followed, fresh)]
        for n in ("peak_rate_per_s", "resonance_hz")
    )
    assert abs(score(followed, "lasting_share", 0.9)) < 3.5
    assert peak[0] / 30 > 0.04  # twenty tracers cannot do better than 0.25 × √(0.9 / 20)
    assert peak[0] > 1.3 * peak[1]
    assert resonance[0] < 0.6 * resonance[1]
    assert any("could be followed" in note for note in fresh.findings.notes)


def test_tracers_are_recognised_by_place_or_by_name():
    cell = Simulation(sideways_speed_um_s=1.5, clumping_half_life_s=100)
    rig, tracers, spheres = TraceRig(cell, 0), [], []
    for _ in range(4):
        tracers.append(SCIENCE.summarise(rig.measure(setting(cell, 0))).deviations.sightings)
        spheres.append(rig.tracer_of_particle)
    named = [Sightings(name, t.ends_px * np.nan) for t, name in zip(tracers, spheres, strict=True)]
    spheres = np.concatenate(spheres)
    for experiments in (tracers, named):
        labels = np.concatenate(follow(experiments))
        assert (np.equal.outer(labels, labels) == np.equal.outer(spheres, spheres)).all()


def test_the_field_map_shows_the_true_pattern():
    cell = Simulation(lasting_share=0.9, tracers=50)
    rig = TraceRig(cell, 0)
    field = views.field_map(infer([rig.measure(setting(cell, x)) for x in (-1, 0, 1)]))
    pattern = rig.cell.log_field(np.stack(np.meshgrid(field.x_px, field.y_px), axis=-1) * 2.14)
    error = np.log(field.relative_strength) - (pattern - pattern.mean())
    assert error.std() < 0.5 * pattern.std()
    assert np.mean(np.abs(error) < 3 * field.relative_sd / field.relative_strength) > 0.9


@pytest.mark.parametrize(
    ("kind", "shown"), [("stuck", "stuck"), ("slow", "outlier"), ("mislinked", "mislinked")]
)
def test_bad_tracks_are_shown_and_do_not_move_the_answer(kind, shown):
    cell = Simulation(
        cell="textbook", bad_share=0.15, bad_kinds=(kind,), tracers=30, clumping=False
    )
    rig, observations, bad = TraceRig(cell, 0), [], []
    for x in (-2, -1, 0, 1, 2):
        observations.append(rig.measure(setting(cell, x)))
        bad += list(rig.cell.spheres.kind[rig.tracer_of_particle] == kind)
    posterior = infer(observations)
    status, bad = views.tracer_rates(posterior)["status"].to_numpy(), np.array(bad)
    assert np.mean(status[bad] == shown) > 0.5
    assert np.mean(status[~bad] == "good") > 0.97
    for name, value in truth(cell).items():
        assert abs(score(posterior, name, value)) < 3.5
    assert posterior.findings.parameters["spread"].median < 0.33


@pytest.mark.parametrize(
    "cell",
    [
        {},
        {"cell": "textbook"},
        {"stack": Stack(piezo_um=700, reflector="below"), "floor_share": 0.03},
    ],
)
def test_a_clean_cell_is_one_peak_and_passes_every_check(cell):
    posterior = infer(observe((9, -9, *ACROSS_THE_PEAK), **cell))
    assert posterior.findings.hypotheses["one_peak"] > 0.9
    assert not failed(posterior)
    for name, value in truth(Simulation()).items():
        assert abs(score(posterior, name, value)) < 3.5


def test_a_second_peak_is_found_and_measured():
    second = Peak(peak_rate_per_s=10, resonance_hz=3.8e6, half_width_hz=2e4)
    posterior = infer(observe([-6, -1, 0, 1, 2.5, 3.5, 4.5, 6, 9], second_peak=second))
    assert posterior.findings.hypotheses["two_peaks"] > 0.99
    assert abs(score(posterior, "second_resonance_hz", 3.8e6)) < 3.5
    assert abs(score(posterior, "resonance_hz", 3.72e6)) < 3.5
    assert not failed(posterior)


def test_an_empty_band_is_called_empty():
    posterior = infer(
        observe(np.linspace(-74, -51, 12), resonance_hz=5e6, cell="textbook", floor_share=0.01)
    )
    assert posterior.findings.hypotheses["no_peak"] > 0.95
    assert "No resonance was seen" in failed(posterior)["resonance_seen"]
    assert not posterior.findings.parameters
    assert not posterior.findings.derived


def test_without_any_measured_rate_there_are_no_numbers():
    science = CellScience(CellSettings(search={"band_hz": (1e6, 1e7)}))
    posterior = infer(observe([-120, 150], cell="textbook"), science)
    assert "no experiment measured a rate" in failed(posterior)["resonance_seen"]
    assert not posterior.findings.parameters
    assert not posterior.samples


def test_a_field_that_barely_lifts_the_tracers_fails_a_check():
    observations = observe([2, 0, 1, -1, -2, 6, -6], peak_rate_per_s=1.2)
    assert "amplitude" in failed(infer(observations))["hold"]


def test_a_weak_peak_counts_as_seen_while_a_stronger_one_could_hide_elsewhere():
    posterior = infer(observe([2, 0, 1, -1, -2], peak_rate_per_s=1.2))
    assert posterior.findings.hypotheses["two_peaks"] > 0.3
    assert "resonance_seen" not in failed(posterior)


def test_what_the_designer_asked_of_the_hold_does_not_enter_the_answer():
    observations = observe([4, 0, 1, -1])
    told = ("frequency_hz", "release_s")
    as_table = [replace(o, setting={key: o.setting[key] for key in told}) for o in observations]
    assert infer(as_table).findings.parameters == infer(observations).findings.parameters


def test_a_drive_that_jumps_about_fails_the_line_shape():
    peaks = zip([-3, -2, -1, -0.5, 0, 0.5, 1, 2, 3], [30, 12] * 5, strict=False)
    observations = [observe([x], seed=i, peak_rate_per_s=p)[0] for i, (x, p) in enumerate(peaks)]
    assert "line_shape" in failed(infer(observations))


def test_a_spread_that_changes_fails_its_check():
    observations = observe([-2, 0, 2], spread=0.1) + observe([1], seed=1, spread=0.6)
    assert "experiment 4" in failed(infer(observations))["spread"]


def test_an_oscillating_size_fails_the_trace_shape():
    first, second = observe([0, 3])
    wobble = 0.15 * np.sin(2.5 * second.table["time_s"] * 2)
    second = with_columns(second, size_px=second.table["size_px"] + wobble)
    assert "experiment 2" in failed(infer([first, second]))["trace_shape"]


def test_a_cell_full_of_stuck_beads_fails_its_check():
    observations = observe([-1, 0, 1], bad_share=0.45, bad_kinds=("stuck", "slow"), tracers=120)
    assert "bad_tracks" in failed(infer(observations))


@pytest.mark.parametrize("seed", range(4))
def test_a_resonance_just_outside_the_band_is_not_placed_inside_it(seed):
    posterior = infer(observe([-12, -6, -3, -1.5, -0.8, -0.4], seed, resonance_hz=4.008e6))
    assert "above the band" in failed(posterior)["band_edge"]


def test_a_calibration_curve_undoes_a_size_that_is_not_linear_in_depth():
    fall_s = np.linspace(0, 8, 50)
    defocus_um = 6.1 * fall_s - 3
    size_px = np.where(defocus_um < 12, (defocus_um**2 / 12 + 12) / 2, defocus_um)
    science = CellScience(
        CellSettings(response={"fall_s": tuple(fall_s), "size_px": tuple(size_px)})
    )
    posterior = infer(observe(cell="textbook", focus_um=-3, spread=0.05, noise_px=0.03), science)
    assert posterior.findings.parameters["peak_rate_per_s"].median == pytest.approx(30, rel=0.04)
    assert list(failed(posterior)) == ["size_response"]  # since a real focus would not stay put


def test_a_stale_calibration_is_named_and_does_not_mislead():
    calibrated = CellScience(CellSettings(response={"fall_s": (0, 8), "size_px": (0, 1)}))
    fresh, stale = (infer(observe(focus_um=um, noise_px=0.04), calibrated) for um in (20, 0))
    assert not any("stale" in note for note in fresh.findings.notes)
    assert any("calibration is stale" in note for note in stale.findings.notes)
    assert stale.findings.hypotheses["one_peak"] > 0.5
    for name, value in truth(Simulation()).items():
        assert abs(score(stale, name, value)) < 3.5


def test_a_focus_on_the_node_asks_for_a_calibration():
    assert "calibrate" in failed(infer(observe([4, 0, 1, -1], focus_um=0)))["size_response"]


def test_fitted_traces_leave_only_noise():
    fits = views.trace_fits(CellSettings(), observe([1], focus_shake_um=0)[0])
    assert (fits["size_px"] - fits["fit_px"]).std() == pytest.approx(0.1, rel=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_plain_exponentials_with_no_fall_give_their_rates(seed):
    """The supplement's own kind of data: only the rise, with the same amplitude at every rate."""
    rng, observations = np.random.default_rng(seed), []
    for frequency_hz in np.linspace(3.65e6, 3.79e6, 7):
        typical = 15 / (1 + ((frequency_hz - 3.73e6) / 2e4) ** 2)
        time_s, rates = np.arange(100) / (20 * typical), typical * rng.lognormal(0, 0.2, (15, 1))
        table = {
            "particle": np.repeat(np.arange(15), 100),
            "time_s": np.tile(time_s, 15),
            "size_px": rng.normal(5 + np.exp(-rates * time_s), 0.05).ravel(),
        }
        observations.append(Observation({"frequency_hz": frequency_hz}, table))
    posterior = infer(observations)
    for name, value in zip(PARAMETERS, (15, 3.73e6, 2e4, 0.2), strict=True):
        assert abs(score(posterior, name, value)) < 3.5
    assert not failed(posterior)


def test_a_recording_that_starts_during_the_hold_needs_no_release_time():
    rng, observations = np.random.default_rng(0), []
    for observation in observe([-3, -1, 0, 1, 3], report_release=False, clumping=False):
        table = {name: x.reshape(20, -1) for name, x in observation.table.items()}
        held = {name: np.repeat(x[:, :1], 20, axis=1) for name, x in table.items()}
        held["time_s"] = held["time_s"] - np.linspace(2, 0.1, 20)
        at_the_node = np.polyfit(table["time_s"][0, :30] + 3, table["size_px"][:, :30].T, 1)[1]
        held["size_px"] = rng.normal(at_the_node[:, None], 0.1, (20, 20))
        whole = {name: np.hstack([held[name], table[name]]).ravel() for name in table}
        observations.append(with_columns(observation, **whole))
    posterior = infer(observations)
    assert abs(score(posterior, "peak_rate_per_s", 30)) < 3.5
    assert not failed(posterior)


def test_beads_of_one_size_do_not_widen_a_small_spread():
    """After a long fall, the reduction takes a fast bead to be a large one that sank further."""
    cell = Simulation(spread=0.1, lasting_share=0, diameter_spread=0, tracers=60, clumping=False)
    rig = TraceRig(cell, 0)
    found = infer([rig.measure(setting(cell, x, release_s=6.4)) for x in (0, 1, -1, 0.5, -0.5, 2)])
    assert found.findings.parameters["spread"].median == pytest.approx(0.1, rel=0.08)
