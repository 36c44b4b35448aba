"""The quantities that are reported beside period, eccentricity and semi-amplitude."""

import math

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.orbits.settings import OrbitModel
from levitune.orbits.velocities import Curves

# The IAU's nominal values of 2015, in SI units.
_GM_SUN = 1.3271244e20
_GM_JUPITER = 1.2668653e17
_AU_M = 149_597_870_700.0
_DAY_S = 86_400.0


def derived_quantities(curves: Curves, model: OrbitModel) -> Arrays:
    derived: Arrays = {}
    if model.geometry is None:
        derived = {
            "argument_rad": curves.argument_rad,
            "periastron_time_d": curves.periastron_time_d,
        }
        several = len(model.instruments) > 1
        names = [f"_{name}" for name in model.instruments] if several else [""]
        for quantity, draws in (("offset", curves.offset_m_s), ("jitter", curves.jitter_m_s)):
            derived |= {f"{quantity}{n}_m_s": row for n, row in zip(names, draws, strict=True)}
    if model.star_mass_msun is not None:
        derived |= _companion(curves, model.star_mass_msun * _GM_SUN)
    return derived


def _companion(curves: Curves, star_gm: float) -> Arrays:
    """Its mass and distance if the orbit is seen edge-on, without assuming that it is light."""
    radian_s = curves.period_d * _DAY_S / math.tau
    speed = curves.semi_amplitude_m_s * np.sqrt(1 - curves.eccentricity**2)
    mass_function = radian_s * speed**3
    gm: Floats = mass_function.copy()
    for _ in range(60):  # each round cuts the error by a third or more
        gm = np.cbrt(mass_function * (star_gm + gm) ** 2)
    return {
        "minimum_mass_mjup": gm / _GM_JUPITER,
        "semi_major_axis_au": np.cbrt((star_gm + gm) * radian_s**2) / _AU_M,
    }
