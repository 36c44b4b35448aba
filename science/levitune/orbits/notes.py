"""What a result says of a star beside its numbers."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from levitune.base.values import Arrays, Floats, Mask
from levitune.orbits.elements import TREND
from levitune.orbits.free_geometry import Solved
from levitune.orbits.settings import ASSUMED_MASS_SD, OrbitSettings
from levitune.orbits.velocities import Velocities

_WORTH_A_MENTION = 0.25  # the probability of one more planet
_NAMED_POINTS = 12
_JD_OF_2000 = 2451544.5
_CENTURY_D = 36_525


def star_notes(
    solved: Solved, named: Arrays, data: Velocities, settings: OrbitSettings
) -> Iterator[str]:
    system, model, aim = solved.system, settings.orbit, settings.schedule.aim_planet
    more = float(system.shares[system.found + 1 :].sum())
    if not system.found:
        limit = float(f"{np.quantile(named['semi_amplitude_m_s'], 0.95):.3g}")
        yield (
            f"No planet is detected yet: the probability of one is {more:.0%}. The orbit shown is "
            f"what it would be if there is one; its semi-amplitude is then below {limit:g} m/s "
            "with 95% probability."
        )
    elif more > _WORTH_A_MENTION:
        periods = " or ".join(f"{period_d:.4g} d" for period_d in solved.candidates_d)
        where = f"perhaps near {periods}" if periods else "too weak or too slow to place"
        yield f"There may be a further planet ({more:.0%}), {where}."
    if solved.stuck:
        yield "The draws did not mix fully, so the intervals are rough. Compare another seed."
    if TREND[0] in named:
        yield (
            "The velocities drift, as from a companion too slow to close its orbit, or from the "
            f"instrument. Offsets, trend and curvature refer to {data.epoch_d:.2f} d."
        )
    if model.star_mass_msun is not None and model.star_mass_sd_msun is None:
        yield (
            f"The star's mass was taken as known to {ASSUMED_MASS_SD:.0%}. Give its own "
            "uncertainty with --star-mass-sd, or star_mass_sd_msun."
        )
    if aim and aim <= system.shown:
        yield f"The next time is the one that teaches most about planet {aim}."
    elif aim:
        yield (
            f"There is no planet {aim} to aim at, so the next time is the one that best tells "
            "whether there is a further one."
        )


def bad_point_notes(time_d: Floats, residual_m_s: Floats, bad: Mask) -> Iterator[str]:
    if not (count := int(bad.sum())):
        return
    rows = np.flatnonzero(bad)
    worst = np.sort(rows[np.argsort(-np.abs(residual_m_s[rows]))[:_NAMED_POINTS]])
    listed = "; ".join(
        f"{_dated(time_d[row])}, off by {residual_m_s[row]:+.1f} m/s" for row in worst
    )
    rest = f"; and {count - len(worst)} more, listed in bad_times_d" if count > len(worst) else ""
    which = (
        f"{count} points are probably bad, and have"
        if count > 1
        else "1 point is probably bad, and has"
    )
    yield f"{which} little pull on the fit: {listed}{rest}."


def _dated(time_d: float) -> str:
    """On the file's own scale and, for a full Julian date, on the calendar too."""
    days = time_d - _JD_OF_2000
    calendar = f" ({date(2000, 1, 1) + timedelta(days)})" if abs(days) < _CENTURY_D else ""
    return f"{time_d:.4f} d{calendar}"
