"""Stars with several planets, trends and bad points."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from levitune.api import fit_velocities
from levitune.base.errors import InputError
from levitune.bayes.contract import Findings, Posterior
from levitune.figures.catalogue import draw, plots
from levitune.orbits.curves import Curves
from levitune.orbits.forecast import Forecast
from levitune.orbits.settings import Exposure, Schedule
from levitune.sim.telescope import Planet, Star

PLANETS = [
    Planet(period_d=61.0, eccentricity=0.3, semi_amplitude_m_s=40, periastron_time_d=10),
    Planet(period_d=0.61, eccentricity=0.05, semi_amplitude_m_s=15, argument_rad=3),
    Planet(period_d=9.4, eccentricity=0.2, semi_amplitude_m_s=8, argument_rad=5),
]
STAR = Star(**dict(PLANETS[0]), more_planets=PLANETS[1:], trend_m_s_per_yr=20, jitter_m_s=1)
BAD = {7: 60.0, 40: -9e7}
START_D = 2460000


def nightly(star, points, span_d, seed=0):
    rng = np.random.default_rng(seed)
    days = np.sort(rng.choice(span_d, points, replace=False)) + rng.uniform(0, 0.3, points)
    return list(star.table(days, 2.0, rng).values())


@pytest.fixture(scope="module")
def system():
    time, velocity, sd = nightly(STAR, 70, 400)
    velocity[list(BAD)] += list(BAD.values())
    return fit_velocities(
        [START_D + time, velocity, sd], star_mass_msun=0.8, star_mass_sd_msun=0.12
    )


def figure(results, name):
    return draw(next(p for p in plots(results.scene) if p.name == name), results.scene)


def test_every_planet_is_listed_by_falling_amplitude(system):
    result = system.result
    assert result.parameters == result.planets[0]
    for found, true in zip(result.planets, PLANETS, strict=True):
        assert list(found) == ["period_d", "eccentricity", "semi_amplitude_m_s"]
        for name, estimate in found.items():
            assert estimate.median == pytest.approx(getattr(true, name), abs=3.5 * estimate.sd)
        assert found["semi_amplitude_m_s"].sd < 0.7
    assert result.derived["planet_3_period_d"] == result.planets[2]["period_d"]
    assert all(check.passed for check in result.checks)


def test_the_counts_sum_to_one_and_planet_is_any_of_them(system):
    odds = dict(system.result.hypotheses)
    assert odds.pop("planet") == pytest.approx(1 - odds["no_planet"])
    assert sum(odds.values()) == pytest.approx(1)
    assert odds["three_planets"] > 0.7 > 0.3 > odds["four_planets"] > 0


def test_a_trend_is_measured_and_is_no_planet(system):
    trend, curvature = (
        system.result.derived[n] for n in ("trend_m_s_per_yr", "curvature_m_s_per_yr2")
    )
    assert trend.median == pytest.approx(20, abs=3.5 * trend.sd)
    assert trend.sd < 2
    assert curvature.q05 <= 0 <= curvature.q95


def test_a_drift_alone_is_reported_without_a_planet():
    result = fit_velocities(nightly(Star(semi_amplitude_m_s=0, trend_m_s_per_yr=90), 20, 60)).result
    trend = result.derived["trend_m_s_per_yr"]
    assert trend.median == pytest.approx(90, abs=3.5 * trend.sd)
    assert result.planets == []


def test_bad_points_are_named_by_date_and_leave_the_jitter_small(system):
    times = system.scene.observations[0].table["time_d"][list(BAD)]
    assert system.result.experiments[0]["bad_times_d"] == times.tolist()
    note = next(note for note in system.result.notes if "probably bad" in note)
    days = np.datetime64("2023-02-24T12") + (86_400 * (times - START_D)).astype("timedelta64[s]")
    for time, day in zip(times, days.astype("datetime64[D]"), strict=True):
        assert f"{time:.4f} d ({day})" in note
    assert system.result.derived["jitter_m_s"].q95 < 2.5


def test_the_stars_mass_lends_its_uncertainty_to_every_planet(system):
    for name, power in (("minimum_mass_mjup", 2 / 3), ("planet_2_semi_major_axis_au", 1 / 3)):
        estimate = system.result.derived[name]
        assert estimate.sd / estimate.median == pytest.approx(0.15 * power, rel=0.1)


def test_each_planet_is_folded_with_the_others_removed(system):
    for fold, true in zip(figure(system, "orbit").axes, PLANETS, strict=False):
        phase, velocity = fold.containers[0].lines[0].get_xydata().astype(float).T
        assert len(phase) == 70 - len(BAD)
        shifts = np.linspace(0, 1, 200)[:, None]
        curves = true.reflex_m_s((phase + shifts) * true.period_d)
        assert np.std(velocity - curves, axis=1).min() < 2.8


def test_the_timeline_draws_only_what_can_be_read(system):
    panels = {axes.get_label(): axes for axes in figure(system, "schedule").axes}
    assert re.search(r"less the orbits of 0\.6\d+ d and 9\.\d+ d", panels["all"].get_title("left"))
    assert np.ptp(panels["near"].get_xlim()) < 5 * 0.61
    time, fit = next(line for line in panels["all"].lines if line.get_label() == "Fit").get_data()
    slow = STAR.model_copy(update={"more_planets": ()}).velocity_m_s(time)
    assert np.std((fit - slow)[time < 400]) < 2
    assert np.diff(panels["near gain"].lines[0].get_xdata()).max() < 0.61 / 10


def test_planets_that_hide_one_another_are_all_found():
    """Each explains only a third of the scatter, which among 40 points is no detection."""
    first, *others = (
        Planet(period_d=p, eccentricity=0.03, semi_amplitude_m_s=30) for p in (5.3, 17.9, 83.0)
    )
    found = fit_velocities(nightly(Star(**dict(first), more_planets=others), 40, 500))
    periods = sorted(planet["period_d"].median for planet in found.result.planets)
    assert periods == pytest.approx([5.3, 17.9, 83.0], rel=0.005)


def test_each_planets_aliases_keep_their_weights():
    """At whole days all aliases fit alike, so the prior weighs them by their periods."""
    rng, periods = np.random.default_rng(0), {"period_d": 51, "planet_2_period_d": 3.3}
    inner = Planet(period_d=3.3, eccentricity=0, semi_amplitude_m_s=15)
    star = Star(period_d=51, eccentricity=0.2, semi_amplitude_m_s=60, more_planets=[inner])
    table = star.table(rng.choice(200, 30, replace=False), 2.0, rng)
    found = fit_velocities(list(table.values()), max_planets=2)
    for name, period_d in periods.items():
        aliases = np.abs(1 / period_d + np.arange(-5, 5))
        near = np.abs(1 / found.posterior.samples[name] - aliases[:, None]) < 0.003
        assert near.mean(axis=1) == pytest.approx(1 / aliases / np.sum(1 / aliases), abs=0.04)
    assert "Planet 2's period is still ambiguous" in found.result.checks[0].message


def test_exposures_of_one_night_do_not_count_as_separate_evidence():
    rng = np.random.default_rng(0)
    nights = rng.choice(300, 25, replace=False) + rng.uniform(0, 0.2, 25)
    star = Star(semi_amplitude_m_s=0, jitter_m_s=5, jitter_time_d=0.2)
    table = star.table((nights[:, None] + 0.002 * np.arange(5)).ravel(), 1.0, rng)
    result = fit_velocities(list(table.values())).result
    assert result.hypotheses["no_planet"] > 0.5
    assert "bad_times_d" not in result.experiments[0]


def test_without_a_planet_the_residuals_are_those_of_no_planet():
    time, velocity, sd = nightly(Star(semi_amplitude_m_s=0, jitter_m_s=2), 30, 300)
    velocity[11] += 200
    found = fit_velocities([time, velocity, sd], trend=False)
    assert found.result.hypotheses["no_planet"] > 0.5
    good = np.delete(velocity, 11)
    drawn = figure(found, "residuals").axes[0].containers[0].lines[0].get_ydata().astype(float)
    assert drawn - drawn.mean() == pytest.approx(good - good.mean())
    note = next(note for note in found.result.notes if "probably bad" in note)
    off = float(re.search(r"off by (\S+)", note)[1])
    assert off == pytest.approx(velocity[11] - good.mean(), abs=1)


def test_five_planets_are_found():
    orbits = {3.1: 30, 11.7: 20, 29.0: 13, 71.0: 8, 0.83: 5}
    first, *others = (
        Planet(period_d=p, eccentricity=0.1, semi_amplitude_m_s=k) for p, k in orbits.items()
    )
    table = nightly(Star(**dict(first), more_planets=others), 90, 250)
    found = fit_velocities(table, max_planets=5).result.planets
    assert [planet["period_d"].median for planet in found] == pytest.approx([*orbits], rel=0.02)


def test_an_analysis_of_the_first_format_is_still_drawn():
    """It held one planet with no axis for it, one periodogram, and neither trend nor bad points."""
    found = fit_velocities(nightly(Star(period_d=31), 20, 90), max_planets=1, trend=False)
    detail = {
        name: array[0]
        if array.ndim == 2 and not name.endswith(("offset_m_s", "jitter_m_s"))
        else array
        for name, array in found.posterior.detail.items()
        if array.size and not name.endswith(("_trend", "bad_probability"))
    }
    old = replace(
        found.scene,
        posterior=replace(found.posterior, detail=detail),
        result=found.result.model_copy(update={"planets": []}),
    )
    for plot in plots(found.scene):
        then, now = (
            draw(plot, scene).axes[0].lines[0].get_xydata() for scene in (old, found.scene)
        )
        assert np.array_equal(then, now)


def test_an_aim_beyond_the_planets_allowed_is_refused():
    with pytest.raises(InputError, match="the aim is planet 3, but the fit allows only 2"):
        fit_velocities(nightly(STAR, 20, 90), max_planets=2, aim_planet=3)


def forecast(amplitudes, aim):
    """Circular orbits of 8 and 12 days, whose amplitudes alone are in doubt."""
    ones = np.ones_like(amplitudes)
    rest = np.zeros((5, ones.shape[1]))
    curves = Curves(
        ones * [[8], [12]], 0 * ones, amplitudes, 0 * ones, 0 * ones, *np.split(rest, [1, 2])
    )
    detail = curves.stored_as("planet") | curves.stored_as("flat")
    detail |= {"latest_instrument": np.array([0]), "observed_time_d": np.array([0.0])}
    listed = [{}] * int(curves.counts.min())
    odds = {"planet": 1.0, "one_planet": float(np.mean(curves.counts == 1))}
    findings = Findings(parameters={}, planets=listed, log_evidence=0, hypotheses=odds)
    schedule = Schedule(exposures=[Exposure(noise_m_s=2)], aim_planet=aim)
    return Forecast(Posterior(findings, {}, detail), schedule).weigh(np.arange(24.0))


@pytest.mark.parametrize("aim", [1, 2])
def test_the_gain_on_one_planet_counts_the_other_as_noise(aim):
    amplitudes = np.random.default_rng(0).normal([[40], [30]], [[3], [5]], (2, 4000))
    utility = forecast(amplitudes, aim)
    variances = ([[3], [5]] * np.cos(2 * np.pi * utility["time_d"] / [[8], [12]])) ** 2
    total = 4 + variances.sum(axis=0)
    assert utility["expected_bits"] == pytest.approx(np.log2(total / 4) / 2, abs=0.08)
    exact = np.log2(total / (total - variances[aim - 1])) / 2
    assert utility["aimed_bits"] == pytest.approx(exact, abs=0.08)
    assert exact[np.argmax(utility["bits_per_cost"])] == pytest.approx(exact.max())


def test_the_gain_on_one_more_planet_is_that_of_telling_two_forecasts_apart():
    utility = forecast(np.array([np.full(1000, 40.0), 6.0 * (np.arange(1000) % 2)]), aim=2)
    shift, grid = 6 * np.cos(2 * np.pi * utility["time_d"] / 12), np.linspace(-20, 20, 401)[:, None]
    both = [special.softmax(-0.5 * ((grid - s) / 2) ** 2, axis=0) for s in (shift, 0 * shift)]
    exact = sum(special.rel_entr(each, sum(both) / 2).sum(axis=0) for each in both) / 2 / np.log(2)
    assert utility["detection_bits"] == pytest.approx(exact, abs=0.02)
    assert np.array_equal(utility["bits_per_cost"], utility["detection_bits"])
