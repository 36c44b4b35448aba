"""A tracer between the floor and the lid: its drag, its fall, and the results in physical units."""

import math
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from levitune.base.values import Arrays, Floats
from levitune.levitation.settings import CellSettings
from levitune.resonance import units

_DEPTH_LOG_SD = 0.1  # of a cell that is only taken to be half a wavelength deep
_STOKES_LOG_SD, _MEASURED_LOG_SD = 0.2, 0.05


def wall_drag(
    settings: CellSettings, frequency_hz: ArrayLike, depth_factor: ArrayLike = 1
) -> Floats:
    """χ, for a sphere that moves towards one of two walls from midway between them."""
    fluid = settings.fluid
    depth_um = fluid.depth_um or 0.5e6 * fluid.sound_speed_m_s / np.asarray(frequency_hz)
    size = settings.tracer.diameter_um / (depth_um * np.asarray(depth_factor))
    return np.asarray(1 / (1 - 1.45 * np.minimum(size, 0.5)))


def sinking_speed_m_s(settings: CellSettings) -> float:
    """In the cell: the measured speed, or Stokes' with the walls' drag."""
    if settings.tracer.sinking_speed_um_s:
        return settings.tracer.sinking_speed_um_s * 1e-6
    drag = float(wall_drag(settings, fmean(settings.search.band_hz)))
    return units.stokes_speed_m_s(settings.tracer, settings.fluid) / drag


def sinking_speed_log_sd(settings: CellSettings) -> float:
    return _MEASURED_LOG_SD if settings.tracer.sinking_speed_um_s else _STOKES_LOG_SD


def lifting_rate_per_hz(settings: CellSettings) -> float:
    """Times the frequency, this is 2kU: the rate at which the field just carries a tracer."""
    return 4 * math.pi * sinking_speed_m_s(settings) / settings.fluid.sound_speed_m_s


def derived_quantities(
    settings: CellSettings,
    peak: Arrays,
    amplitude_vpp: float | None,
    rng: np.random.Generator,
    exponent: Floats | float = 2.0,
) -> Arrays:
    """Physical results for each draw of the strongest peak, whose rate follows this power of V."""
    rate, resonance_hz = peak["peak_rate_per_s"], peak["resonance_hz"]
    depth_sd = 0.0 if settings.fluid.depth_um else _DEPTH_LOG_SD
    drag = wall_drag(settings, resonance_hz, rng.lognormal(0, depth_sd, len(rate)))
    speed_factor = rng.lognormal(0, sinking_speed_log_sd(settings), len(rate))
    share = (speed_factor * lifting_rate_per_hz(settings) * resonance_hz / rate) ** (1 / exponent)
    derived = {
        "quality_factor": resonance_hz / (2 * peak["half_width_hz"]),
        **units.field_strength(rate, resonance_hz, drag, settings.tracer, settings.fluid, rng),
        "drive_frequency_hz": resonance_hz,
        "levitation_voltage_share": share,
    }
    if amplitude_vpp:
        derived["levitation_amplitude_vpp"] = share * amplitude_vpp
    if amplitude_vpp and (wanted := settings.search.wanted_energy_j_m3):
        more = wanted / derived["energy_density_j_m3"]
        derived["wanted_amplitude_vpp"] = amplitude_vpp * more ** (1 / exponent)
    return derived


def assumptions(settings: CellSettings, peak: Arrays) -> str:
    drag = float(wall_drag(settings, np.median(peak["resonance_hz"])))
    return units.assumptions(settings.tracer, settings.fluid, drag)
