"""From one experiment's sizes to its mean rate."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from tests.levitation.experiments import SCIENCE, observe, setting, with_columns

from levitune.base.errors import InputError
from levitune.bayes.contract import Observation, Unusable
from levitune.levitation.geometry import Geometry
from levitune.levitation.pooling import pool
from levitune.levitation.reduce import focus
from levitune.levitation.reduce.bins import Bins
from levitune.levitation.reduce.statuses import GOOD, STUCK
from levitune.levitation.size_response import TERMS, SizeResponse
from levitune.resonance.measurements import AT_LEAST, AT_MOST
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig


@settings(max_examples=25)
@given(falling=st.integers(0, 200), probing=st.integers(3, 400), hz=st.floats(8, 180))
def test_the_shake_of_a_bin_is_the_mean_of_its_frames(falling, probing, hz):
    time_s = np.r_[np.arange(-falling, 0) / 10, np.arange(probing) / 730]
    bins, lag = Bins.of(time_s), 2 * np.pi * hz * np.abs(np.subtract.outer(time_s, time_s))
    dense = bins.sum(bins.sum(np.exp(-lag / 24) * np.cos(lag)).T) / np.outer(
        bins.frames, bins.frames
    )
    assert bins.frames.sum() == len(time_s)
    assert focus.shake(bins, hz) == pytest.approx(dense, abs=1e-8)


@pytest.mark.parametrize("half_widths", [0, 3, 15])
def test_rate_noise_and_onset_are_learned(half_widths):
    cell = Simulation(
        cell="textbook", noise_px=0.04, gain_px_per_um=-0.09, onset_delay_s=0.045, onset_jitter_s=0
    )
    rig = TraceRig(cell, 4)
    summary = SCIENCE.summarise(rig.measure(chosen := setting(cell, half_widths)))
    truth = rig.cell.rates_per_s(np.array([chosen["frequency_hz"]]))[0, rig.tracer_of_particle]
    low, _, high = summary.tracks.quantiles_per_s
    assert np.mean((low < truth) & (truth < high)) >= 0.7
    assert summary.noise_px == pytest.approx(0.04, rel=0.06)
    if half_widths < 15:  # a weak field shows only the rate times the depth below its node
        assert np.log(summary.rate_per_s) == pytest.approx(np.log(truth).mean(), abs=0.04)
    if half_widths == 0:
        assert summary.onset_s == pytest.approx(0.045, abs=1e-3)


def true_log_rate(rig, chosen):
    """The mean over the tracers of the latest experiment."""
    rates = rig.cell.rates_per_s(np.array([chosen["frequency_hz"]]))
    return np.log(rates[0, rig.tracer_of_particle]).mean()


def test_slow_tracers_that_the_hold_left_deeper_do_not_bias_a_weak_rate():
    errors = []
    for seed in range(24):
        cell = Simulation(peak_rate_per_s=4, spread=0.5, sinking_error=0.03, noise_px=0.05)
        rig, chosen = TraceRig(cell, seed), setting(cell, 1, release_s=4.8, hold_s=6)
        rate_per_s = SCIENCE.summarise(rig.measure(chosen)).rate_per_s
        errors.append(np.log(rate_per_s) - true_log_rate(rig, chosen))
    assert abs(np.mean(errors)) < 2.5 * stats.sem(errors) < 0.04


@pytest.mark.parametrize("seed", range(5))
def test_a_precise_camera_with_a_curved_response_and_an_unsteady_focus_gives_no_wild_rate(seed):
    cell = Simulation(noise_px=0, peak_rate_per_s=10 + 15 * seed, focus_shake_hz=20 + 10 * seed)
    rig, rng, summaries, truth = TraceRig(cell, seed), np.random.default_rng(seed), [], []
    for half_widths in (0, 1, -1, 0.5, 2, -2):
        observation = rig.measure(chosen := setting(cell, half_widths, release_s=6.4))
        size_px = np.hypot(2.5, observation.table["size_px"] - 4.5)
        size_px += rng.normal(0, 0.006, len(size_px))
        summaries.append(SCIENCE.summarise(with_columns(observation, size_px=size_px)))
        truth.append(true_log_rate(rig, chosen))
    found = pool(summaries, SCIENCE.settings, Geometry.of(SCIENCE.settings)).measurements
    assert sum(summary.spikes for summary in summaries) == 0
    assert found.log_rate == pytest.approx(truth, abs=0.2)


def test_a_shaking_focus_is_measured_and_not_taken_for_the_cameras_noise():
    cell = Simulation(focus_shake_um=2.0, focus_shake_hz=45, noise_px=0.03)
    summary = SCIENCE.summarise(TraceRig(cell, 0).measure(setting(cell, 1)))
    assert summary.noise_px == pytest.approx(0.03, rel=0.15)
    assert 1 < summary.focus.shake_um < 4
    assert 30 < summary.focus.shake_hz < 70


def test_the_answer_does_not_depend_on_units_offsets_or_row_order():
    (observation,) = observe([1])
    order = np.random.default_rng(0).permutation(len(observation.table["size_px"]))
    changed = with_columns(observation, size_px=500 - 37 * observation.table["size_px"])
    changed = with_columns(changed, **{name: x[order] for name, x in changed.table.items()})
    first, second = (SCIENCE.summarise(o).rate for o in (observation, changed))
    assert second.log_rate == pytest.approx(first.log_rate, abs=2e-3)
    assert second.variance == pytest.approx(first.variance, rel=1e-2)


def test_a_rise_faster_than_the_frames_gives_a_lower_limit():
    cell = Simulation(peak_rate_per_s=400)
    limit = SCIENCE.summarise(TraceRig(cell, 0).measure(setting(cell, 0, frame_rate_hz=10))).rate
    assert limit.side == AT_LEAST
    assert np.log(10) < limit.log_rate < np.log(400) - 2 * limit.variance**0.5


def test_tracers_that_go_on_sinking_give_an_upper_limit():
    limit = SCIENCE.summarise(observe([100], cell="textbook")[0]).rate
    assert limit.side == AT_MOST
    assert np.log(30 / 100**2) < limit.log_rate < np.log(0.15)


@pytest.mark.parametrize("seed", range(6))
def test_tracers_that_stay_put_are_in_a_weak_field_and_not_at_the_node_of_a_strong_one(seed):
    cell = Simulation(peak_rate_per_s=0.35, hold_on_resonance=True, focus_shake_um=1.5)
    rig = TraceRig(cell, seed)
    summary = SCIENCE.summarise(rig.measure(setting(cell, 0, hold_s=0.01)))
    assert 0.15 < summary.rate_per_s < 0.8


def test_a_wild_frame_changes_nothing():
    (observation,) = observe([0])
    size_px = observation.table["size_px"].copy()
    size_px[[45, 700, 1500]] += 25
    clean, spiked = (
        SCIENCE.summarise(with_columns(observation, size_px=s))
        for s in (observation.table["size_px"], size_px)
    )
    assert spiked.spikes == 3
    assert spiked.rate_per_s == pytest.approx(clean.rate_per_s, rel=0.01)


def test_gaps_and_tracks_that_end_early_cost_only_their_frames():
    (observation,) = observe([1])
    table, rng = observation.table, np.random.default_rng(0)
    kept = (rng.random(len(table["time_s"])) > 0.2) & (
        (table["particle"] > 4) | (table["time_s"] < 0.1)
    )
    gappy = with_columns(observation, **{name: column[kept] for name, column in table.items()})
    whole, part = (SCIENCE.summarise(o) for o in (observation, gappy))
    assert part.rate_per_s == pytest.approx(whole.rate_per_s, rel=0.08)
    assert (part.tracks.status == GOOD).sum() >= 19


def test_experiments_with_nothing_to_learn_from_say_why():
    (observation,) = observe([0])
    with pytest.raises(Unusable, match="no tracer was followed"):
        SCIENCE.summarise(
            with_columns(observation, **{k: v[:0] for k, v in observation.table.items()})
        )
    with pytest.raises(Unusable, match=r"nothing lifted the tracers.*band_hz.*amplitude"):
        SCIENCE.summarise(observe([0], bad_share=1, bad_kinds=("stuck",))[0])
    with pytest.raises(Unusable, match="after the field came on"):
        SCIENCE.summarise(with_columns(observation, time_s=observation.table["time_s"] - 1))


def test_too_many_distinct_times_are_refused():
    rows = np.arange(30_000)
    table = {"particle": rows % 3, "time_s": rows / 100, "size_px": np.sin(rows)}
    with pytest.raises(InputError, match="limits"):
        SCIENCE.summarise(Observation({"frequency_hz": 3.7e6}, table))


def test_tracks_whose_size_is_exactly_constant_are_stuck():
    (observation,) = observe([1])
    size_px = np.where(observation.table["particle"] < 2, 5.0, observation.table["size_px"])
    clean, stuck = (
        SCIENCE.summarise(o) for o in (observation, with_columns(observation, size_px=size_px))
    )
    assert list(stuck.tracks.status[:3]) == [STUCK, STUCK, GOOD]
    assert stuck.rate_per_s == pytest.approx(clean.rate_per_s, rel=0.06)


def test_the_bends_that_a_wander_mimics_are_those_fitted_to_random_walks():
    response, fall_s = SizeResponse.of(None, 3.0), np.linspace(0, 7.5, 51)
    steps = np.random.default_rng(0).normal(0, 0.15**0.5, (51, 4000))
    height, _, bends = response(fall_s, np.zeros(TERMS))
    fitted = np.linalg.lstsq(np.c_[np.ones(51), height, bends], steps.cumsum(axis=0))[0][2:]
    expected = response.bends_by_wander()
    assert np.cov(fitted) == pytest.approx(expected, abs=0.05 * expected.max())
    assert fitted.var(axis=1) == pytest.approx(expected.diagonal(), rel=0.1)
