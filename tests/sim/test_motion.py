import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from tests.sim.settings_of import setting, still

from levitune.sim.cell import Cell
from levitune.sim.sequence import frame_times_s, perform

SPEED_UM_S = 6.1
DIFFUSIVITY_UM2_S = 0.02863  # kT / 6πηr at 293.15 K, 1 mPa·s and 7.5 µm


def lorentzian(frequency_hz, peak=30.0):
    return peak / (1 + ((frequency_hz - 3.72e6) / 20e3) ** 2)


def solved(depth_um, rate, frequency_hz, times_s):
    k = 2 * np.pi * frequency_hz / 1482e6

    def slope(_, depth):
        return SPEED_UM_S - rate * np.sin(2 * k * depth) / (2 * k)

    span = (0, times_s[-1])
    return solve_ivp(slope, span, [depth_um], "LSODA", times_s, rtol=1e-10, atol=1e-10).y[0]


@settings(max_examples=40)
@given(log_rate=st.floats(-7, 8), depth_um=st.floats(0, 70), step_s=st.floats(1e-3, 0.3))
def test_depth_follows_the_equation_of_motion_however_stiff(log_rate, depth_um, step_s):
    rate = np.exp(log_rate)
    cell = Cell(still(peak_rate_per_s=rate, start_depth_um=depth_um, tracers=1), 0)
    path = cell.drive(np.full(10, step_s), np.full(10, 3.72e6))
    expected = solved(depth_um, rate, 3.72e6, step_s * np.arange(1, 11))
    assert path.depth_um[:, 0] == pytest.approx(expected, abs=1e-6)


def test_an_experiment_is_a_hold_a_free_fall_and_a_late_probe():
    probe = setting(frequency_hz=3.75e6)
    times_s = frame_times_s(probe)
    cell = Cell(still(onset_delay_s=0.0125, onset_jitter_s=0), 0)
    depth_um = perform(cell, probe, times_s).depth_um[:, 0]

    held_um = solved(0, 30, 3.72e6, [2.0])[0]
    falling = times_s < 0.0125
    assert falling.sum() == 30 + 3
    assert depth_um[falling] == pytest.approx(held_um + SPEED_UM_S * (times_s[falling] + 3))
    start_um = held_um + SPEED_UM_S * 3.0125
    rising_um = solved(start_um, lorentzian(3.75e6), 3.75e6, times_s[~falling] - 0.0125)
    assert depth_um[~falling] == pytest.approx(rising_um, abs=1e-6)
    assert cell.time_s == pytest.approx(2 + 3 + 99 / 200)


def test_a_stepped_hold_starts_from_where_the_last_experiment_ended():
    cell = Cell(still(), 0)
    weak = setting(frequency_hz=3.5e6, hold_frequency_hz=3.75e6, hold_span_hz=5e5, hold_steps=6)
    expected_um = perform(cell, weak, frame_times_s(weak)).depth_um[-1, 0]
    for frequency_hz in np.tile([3.5e6, 3.6e6, 3.7e6, 3.8e6, 3.9e6, 4.0e6], 3):
        expected_um = solved(expected_um, lorentzian(frequency_hz), frequency_hz, [0.02])[0]

    released = perform(cell, {**weak, "hold_s": 0.36}, np.array([-3.0]))
    assert expected_um > 5
    assert released.depth_um[0, 0] == pytest.approx(expected_um, abs=1e-5)


def test_tracers_rest_on_the_floor_until_the_field_can_lift_them():
    floor_um = 1482e6 / 3.72e6 / 4 - 7.5
    k = 2 * np.pi * 3.72e6 / 1482e6
    lifting_rate = 2 * k * SPEED_UM_S / np.sin(2 * k * floor_um)
    depths_um = []
    for rate in (0.9 * lifting_rate, 1.1 * lifting_rate):
        cell = Cell(still(peak_rate_per_s=rate), 0)
        path = cell.drive(np.array([20.0, 60.0]), np.array([0, 3.72e6]))
        assert path.depth_um[0, 0] == pytest.approx(floor_um)
        depths_um.append(path.depth_um[1, 0])
    assert depths_um[0] == pytest.approx(floor_um)
    assert depths_um[1] == pytest.approx(np.arcsin(2 * k * SPEED_UM_S / rate) / (2 * k))


def test_free_tracers_diffuse_as_stokes_and_einstein_say():
    cell = Cell(still(temperature_k=293.15, tracers=100, debris=False), 0)
    path = cell.drive(np.full(100, 0.1), np.zeros(100))
    # 9,900 steps give the variance to 1.4%.
    for coordinate in (path.depth_um, path.position_um[..., 0], path.position_um[..., 1]):
        assert np.diff(coordinate, axis=0).var() == pytest.approx(0.2 * DIFFUSIVITY_UM2_S, rel=0.05)


@pytest.mark.parametrize("rate", [5, 500])
def test_trapped_tracers_have_the_variance_of_equipartition(rate):
    cell = Cell(still(temperature_k=293.15, tracers=100, debris=False, peak_rate_per_s=rate), 0)
    depth_um = cell.drive(np.ones(101), np.full(101, 3.72e6)).depth_um[1:]
    assert depth_um.var() == pytest.approx(DIFFUSIVITY_UM2_S / rate, rel=0.05)


def test_three_percent_in_diameter_is_six_in_sinking_speed():
    cell = Cell(still(diameter_spread=0.03, tracers=300, debris=False), 0)
    fallen_um = cell.drive(np.ones(1), np.zeros(1)).depth_um[0]
    assert fallen_um == pytest.approx(SPEED_UM_S * (cell.spheres.radius_um / 7.5) ** 2)
    assert np.log(fallen_um).std() == pytest.approx(0.06, rel=0.15)
