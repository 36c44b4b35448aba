import numpy as np
import pytest
from pydantic import ValidationError
from scipy.integrate import solve_ivp

from levitune.levitation import lineshape, physics
from levitune.levitation.materials import Fluid, Tracer
from levitune.levitation.motion import Geometry, Timing, relax
from levitune.levitation.settings import CellSettings


def test_the_check_values_of_the_gorkov_force():
    tracer, fluid = Tracer(), Fluid()
    energy = physics.energy_density_j_m3(np.array(32.208), np.array(3.72e6), tracer, fluid)
    assert physics.contrast_factor(tracer, fluid) == pytest.approx(0.1682, abs=5e-5)
    assert energy == pytest.approx(10.265, rel=1e-4)
    assert physics.pressure_amplitude_pa(energy, fluid) == pytest.approx(0.3e6, rel=1e-4)
    assert physics.diffusivity_m2_s(tracer, fluid) == pytest.approx(0.029e-12, rel=0.02)
    assert 6.1e-6 < physics.sinking_speed_m_s(tracer, fluid) < 6.6e-6


def test_at_the_levitation_voltage_the_greatest_force_equals_the_weight():
    cell = {"peak_rate_per_s": 32.208, "resonance_hz": 3.72e6, "half_width_hz": 2e4}
    found = physics.derived_quantities(CellSettings(), {k: np.array(v) for k, v in cell.items()}, 5)
    energy = 10.265 * (found["levitation_amplitude_vpp"] / 5) ** 2
    force = 4 * np.pi * 0.1682 * (2 * np.pi * 3.72e6 / 1482) * 7.5e-6**3 * energy
    assert force == pytest.approx(4 / 3 * np.pi * 7.5e-6**3 * 52 * 9.80665, rel=1e-3)
    assert found["quality_factor"] == pytest.approx(93)


def test_a_preset_fills_in_what_is_left_out():
    assert Tracer(material="Silica", density_kg_m3=1900).compressibility_per_pa < 50e-12
    with pytest.raises(ValidationError, match="polystyrene or silica"):
        Tracer(material="latex")


def test_a_tracer_that_cannot_sink_is_refused():
    with pytest.raises(ValidationError, match="sink"):
        CellSettings(tracer={"density_kg_m3": 998})


@pytest.mark.parametrize("rate", [1e-3, 0.1, 0.2, 0.25, 3.0, 300.0])
def test_the_closed_form_solves_the_equation_of_motion(rate):
    kappa, time_s = 0.2, np.geomspace(1e-3, 8, 30)
    exact = solve_ivp(
        lambda _, z: 1 - rate * np.sin(kappa * z) / kappa,
        (0, 8),
        [3.1],
        t_eval=time_s,
        method="LSODA",
        rtol=1e-10,
        atol=1e-12,
    ).y[0]
    assert relax(np.array(rate), 3.1, time_s, kappa)[0] == pytest.approx(exact, abs=1e-6)


def test_the_derivatives_of_a_course_are_its_differences():
    timing = Timing(np.linspace(-3, 2, 60) + 0.003, 3.0, 0.2, Geometry.of(CellSettings()))
    log_rate, at = np.log([0.05, 1.0, 20.0]), np.array([0.012, 0.2, 0.7])
    course = timing.course(log_rate, *at)
    derivatives = course.by_onset, course.by_shortfall, course.by_curvature
    for step, derivative in zip(1e-6 * np.eye(3), derivatives, strict=True):
        above, below = (timing.course(log_rate, *(at + s * step)).size for s in (1, -1))
        assert derivative == pytest.approx((above - below) / 2e-6, abs=1e-5)


def test_the_frequency_to_drive_at_is_the_top_of_two_peaks():
    cell = {
        "peak_rate_per_s": 30,
        "resonance_hz": 3.72e6,
        "half_width_hz": 2e4,
        "second_height": 0.8,
        "second_resonance_hz": 3.76e6,
        "second_half_width_hz": 2.5e4,
    }
    values = {name: np.array([value], float) for name, value in cell.items()}
    grid = np.arange(3.7e6, 3.8e6)
    top = grid[lineshape.rate(values, grid)[0].argmax()]
    assert top > 3.721e6
    assert lineshape.strongest_frequency_hz(values)[0] == pytest.approx(top, abs=2)
