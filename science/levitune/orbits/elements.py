"""The quantities that are reported, by name, as draws."""

import math

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.orbits.curves import PARAMETERS, Curves
from levitune.orbits.settings import OrbitModel
from levitune.orbits.system import System

# The IAU's nominal values of 2015, in SI units.
_GM_SUN = 1.3271244e20
_GM_JUPITER = 1.2668653e17
_AU_M = 149_597_870_700.0
_DAY_S = 86_400.0
_YEAR_D = 365.25
_SIGN_KNOWN = 0.99

TREND = ("trend_m_s_per_yr", "curvature_m_s_per_yr2")


def prefix(planet: int) -> str:
    """Of the names of a planet's quantities. The first has none."""
    return f"planet_{planet + 1}_" if planet else ""


def quantities(
    system: System, model: OrbitModel, time_d: Floats, rng: np.random.Generator
) -> Arrays:
    curves = system.curves
    named: Arrays = {}
    star_gm = None
    if model.star_mass_msun is not None:
        # Log-normal, with the mean and standard deviation that were given.
        log_sd = math.sqrt(math.log1p(model.star_mass_relative_sd**2))
        factor = rng.lognormal(-0.5 * log_sd**2, log_sd, curves.draws)
        star_gm = _GM_SUN * model.star_mass_msun * factor
    for planet in range(system.shown):
        own = {name: getattr(curves, name)[planet] for name in PARAMETERS}
        if model.geometry is None:
            epoch_d, period_d = curves.trend[0, 0], own["period_d"]
            phase = (epoch_d - curves.periastron_time_d[planet]) / period_d
            own["argument_rad"] = unwrapped(curves.argument_rad[planet])
            own["periastron_time_d"] = periastron_time_d(period_d, phase, epoch_d)
        if star_gm is not None:
            own |= _companion(own, star_gm)
        named |= {prefix(planet) + name: draws for name, draws in own.items()}
    if model.geometry is None:
        (level, *trend), drifts = _drift(curves, system.found, time_d)
        named |= dict(zip(TREND, trend, strict=True)) if drifts else {}
        names = [f"_{name}" for name in model.instruments] if len(model.instruments) > 1 else [""]
        for quantity, draws in (
            ("offset", curves.offset_m_s + level),
            ("jitter", curves.jitter_m_s),
        ):
            named |= {f"{quantity}{n}_m_s": row for n, row in zip(names, draws, strict=True)}
    return named


def unwrapped(angle_rad: Floats) -> Floats:
    """Within half a turn of the mean direction, so that quantiles make sense."""
    centre = float(np.angle(np.exp(1j * angle_rad).mean())) % math.tau
    return centre + (angle_rad - centre + math.pi) % math.tau - math.pi


def periastron_time_d(period_d: Floats, phase: Floats, epoch_d: float) -> Floats:
    """The passage nearest to the epoch, at which the mean anomaly is `phase` turns."""
    turns = unwrapped(math.tau * phase) / math.tau
    return epoch_d - (turns - round(float(np.median(turns)))) * period_d


def _drift(curves: Curves, found: int, time_d: Floats) -> tuple[Floats, bool]:
    """The parabola (3, draws), in years, of the trend and of unlisted planets too slow to close.

    The data cannot tell those two apart, but do know their sum. Also says whether they show it.
    """
    epoch_d, span_d = curves.trend[0, 0], np.ptp(time_d) if len(time_d) else 0.0
    if not span_d:
        return np.zeros((3, curves.draws)), False
    grid = np.linspace(time_d.min(), time_d.max(), 9)
    drift = curves.trend_m_s(grid)
    for planet in range(found, len(curves.period_d)):
        drift += curves.planet_m_s(planet, grid) * (curves.period_d[planet] > span_d)
    parabola = np.polynomial.polynomial.polyfit((grid - epoch_d) / _YEAR_D, drift, 2)
    terms = np.array([drift[-1] - drift[0], *parabola[1:]])
    known = max(np.mean(sign * terms > 0, axis=1).max() for sign in (1, -1)) > _SIGN_KNOWN
    return np.asarray(parabola, dtype=float), bool(known)


def _companion(orbit: Arrays, star_gm: Floats) -> Arrays:
    """Its mass and distance if the orbit is seen edge-on, without assuming that it is light."""
    radian_s = orbit["period_d"] * _DAY_S / math.tau
    speed = orbit["semi_amplitude_m_s"] * np.sqrt(1 - orbit["eccentricity"] ** 2)
    mass_function = radian_s * speed**3
    gm: Floats = mass_function.copy()
    for _ in range(60):  # each round cuts the error by a third or more
        gm = np.cbrt(mass_function * (star_gm + gm) ** 2)
    return {
        "minimum_mass_mjup": gm / _GM_JUPITER,
        "semi_major_axis_au": np.cbrt((star_gm + gm) * radian_s**2) / _AU_M,
    }
