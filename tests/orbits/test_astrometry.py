import numpy as np
import pytest
from astropy.coordinates import get_body_barycentric
from astropy.time import Time
from scipy.spatial.transform import Rotation

from levitune.api import InputError, fit_astrometry
from levitune.sim.telescope import Star

RA_DEC_DEG = (213.0, 38.0)


def positions(time_jd, truth):
    """By rotating the orbit, and by looking at the star from where the Earth is."""
    star = Star(period_d=truth["period_d"], eccentricity=0.45, periastron_time_d=2459100)
    angle = star.true_anomaly(time_jd)
    radius = truth["semi_major_axis_mas"] * (1 - 0.45**2) / (1 + 0.45 * np.cos(angle))
    plane = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    angles = [truth["node_deg"], truth["inclination_deg"], 50]
    north, east, _ = Rotation.from_euler("ZXZ", angles, degrees=True).apply(plane).T

    frame = Rotation.from_euler("ZY", [RA_DEC_DEG[0], -RA_DEC_DEG[1]], degrees=True)
    earth_au = get_body_barycentric("earth", Time(time_jd, format="jd", scale="tdb")).xyz.value.T
    mas = np.radians(1 / 3.6e6)
    seen = frame.inv().apply(frame.apply([1 / (truth["parallax_mas"] * mas), 0, 0]) - earth_au)
    years = (time_jd - 2459000) / 365.25
    east += seen[:, 1] / seen[:, 0] / mas + truth["proper_motion_east_mas_yr"] * years
    north += seen[:, 2] / seen[:, 0] / mas + truth["proper_motion_north_mas_yr"] * years
    return np.array([east, north])


@pytest.mark.parametrize(("period_d", "inclination_deg"), [(530.0, 62.0), (88.0, 150.0)])
def test_period_inclination_parallax_and_proper_motion_come_back(period_d, inclination_deg):
    truth = {
        "period_d": period_d,
        "inclination_deg": inclination_deg,
        "semi_major_axis_mas": 0.5,
        "node_deg": 70.0,
        "parallax_mas": 100.0,
        "proper_motion_east_mas_yr": -410.0,
        "proper_motion_north_mas_yr": 95.0,
    }
    rng = np.random.default_rng(0)
    time = 2459000 + rng.uniform(0, 1500, 45)
    east, north = rng.normal(positions(time, truth), [[0.03], [0.05]])
    found = fit_astrometry(time, east, north, (0.03, 0.05), ra_dec_deg=RA_DEC_DEG)
    summary = found.summary
    for name, value in truth.items():
        assert summary["median"][name] == pytest.approx(value, abs=3.5 * summary["sd"][name]), name
        assert summary["sd"][name] < (0.15 if name.endswith("_deg") else 0.06) * abs(value), name
    assert found.findings.hypotheses["planet"] > 0.999
    assert all(check.passed for check in found.findings.checks)


def test_shortened_dates_cannot_give_parallax_factors():
    time = np.arange(59000.0, 59010.0)
    with pytest.raises(InputError, match="full Julian dates"):
        fit_astrometry(time, time * 0, time * 0, 0.1, ra_dec_deg=RA_DEC_DEG)
