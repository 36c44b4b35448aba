import numpy as np
import pytest
from tests.sim.settings_of import by_particle, setting, still

from levitune.sim.cell import Cell
from levitune.sim.response import describe
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig
from levitune.sim.virtual import VirtualRig


def test_an_amplitude_acts_as_a_peak_rate_scaled_by_its_power():
    weaker = TraceRig(still(voltage_exponent=1.8), 0).measure(setting(amplitude_vpp=2.5))
    scaled = TraceRig(still(peak_rate_per_s=30 * 0.5**1.8), 0).measure(setting())
    assert by_particle(weaker, "size_px") == pytest.approx(by_particle(scaled, "size_px"))


def test_the_warm_up_settles_whether_or_not_the_cell_is_driven():
    rig = TraceRig(still(warm_up_hz=40e3, warm_up_s=600, pause_s=300), 0)
    elapsed_s = [rig.measure(setting()).elapsed_s for _ in range(3)][-1]
    assert elapsed_s == pytest.approx(600 + 3 * 5.495)
    assert rig.cell.resonance_hz - 3.72e6 == pytest.approx(40e3 * (1 - np.exp(-elapsed_s / 600)))


def test_the_drive_heats_as_its_amplitude_squared_and_the_cell_cools_again():
    rig = VirtualRig(still(heating_hz=100, heating_s=100, frame_px=(96, 96), tracers=1), 0)
    rig.tune(3.72e6)
    rig.set_amplitude(10)
    rig.switch(True)
    rig.advance_to(200)
    warm_hz = 400 * (1 - np.exp(-2))
    assert rig.cell.resonance_hz - 3.72e6 == pytest.approx(warm_hz, rel=1e-3)
    rig.switch(False)
    rig.advance_to(300)
    assert rig.cell.resonance_hz - 3.72e6 == pytest.approx(warm_hz / np.e, rel=1e-3)


def test_the_wander_is_a_random_walk_that_depends_on_the_time_alone():
    simulation = still(wander_hz=3e3, tracers=1)
    cell, other, places_hz = Cell(simulation, 0), Cell(simulation, 0), []
    for _ in range(400):
        cell.drift(np.array([900.0]))
        places_hz.append(cell.resonance_hz)
    other.drift(np.array([400 * 900.0]))
    assert np.diff(places_hz).std() == pytest.approx(1.5e3, rel=0.12)
    assert other.resonance_hz == cell.resonance_hz


def test_the_truth_is_the_top_of_the_warm_cell_s_curve():
    cell = Cell(Simulation(spread=0, warm_up_hz=52.08e3, warm_up_s=1), 0)
    cell.wait(60)
    found = describe(lambda frequency_hz: cell.rates_per_s(frequency_hz)[:, 0], 3.77e6, 20e3)
    assert cell.warming_k == pytest.approx(10)
    assert cell.truth() == pytest.approx(dict(found) | {"spread": 0}, rel=1e-4)
    assert found.half_width_hz == pytest.approx(20e3 * np.exp(0.04), rel=1e-4)
    assert found.peak_rate_per_s == pytest.approx(30 * np.exp(0.21 - 0.05 - 0.05), rel=1e-4)
    assert cell.energy_share(found.resonance_hz) == pytest.approx(np.exp(-0.05), rel=1e-4)
