from dataclasses import replace

import numpy as np
import pytest
from tests.holding.trace_hold import TraceHold, known

from levitune.base.errors import RunError
from levitune.levitation.holding.values import HoldSettings, Target
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

WARMING = {"warm_up_hz": 60e3, "warm_up_s": 900, "wander_hz": 3e3}


def hold_on(duration_s, cell=None, **how):
    rig = TraceRig(Simulation(**{"clumping": False} | (cell or {})), seed=0)
    return TraceHold(rig, known(Simulation()), duration_s, **how)


def shares(steps):
    return np.array([step.share_of_top for step in steps])


def lose_tracers(hold):
    hold.rig.cell.isolated = lambda: np.empty(0, np.intp)


def test_it_follows_a_warm_up_within_the_limits_on_time_and_drop():
    hold = hold_on(1500, WARMING, limits=HoldSettings(probe_share=0.015, max_drop_um=22)).run()
    assert hold.rig.cell.resonance_hz > 3.72e6 + 2 * 20e3
    assert np.mean(shares(hold.steps) > 0.9) > 0.9
    assert 0.007 < hold.probing_s / 1500 <= 0.015
    assert 8 < np.median(hold.drops_um) < 22


def test_a_new_energy_is_reached_and_one_beyond_the_limit_is_capped():
    hold = hold_on(3600, {"voltage_exponent": 1.7}, target=Target(energy_j_m3=2.5)).run(400)
    assert hold.steps[-1].energy_share == pytest.approx(0.25, rel=0.1)
    hold.target = Target(energy_j_m3=100)
    steering = hold.run(420).steps[-1].steering
    assert steering.amplitude_vpp == 10 < steering.needed_vpp


@pytest.mark.parametrize("more", [Target(energy_j_m3=20), Target(amplitude_vpp=9)])
def test_without_tracers_it_says_so_goes_on_by_prediction_and_never_raises_the_amplitude(more):
    hold = hold_on(7200, WARMING, target=Target(energy_j_m3=10)).run(300)
    lose_tracers(hold)
    seen, hold.target = hold.run(600).steps[-1].steering, more
    tried, later = len(hold.probes), len(hold.steps)
    steerings = [step.steering for step in hold.run(1200).steps[later:]]
    assert {steering.sight for steering in [seen, *steerings]} == {"blind"}
    assert max(steering.amplitude_vpp for steering in steerings) <= seen.amplitude_vpp
    assert steerings[-1].frequency_hz > seen.frequency_hz + 3e3
    assert steerings[-1].expected.resonance_hz.sd > 1.5 * seen.expected.resonance_hz.sd
    assert 0 < len(hold.probes) - tried < 5


def test_a_thermometer_stands_in_for_probes_and_its_glitches_are_passed_over():
    hold = hold_on(3600, WARMING, limits=HoldSettings(thermometer="lab:read")).run(300)
    probes, read = len(hold.probes), hold.read_thermometer
    hold.read_thermometer = lambda: 85.0 if len(hold.steps) == 50 else read()
    hold.run(1200, may_probe=False)
    assert len(hold.probes) == probes
    assert shares(hold.steps[30:]).min() > 0.85


def test_a_jump_of_the_resonance_is_noticed_and_followed():
    hold = hold_on(7200, {"heating_hz": 1, "heating_s": 1e9}).run(300)
    hold.rig.cell._warming._heat_hz = -50e3
    assert shares(hold.run(1200).steps[-20:]).min() > 0.9


@pytest.mark.parametrize(
    "today",
    [
        {"resonance_hz": 3.76e6},
        {"resonance_hz": 3.6e6, "half_width_hz": 28e3, "peak_rate_per_s": 15},
    ],
)
def test_from_yesterday_s_calibration_it_finds_the_resonance_first(today):
    hold = hold_on(60, today, age_s=86400).run()
    assert hold.searches >= 3
    assert shares(hold.steps).min() > 0.85


def test_it_says_when_it_cannot_find_the_resonance_again():
    lose_tracers(hold := hold_on(60, age_s=86400))
    with pytest.raises(RunError, match="could not be found again"):
        hold.run()


def test_the_state_is_all_that_a_step_depends_on():
    straight, stored = hold_on(3600, WARMING).run(100), hold_on(3600, WARMING).run(100)
    stored.state = type(stored.state).read(stored.state.arrays())
    stored.holder = replace(stored, rig=straight.rig).holder
    assert stored.run(200).steps == straight.run(200).steps
