from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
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
from levitune.bayes.smc import Target, log_prior, sample
from levitune.levitation import views
from levitune.levitation.following import follow
from levitune.levitation.lasting import Lasting
from levitune.levitation.science import CellScience
from levitune.levitation.settings import CellSettings
from levitune.sim.settings import Peak, Simulation
from levitune.sim.traces import TraceRig


def unfollowed(observations):
    return [with_columns(o, x_px=None, y_px=None) for o in observations]


def four_parameters(observations):
    """The one-peak posterior with the curvature held at zero, small enough for a grid."""
    full = SCIENCE.target([SCIENCE.summarise(o) for o in unfollowed(observations)])
    priors = {name: prior for name, prior in full.priors.items() if name != "curvature"}
    return Target(priors, lambda v: full.log_likelihood({**v, "curvature": 0 * v["spread"]}))


def on_a_grid(target, axes):
    z = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    log_mass = target.log_likelihood(target.values(z)) + log_prior(z)
    log_mass += sum(np.log(axis[1] - axis[0]) for axis in axes)
    return z, np.exp(log_mass - logsumexp(log_mass)), logsumexp(log_mass)


def test_the_posterior_and_evidence_agree_with_brute_force():
    target = four_parameters(observe([-4, -1, 0, 1, 3]))
    found = sample(target, np.random.default_rng(0), draws=4000)
    axes = [np.linspace(c.mean() - 7 * c.std(), c.mean() + 7 * c.std(), 22) for c in found.z.T]
    z, mass, log_evidence = on_a_grid(target, axes)
    sd = np.sqrt(mass @ (z - mass @ z) ** 2)
    assert found.log_evidence == pytest.approx(log_evidence, abs=4 * found.log_evidence_sd)
    assert (np.abs(found.z.mean(axis=0) - mass @ z) < 0.08 * sd).all()
    assert found.z.std(axis=0) == pytest.approx(sd, rel=0.06)


def test_one_experiment_leaves_two_mirror_modes_at_their_right_weights():
    """Near an end of the band one mode is partly cut off, so the weights are not a half."""
    target = four_parameters(observe([4], tracers=5, resonance_hz=3.83e6))
    found = sample(target, np.random.default_rng(0), draws=4000)
    sizes = [(4, 31), (3, 600), (4, 31), (3.5, 7)]
    z, mass, log_evidence = on_a_grid(target, [np.linspace(-r, r, n) for r, n in sizes])
    below = mass @ (target.values(z)["resonance_hz"] < 3.91e6)
    assert 0.6 < below < 0.9
    assert np.mean(found.values["resonance_hz"] < 3.91e6) == pytest.approx(below, abs=0.03)
    assert found.log_evidence == pytest.approx(log_evidence, abs=0.1)


def test_lasting_deviations_agree_with_a_dense_normal_over_all_tracks():
    summaries = [
        SCIENCE.summarise(o) for o in observe([-1, 0, 1, 2], tracers=8, clumping_half_life_s=60)
    ]
    # With no error shared within an experiment, the sites are the whole model.
    summaries = [replace(s, level=replace(s.level, sd=0.0, shift=0.0)) for s in summaries]
    labels = follow([s.tracers for s in summaries])
    columns = [
        np.concatenate([s.tracers[n] for s in summaries]) for n in ("site_mean", "site_variance")
    ]
    experiment = np.concatenate([np.full(len(label), i) for i, label in enumerate(labels)])
    good = np.isfinite(columns[1])
    mean, variance, experiment, label = (
        x[good] for x in (*columns, experiment, np.concatenate(labels))
    )
    for i, summary in enumerate(summaries):
        own = experiment == i
        weights = 1 / (variance[own] + summary.level.spread**2)
        mean[own] += summary.level.mean - np.average(mean[own], weights=weights)

    rng = np.random.default_rng(0)
    level = np.array([s.level.mean for s in summaries]) + rng.normal(0, 0.06, (30, 4))
    fresh, lasting = rng.uniform(0.12, 0.3, (2, 30))
    dense = [
        stats.multivariate_normal(
            m[experiment], np.diag(variance + e**2) + u**2 * np.equal.outer(label, label)
        ).logpdf(mean)
        for m, e, u in zip(level, fresh, lasting, strict=True)
    ]
    found = Lasting(summaries, labels).evaluate(level, 0 * level, fresh, lasting)[0]
    assert np.ptp(dense) > 5
    assert np.std(found - dense) < 0.1


def test_measuring_the_same_tracers_again_does_not_overstate_the_peak_rate():
    observations = observe(ACROSS_THE_PEAK * 2, lasting_share=0.9, clumping=False)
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
    rig, tracers, truth = TraceRig(cell, 0), [], []
    for _ in range(4):
        tracers.append(SCIENCE.summarise(rig.measure(setting(cell, 0))).tracers)
        truth.append(rig.tracer_of_particle)
    named = [
        {**t, "tracer": name, "ends_px": t["ends_px"] * np.nan}
        for t, name in zip(tracers, truth, strict=True)
    ]
    truth = np.concatenate(truth)
    for experiments in (tracers, named):
        labels = np.concatenate(follow(experiments))
        assert (np.equal.outer(labels, labels) == np.equal.outer(truth, truth)).all()


def test_the_field_map_shows_the_true_pattern():
    cell = Simulation(lasting_share=0.9, tracers=50)
    rig = TraceRig(cell, 0)
    field = views.field_map(infer([rig.measure(setting(cell, x)) for x in (-1, 0, 1)]))
    truth = rig.cell.log_field(np.stack(np.meshgrid(field.x_px, field.y_px), axis=-1) * 2.14)
    error = np.log(field.relative_strength) - (truth - truth.mean())
    assert error.std() < 0.5 * truth.std()
    assert np.mean(np.abs(error) < 3 * field.relative_sd / field.relative_strength) > 0.9


@pytest.mark.parametrize(
    ("kind", "shown"), [("stuck", "stuck"), ("slow", "outlier"), ("mislinked", "mislinked")]
)
def test_bad_tracks_are_shown_and_do_not_move_the_answer(kind, shown):
    cell = Simulation(bad_share=0.15, bad_kinds=(kind,), tracers=30, clumping=False)
    rig, observations, bad = TraceRig(cell, 0), [], []
    for x in (-2, -1, 0, 1, 2):
        observations.append(rig.measure(setting(cell, x)))
        bad += list(rig.cell.spheres.kind[rig.tracer_of_particle] == kind)
    posterior = infer(observations)
    status, bad = views.tracer_rates(posterior)["status"].to_numpy(), np.array(bad)
    assert np.mean(status[bad] == shown) > 0.5
    assert np.mean(status[~bad] == "good") > 0.97
    for name, truth in cell.truth().items():
        assert abs(score(posterior, name, truth)) < 3.5
    assert posterior.findings.parameters["spread"].median < 0.33


def test_a_clean_cell_is_one_peak_and_passes_every_check():
    posterior = infer(observe())
    assert posterior.findings.hypotheses["one_peak"] > 0.9
    assert not failed(posterior)
    for name, truth in Simulation().truth().items():
        assert abs(score(posterior, name, truth)) < 3.5


def test_a_second_peak_is_found_and_measured():
    second = Peak(peak_rate_per_s=10, resonance_hz=3.8e6, half_width_hz=2e4)
    posterior = infer(observe([-6, -1, 0, 1, 2.5, 3.5, 4.5, 6, 9], second_peak=second))
    assert posterior.findings.hypotheses["two_peaks"] > 0.99
    assert abs(score(posterior, "second_resonance_hz", 3.8e6)) < 3.5
    assert abs(score(posterior, "resonance_hz", 3.72e6)) < 3.5
    assert not failed(posterior)


def test_an_empty_band_is_called_empty():
    posterior = infer(observe(np.linspace(-73, -52, 5), resonance_hz=5e6))
    assert posterior.findings.hypotheses["no_peak"] > 0.95
    assert "no resonance" in posterior.findings.notes[0]


def test_under_drift_the_present_resonance_and_its_rate_are_reported():
    posterior = infer(observe([4, -4, 0, 1, -1, 1, -1, 1, -1], drift_hz_per_experiment=1500))
    assert "temperature" in failed(posterior)["drift"]
    assert abs(score(posterior, "resonance_hz", 3.72e6 + 8 * 1500)) < 3.5
    assert abs(score(posterior, "drift_per_experiment_hz", 1500)) < 3.5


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


def test_a_resonance_just_outside_the_band_is_not_placed_inside_it():
    posterior = infer(observe([-12, -6, -3, -1.5, -0.8, -0.4], resonance_hz=4.008e6))
    assert "above the band" in failed(posterior)["band_edge"]


def test_a_calibration_curve_undoes_a_size_that_is_not_linear_in_depth():
    fall_s = np.linspace(0, 8, 50)
    defocus_um = 6.1 * fall_s - 3
    size_px = np.where(defocus_um < 12, (defocus_um**2 / 12 + 12) / 2, defocus_um)
    science = CellScience(
        CellSettings(response={"fall_s": tuple(fall_s), "size_px": tuple(size_px)})
    )
    posterior = infer(observe(focus_um=-3, spread=0.05, noise_px=0.03), science)
    assert posterior.findings.parameters["peak_rate_per_s"].median == pytest.approx(30, rel=0.04)
    assert not failed(posterior)


def test_a_focus_on_the_node_asks_for_a_calibration():
    assert "calibrate" in failed(infer(observe([4, 0, 1, -1], focus_um=0)))["size_response"]


def test_fitted_traces_leave_only_noise():
    fits = views.trace_fits(CellSettings(), observe([1])[0])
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
    for name, truth in zip(Simulation().truth(), (15, 3.73e6, 2e4, 0.2), strict=True):
        assert abs(score(posterior, name, truth)) < 3.5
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
