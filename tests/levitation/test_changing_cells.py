"""Cells that move in time, are driven at several amplitudes, or were calibrated before."""

from dataclasses import replace

import numpy as np
import pytest
from tests.levitation.experiments import failed, infer, observe, score, setting

from levitune.base.errors import InputError
from levitune.levitation import conditions, views
from levitune.levitation.methods import cell_science
from levitune.levitation.settings import CellSettings
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

FLANKS = (4, -4, 0, 1, -1, 1, -1, 1, -1)


def science(**settings):
    return cell_science(CellSettings(**settings))


def following(**simulation):
    """Each probe is placed on the resonance as it is by then, as a designer's would be."""
    rig = TraceRig(cell := Simulation(**simulation), 0)
    observations = [
        rig.measure(setting(cell.model_copy(update={"resonance_hz": rig.cell.resonance_hz}), x))
        for x in FLANKS
    ]
    return observations, rig.cell.truth()


def test_a_warm_up_that_settles_is_followed_and_is_no_failure():
    observations, truth = following(warm_up_hz=2e4, warm_up_s=25)
    posterior = infer(observations)
    assert not failed(posterior)
    assert all(abs(score(posterior, name, value)) < 3 for name, value in truth.items())
    assert posterior.findings.parameters["resonance_hz"].sd < 1500
    moved_hz = 2e4 * -np.diff(np.exp([-observations[i].elapsed_s / 25 for i in (0, -1)]))[0]
    assert abs(score(posterior, "resonance_shift_hz", moved_hz)) < 3
    assert "has moved by +" in " ".join(posterior.findings.notes)
    shown = views.referred_rates(posterior).groupby("experiment").frequency_hz.first()
    assert shown[4] - observations[3].setting["frequency_hz"] > 1500


def test_a_steady_drift_is_given_by_the_experiment_and_by_the_second():
    observations = observe(FLANKS, drift_hz_per_experiment=1500)
    posterior, lasted_s = (
        infer(observations),
        observations[-1].elapsed_s - observations[0].elapsed_s,
    )
    assert abs(score(posterior, "resonance_hz", 3.72e6 + 8 * 1500)) < 3
    assert abs(score(posterior, "drift_per_experiment_hz", 1500)) < 3
    assert abs(score(posterior, "drift_hz_per_s", 8 * 1500 / lasted_s)) < 3
    untimed = infer([replace(o, elapsed_s=None) for o in observations]).findings.derived
    assert "resonance_shift_hz" in untimed
    assert "drift_hz_per_s" not in untimed


def test_a_drift_that_outruns_the_experiments_fails_its_check():
    observations, _ = following(
        warm_up_hz=1e6, warm_up_s=4000, pause_s=60, per_kelvin={"resonance": 0.1}
    )
    assert "too fast to follow" in failed(infer(observations))["drift"]


def test_the_time_that_a_run_stood_still_counts():
    first, second = observe([0, 1])
    resumed = [
        replace(o, setting=o.setting | {conditions.CLOCK: time_s})
        for o, time_s in ((first, 1.8e9), (second, 1.8e9 + 5e4))
    ]
    assert conditions.times_s(resumed).tolist() == [0, 5e4]
    assert conditions.times_s([first, resumed[1]])[1] == second.elapsed_s - first.elapsed_s


@pytest.fixture(scope="module")
def mixed():
    rig = TraceRig(cell := Simulation(voltage_exponent=1.7, reference_vpp=6.0), 0)
    drives = zip((0, 1, -1, 0, 1, -1, 3), (6, 6, 6, 2, 2, 2, 4), strict=True)
    return [
        rig.measure(setting(cell, x, amplitude_vpp=vpp, frame_rate_hz=60 * vpp))
        for x, vpp in drives
    ]


def test_mixed_amplitudes_give_the_exponent_and_results_at_the_largest(mixed):
    posterior = infer(mixed, science(search={"wanted_energy_j_m3": 3}))
    found = posterior.findings.derived
    assert abs(score(posterior, "voltage_exponent", 1.7)) < 3 > found["voltage_exponent"].sd / 0.03
    assert abs(score(posterior, "peak_rate_per_s", 30)) < 3
    # 10.265 J/m³ gives 32.208 /s far from walls, and these add 12% to the drag.
    wanted_vpp = 6 * (3 / (10.265 * 30 / 32.208 * 1.12)) ** (1 / 1.7)
    assert abs(score(posterior, "wanted_amplitude_vpp", wanted_vpp)) < 2
    assert "at 6 Vpp" in " ".join(posterior.findings.notes)
    assert not failed(posterior)


def test_the_published_method_refuses_mixed_amplitudes(mixed):
    with pytest.raises(InputError, match="amplitudes differ"):
        infer(mixed, science(method="published"))


def test_given_a_range_the_designer_tries_the_amplitude_that_it_lacks():
    ranged = science(search={"amplitude_vpp": (2, 5)})
    strong = [replace(o, setting=o.setting | {"amplitude_vpp": 5}) for o in observe()]
    chosen = ranged.design(infer(strong, ranged), np.random.default_rng(0)).setting
    assert (chosen["amplitude_vpp"], chosen["hold_amplitude_vpp"]) == (2, 5)


@pytest.fixture(scope="module")
def earlier():
    return views.as_earlier(infer(observe()), 5.0, "monday")


def test_an_earlier_calibration_and_two_flanks_give_the_whole_peak(earlier):
    today = observe([-0.7, 1], seed=1, resonance_hz=3.735e6)
    cold, warm = (infer(today, science(earlier=each)) for each in (None, earlier))
    assert abs(score(warm, "resonance_hz", 3.735e6)) < 3
    widths = [each.findings.parameters["half_width_hz"] for each in (cold, warm)]
    assert widths[1].q95 - widths[1].q05 < (widths[0].q95 - widths[0].q05) / 3
    assert "monday is part of the prior" in " ".join(warm.findings.notes)


def test_an_earlier_calibration_of_another_cell_is_abandoned(earlier):
    other = {"resonance_hz": 3.73e6, "half_width_hz": 4.5e4, "peak_rate_per_s": 12}
    posterior = infer(observe([-3, -1, 0, 1, 3], **other), science(earlier=earlier))
    assert all(abs(score(posterior, name, value)) < 3 for name, value in other.items())
    assert "monday disagrees" in " ".join(posterior.findings.notes)


def test_an_earlier_rate_is_scaled_to_todays_amplitude(earlier):
    then, now = earlier.prior.peak_rate_per_s, earlier.at(10.0).prior.peak_rate_per_s
    assert now.median == pytest.approx(4 * then.median)
    assert now.log_sd > then.log_sd
