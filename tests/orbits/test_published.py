"""Real velocities, with no hint.

The orbits are those of the California Legacy Survey (Rosenthal et al. 2021), which had more data,
and WASP-19's period is from its transits.
"""

import pytest

from levitune.api import fit_velocities
from levitune.figures.orbit_view import View


@pytest.mark.parametrize(
    ("name", "planets"),
    [
        ("rv/UID_0113357_RVC_001.tbl", [(4.230797, 55.73)]),
        ("rv/UID_0116906_RVC_001.tbl", [(572.54, 303.8)]),
        ("rv/UID_0009683_RVC_007.tbl", [(262.4, 73.6), (1697, 30.0)]),
        ("rv/UID_0027253_RVC_005.tbl", [(14.31, 57.3)]),
        ("rv/UID_0300095_RVC_001.tbl", [(0.7888, None)]),
        ("faults/rv_short_period.csv", [(0.7365, None)]),
    ],
)
def test_published_orbits_are_found(shared_data, name, planets):
    result = fit_velocities(shared_data / name).result
    for found, (period_d, semi_amplitude_m_s) in zip(result.planets, planets, strict=True):
        period = found["period_d"]
        assert period.median == pytest.approx(period_d, abs=3 * period.sd + 1e-3 * period_d)
        assert period.sd < 0.01 * period_d
        if semi_amplitude_m_s:
            assert found["semi_amplitude_m_s"].median == pytest.approx(semi_amplitude_m_s, rel=0.1)
    assert all(check.passed for check in result.checks)


def test_an_ambiguous_planet_is_folded_at_the_period_that_is_named(shared_data):
    """Barnard's star: the likeliest periods depend on how many planets there are."""
    found = fit_velocities(shared_data / "rv/GL699_KECK.vels")
    view = View(found.scene)
    for mode, folded_d in zip(view.modes, view.best.period_d[:, 0], strict=False):
        assert folded_d == pytest.approx(mode.period_d, rel=0.02)
