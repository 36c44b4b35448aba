import json

import numpy as np
import pytest
from typer.main import Typer
from typer.testing import CliRunner

from levitune.api import InputError, fit_velocities, load
from levitune.cli.orbit import orbit
from levitune.figures.catalogue import draw, plots
from levitune.figures.wording import estimate_row
from levitune.sim.telescope import Star

STAR = Star(
    period_d=37.2,
    eccentricity=0.6,
    semi_amplitude_m_s=30,
    argument_rad=4.0,
    periastron_time_d=2460140.0,
    offset_m_s=-21_000,
)


def columns(star, points, span_d=300):
    rng = np.random.default_rng(points)
    return list(star.table(2460000 + np.sort(rng.uniform(0, span_d, points)), 2.0, rng).values())


def check(results, name):
    return next(each for each in results.result.checks if each.name == name)


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """Two instruments; the second has an offset of 500 m/s and a jitter of 6 m/s."""
    folder = tmp_path_factory.mktemp("orbit")
    time, velocity, sd = columns(STAR, 70)
    second = np.arange(70) % 2 == 1
    velocity += second * np.random.default_rng(0).normal(500, 6, 70)
    rows = zip(time, velocity, sd, np.where(second, "new", "old"), strict=True)
    (folder / "star.txt").write_text(
        "bjd rv_m_s err tel\n" + "".join("{} {} {} {}\n".format(*row) for row in rows)
    )
    (folder / "nights.csv").write_text("start,end\n2460390,2460390.3\n2460400.2,2460400.6\n")
    app = Typer()
    app.command()(orbit)
    options = ["--nights", folder / "nights.csv", "--star-mass", 1, "--out", folder / "out"]
    done = CliRunner().invoke(app, [str(x) for x in (folder / "star.txt", "--json", *options)])
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout), load(folder / "out")


def test_the_command_finds_the_whole_orbit_with_each_instruments_offset_and_jitter(command):
    result, _ = command
    assert list(result["parameters"]) == ["period_d", "eccentricity", "semi_amplitude_m_s"]
    found = result["parameters"] | result["derived"]
    truth = {name: value for name, value in STAR if name in found}
    truth |= {"offset_old_m_s": -21_000, "offset_new_m_s": -20_500, "jitter_new_m_s": 6}
    assert len(truth) == 8
    for name, value in truth.items():
        assert found[name]["median"] == pytest.approx(value, abs=3.5 * found[name]["sd"]), name
    assert found["period_d"]["sd"] < 0.1
    assert found["jitter_old_m_s"]["q95"] < 2
    assert result["hypotheses"]["planet"] > 0.999
    assert all(each["passed"] for each in result["checks"])


def test_the_minimum_mass_follows_the_textbook_scaling(command):
    result, _ = command
    period, e, amplitude = (each["median"] for each in result["parameters"].values())
    expected = amplitude / 28.4329 * np.sqrt(1 - e**2) * (period / 365.25) ** (1 / 3)
    assert result["derived"]["minimum_mass_mjup"]["median"] == pytest.approx(expected, rel=0.01)
    distance = result["derived"]["semi_major_axis_au"]
    assert distance["sd"] / distance["median"] == pytest.approx(0.05 / 3, rel=0.1)
    assert any("taken as known to 5%" in note for note in result["notes"])


def test_the_next_time_is_the_offered_night_that_holds_a_periastron(command):
    result, _ = command
    assert 2460400.2 <= result["next"]["time_d"] <= 2460400.6
    first, second = result["best_times"]
    assert 2460390 <= second["time_d"] <= 2460390.3
    assert first["expected_bits"] == result["next"]["expected_bits"] > second["expected_bits"]


def test_the_folded_plot_holds_every_point_less_its_offset(command):
    scene = command[1].scene
    fold = draw(plots(scene)[0], scene).axes[0]
    points = np.vstack([bars.lines[0].get_xydata() for bars in fold.containers]).astype(float)
    expected = STAR.velocity_m_s(STAR.periastron_time_d + points[:, 0] * STAR.period_d) + 21_000
    assert len(points) == 70
    assert np.std(points[:, 1] - expected) < 6


@pytest.mark.parametrize(
    ("limit", "cause"),
    [({"max_planets": 1}, "no room for another"), ({"period_d": (20, 60)}, "outside the periods")],
)
def test_a_planet_that_the_fit_may_not_take_is_named_in_the_residuals(limit, cause):
    time, velocity, sd = columns(STAR, 60)
    velocity += Star(period_d=7.7, eccentricity=0, semi_amplitude_m_s=6).velocity_m_s(time)
    message = check(fit_velocities([time, velocity, sd], **limit), "residuals").message
    assert float(message.split("near ")[1].split()[0]) == pytest.approx(7.7, abs=0.05)
    assert cause in message


def test_sparse_data_leave_the_period_ambiguous():
    found = fit_velocities(columns(STAR, 6, span_d=60))
    assert "still ambiguous" in check(found, "period").message
    assert found.result.hypotheses["planet"] > 0.5
    title = draw(plots(found.scene)[0], found.scene).axes[0].get_title("left")
    assert f"likeliest are {title.removeprefix('Folded at ')}," in check(found, "period").message
    assert float(estimate_row("period_d", found.result.parameters["period_d"])[2].split()[0]) > 0
    assert any("too few" in note for note in found.result.notes)


def test_a_period_beyond_the_range_is_said_to_press_against_its_end():
    found = fit_velocities(
        columns(Star(period_d=900), 30), period_d=(100, 400), trend=False, max_planets=1
    )
    assert "end of the range searched, 400 d" in check(found, "period").message


def test_a_quiet_star_has_no_detection_but_an_upper_limit():
    found = fit_velocities(columns(Star(semi_amplitude_m_s=0), 30, span_d=60))
    assert found.result.hypotheses["planet"] < 0.5
    assert found.result.planets == []
    assert "No planet is detected" in found.result.notes[0]
    assert found.samples["semi_amplitude_m_s"].median() < 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window_d": (60400, 60500)}, "another scale than the data"),
        ({"window_d": (2460500, 2460400)}, "must be below"),
        ({"star_mass_sd_msun": 0.1}, "needs the mass itself"),
        ({"star_mass_msun": 1, "star_mass_sd_msun": 5}, "is in suns"),
        ({"max_planets": 9}, "max_planets"),
        ({"aim_planet": 0}, "aim_planet"),
        ({"period_d": (0, 5)}, "period_d"),
        ({"period_d": (1e-6, 5)}, "trial frequencies"),
        ({"nights": [2460400], "window_d": (2460500, 2460600)}, "none of the nights"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        fit_velocities(columns(STAR, 10), **options)
