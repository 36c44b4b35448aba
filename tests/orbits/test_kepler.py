from dataclasses import replace

import numpy as np
import pytest
from astropy.timeseries import LombScargle
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from levitune.bayes.priors import LogNormal, LogUniform
from levitune.orbits.kepler import Shapes, orbit_basis, radial_velocity
from levitune.orbits.likelihood import Likelihood, Noise
from levitune.orbits.search.baseline import Baseline
from levitune.orbits.search.periodogram import Scan
from levitune.orbits.search.trials import Trials
from levitune.orbits.series import OrbitPrior
from levitune.orbits.velocities import Velocities
from levitune.sim.telescope import Star

PRIOR = OrbitPrior(
    LogUniform(low=1, high=1000), LogUniform(low=2, high=200), LogNormal(median=3, log_sd=1)
)


def observed(points, instruments=1):
    rng = np.random.default_rng(0)
    star = Star(period_d=23.0, eccentricity=0.3, semi_amplitude_m_s=20, jitter_m_s=3)
    table = star.table(rng.uniform(0, 200, points), rng.uniform(1, 5, points), rng)
    return Velocities(*table.values(), np.arange(points) % instruments)


@settings(max_examples=40)
@given(st.floats(0, 0.99), st.floats(0, 6.3), st.floats(0.5, 5000), st.floats(-1e4, 1e4))
def test_velocities_agree_with_the_simulators_own_solution(e, argument, period, periastron):
    near = np.geomspace(1e-6, 0.5, 40)
    times = periastron + period * np.concatenate([near, -near, [0, 7.3]])
    star = Star(
        period_d=period, eccentricity=e, argument_rad=argument, periastron_time_d=periastron
    )
    found = radial_velocity(times, period, e, 50.0, argument, periastron)[:, 0]
    assert found == pytest.approx(star.velocity_m_s(times), abs=1e-4)


def test_positions_follow_newtons_law():
    e = 0.8

    def pull(_, state):
        return [*state[2:], *(-state[:2] / np.hypot(*state[:2]) ** 3)]

    times = np.linspace(0, 9, 50)
    start = [1 - e, 0, 0, np.sqrt((1 + e) / (1 - e))]
    path = integrate.solve_ivp(pull, (0, 9), start, "DOP853", times, rtol=1e-11, atol=1e-11)
    found = orbit_basis(times, 2 * np.pi, e, 0.0, velocity=False)[0]
    assert found == pytest.approx(path.y[:2], abs=1e-6)


def test_at_zero_eccentricity_the_odds_are_lomb_scargles():
    """With no jitter and one wide scale, only the volume of the amplitudes is added to χ²."""
    data, wide = observed(40), LogUniform(low=1e4, high=1.000001e4)
    prior = OrbitPrior(PRIOR.period_d, wide, LogNormal(median=1e-9, log_sd=0.1))
    data = data._replace(sd_m_s=4 * data.sd_m_s)
    scan = Scan.of(Trials(Baseline.of(data.series(), prior)), LogUniform(low=1.1, high=100))

    weight, angle = data.sd_m_s**-2, 2 * np.pi * data.time_d / scan.period_d[:, None]
    fall = LombScargle(*data[:3], normalization="psd").power(1 / scan.period_d, method="cython")
    waves = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    waves -= np.average(waves, axis=2, weights=weight, keepdims=True)
    volume = np.linalg.det(1e8 * (waves * weight) @ waves.transpose(0, 2, 1))
    assert np.ptp(fall) > 20
    assert scan.log_odds == pytest.approx(fall - np.log(2 * np.sqrt(volume)), abs=0.2)


def test_the_scan_of_circles_agrees_with_keplers_equation():
    trials = Trials(Baseline.of(observed(40, 2).series(), replace(PRIOR, trend=True)))
    frequency = 3 - 7e-4 * np.arange(4200)
    direct = trials(Shapes(1 / frequency, 0 * frequency, 0 * frequency + 0.37))
    assert trials.circular(3, -7e-4, 4200) == pytest.approx(direct, abs=1e-4)


def unit_curves(time_d, period, e, phase):
    orbit = {"period_d": period, "eccentricity": e, "periastron_time_d": -phase * period}
    stars = (Star(**orbit, semi_amplitude_m_s=1, argument_rad=w) for w in (0, np.pi / 2))
    return np.array([star.velocity_m_s(time_d) for star in stars])


def log_normal(value, covariance):
    square = np.linalg.solve(covariance, value) @ value
    return -(square + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2


def likelihood(series, prior, shapes, distance):
    noise = Noise(np.full(series.groups, 3.0), 0 * series.sd)
    draws = Shapes(*np.repeat(np.array(shapes).T[..., None], distance.shape[1], axis=2))
    return Likelihood(series, prior, len(shapes), noise, np.random.default_rng(0))(draws, distance)


@pytest.mark.parametrize("shape", [(23.0, 0.3, 0.2), (5.1, 0.9, 0.7)])
def test_the_likelihood_is_a_dense_normal_integrated_over_two_jitters(shape):
    series = observed(9, instruments=2).series()
    curves = unit_curves(series.time_d, *shape)
    axis = np.linspace(-5, 5, 41)
    z = np.array(np.meshgrid(axis, axis)).reshape(2, -1)
    log_weight = stats.norm.logpdf(z).sum(axis=0) + 2 * np.log(axis[1] - axis[0])
    noise = series.sd**2 + (3 * np.exp(z))[series.group].T ** 2
    terms = []
    for scale in PRIOR.scales:
        shared = 1e10 * series.fixed @ series.fixed.T + scale**2 * curves.T @ curves
        terms.append(log_weight + log_normal(series.value, shared + noise[:, None] * np.eye(9)))
    dense = special.logsumexp(terms) - np.log(len(terms))
    ours = special.logsumexp(likelihood(series, PRIOR, [shape], z) + log_weight)
    assert ours == pytest.approx(dense, abs=0.005)


@pytest.mark.parametrize("blunder_m_s", [0, 45])
def test_the_likelihood_of_the_whole_model_is_the_mean_over_draws_from_its_prior(blunder_m_s):
    """Two planets, a trend, bad points and nights with several exposures."""
    rng, count = np.random.default_rng(1), 150_000
    time = np.array([0, 0.05, 0.1, 9, 17, 17.1, 30, 41, 52, 66, 66.02, 80])
    shapes = [(23.0, 0.3, 0.2), (7.1, 0.1, 0.6)]
    curves = [unit_curves(time - time.mean(), *shape) for shape in shapes]
    value = 12 * curves[0][0] - 5 * curves[1][1] + 0.2 * time + rng.normal(0, 3, 12)
    value[6] += blunder_m_s
    series = Velocities(time, value, np.full(12, 2.0), np.zeros(12, dtype=int)).series()
    prior = replace(PRIOR, amplitude=LogUniform(low=3, high=40), trend=True, bad_share=0.1)

    jitter, shared = rng.lognormal(np.log(3), 1, (count, 1)), rng.random((count, 1))
    together = np.abs(time - time[:, None]) < 0.5
    common = shared * jitter**2 * (together.sum(axis=1) > 1)
    own = 4 + jitter**2 - common
    bad = rng.random(own.shape) < rng.beta(0.5, 4.5, (count, 1))
    own *= np.where(bad, 25 / rng.chisquare(1, own.shape), 1)
    covariance = 1e10 + own[:, None] * np.eye(12) + common[:, None] * together
    for each in curves:
        covariance += rng.choice(prior.scales, (count, 1, 1)) ** 2 * (each.T @ each)
    scale, terms = rng.choice(prior.scales[::2], count), rng.choice([0, 0, 1, 2], count)
    for power in (1, 2):
        column = (series.time_d / 40) ** power
        covariance += ((terms >= power) * scale**2)[:, None, None] * np.outer(column, column)
    dense = np.exp(log_normal(series.value, covariance))

    ours = np.exp(likelihood(series, prior, shapes, rng.normal(size=(2, 40_000))))
    error = np.hypot(stats.sem(ours), stats.sem(dense)) / dense.mean()
    assert error < 0.1
    assert ours.mean() / dense.mean() == pytest.approx(1, abs=3 * error)
