"""A small sphere in a standing wave: sinking, diffusion and the Gor'kov force."""

import math

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.levitation.materials import Fluid, Tracer
from levitune.levitation.settings import CellSettings

_GRAVITY_M_S2 = 9.80665
_BOLTZMANN_J_K = 1.380649e-23


def _radius_m(tracer: Tracer) -> float:
    return tracer.diameter_um * 0.5e-6


def sinking_speed_m_s(tracer: Tracer, fluid: Fluid) -> float:
    """The measured speed or Stokes'. A tracer that floats is treated as the mirror image."""
    if tracer.sinking_speed_um_s:
        return tracer.sinking_speed_um_s * 1e-6
    excess = abs(tracer.density_kg_m3 - fluid.density_kg_m3)
    return 2 * excess * _GRAVITY_M_S2 * _radius_m(tracer) ** 2 / (9 * fluid.viscosity_pa_s)


def diffusivity_m2_s(tracer: Tracer, fluid: Fluid) -> float:
    drag = 6 * math.pi * fluid.viscosity_pa_s * _radius_m(tracer)
    return _BOLTZMANN_J_K * fluid.temperature_k / drag


def contrast_factor(tracer: Tracer, fluid: Fluid) -> float:
    """Φ, which is positive for tracers that gather at a pressure node."""
    fluid_compressibility = 1 / (fluid.density_kg_m3 * fluid.sound_speed_m_s**2)
    inside, outside = tracer.density_kg_m3, fluid.density_kg_m3
    monopole = 1 - tracer.compressibility_per_pa / fluid_compressibility
    return monopole / 3 + (inside - outside) / (2 * inside + outside)


def energy_density_j_m3(
    rate_per_s: Floats, frequency_hz: Floats, tracer: Tracer, fluid: Fluid
) -> Floats:
    size = 2 * math.pi * frequency_hz / fluid.sound_speed_m_s * _radius_m(tracer)
    return (
        0.75 * rate_per_s * fluid.viscosity_pa_s / (abs(contrast_factor(tracer, fluid)) * size**2)
    )


def pressure_amplitude_pa(energy_j_m3: Floats, fluid: Fluid) -> Floats:
    return 2 * np.sqrt(fluid.density_kg_m3 * fluid.sound_speed_m_s**2 * energy_j_m3)


def lifting_rate_per_hz(settings: CellSettings) -> float:
    """Times the frequency, this is 2kU: the rate at which the field just carries a tracer."""
    speed = sinking_speed_m_s(settings.tracer, settings.fluid)
    return 4 * math.pi * speed / settings.fluid.sound_speed_m_s


def derived_quantities(
    settings: CellSettings, values: Arrays, amplitude_vpp: float | None = None
) -> Arrays:
    """Physical results for each draw of the strongest peak."""
    rate, resonance = values["peak_rate_per_s"], values["resonance_hz"]
    energy = energy_density_j_m3(rate, resonance, settings.tracer, settings.fluid)
    # The rate grows with the square of the voltage.
    share = np.sqrt(lifting_rate_per_hz(settings) * resonance / rate)
    derived = {
        "quality_factor": resonance / (2 * values["half_width_hz"]),
        "energy_density_j_m3": energy,
        "pressure_amplitude_pa": pressure_amplitude_pa(energy, settings.fluid),
        "drive_frequency_hz": values.get("drive_frequency_hz", resonance),
        "levitation_voltage_share": share,
    }
    if amplitude_vpp:
        derived["levitation_amplitude_vpp"] = share * amplitude_vpp
    return derived
