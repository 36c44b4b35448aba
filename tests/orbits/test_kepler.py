import numpy as np
import pytest
from astropy.timeseries import LombScargle
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from levitune.bayes.priors import LogNormal, LogUniform
from levitune.orbits.kepler import orbit_basis, radial_velocity
from levitune.orbits.likelihood import Likelihood, Shapes
from levitune.orbits.regression import gram_matrix, residuals, solve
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
    found = orbit_basis(times, 2 * np.pi, e, 0.0, velocity=False)[..., 0]
    assert found == pytest.approx(path.y[:2], abs=1e-6)


def test_at_zero_eccentricity_the_fit_is_lomb_scargle():
    data, frequency = observed(40), np.linspace(0.002, 0.9, 700)
    series = data.series()
    basis = orbit_basis(series.time_d, 1 / frequency, 0.0, 0.37)
    gram, _ = gram_matrix(series, basis, np.zeros((1, 700)))
    left = residuals(series, basis, solve(gram, np.full((3, 700), 1e14)))

    theirs = LombScargle(*data[:3])
    level = np.average(data.velocity_m_s, weights=data.sd_m_s**-2)
    flat = np.sum(((data.velocity_m_s - level) / data.sd_m_s) ** 2)
    power = theirs.power(frequency, method="cython")
    assert 1 - data.sd_m_s**-2 @ left**2 / flat == pytest.approx(power, abs=1e-8)
    best = np.argmax(power)
    fitted = data.velocity_m_s - left[:, best]
    assert fitted == pytest.approx(theirs.model(data.time_d, frequency[best]), abs=1e-7)


@pytest.mark.parametrize("shape", [(23.0, 0.3, 0.2), (5.1, 0.9, 0.7)])
def test_the_likelihood_is_a_dense_normal_integrated_over_two_jitters(shape):
    series = observed(9, instruments=2).series()
    period, e, phase = shape
    curves = np.array(
        [
            Star(
                period_d=period,
                eccentricity=e,
                semi_amplitude_m_s=1,
                argument_rad=argument,
                periastron_time_d=-phase * period,
            ).velocity_m_s(series.time_d)
            for argument in (0, np.pi / 2)
        ]
    )
    axis = np.linspace(-5, 5, 41)
    z = np.array(np.meshgrid(axis, axis)).reshape(2, -1)
    log_weight = stats.norm.logpdf(z).sum(axis=0) + 2 * np.log(axis[1] - axis[0])
    noise = series.sd**2 + (3 * np.exp(z))[series.group].T ** 2
    terms = []
    for scale in PRIOR.scales:
        shared = 1e10 * series.fixed @ series.fixed.T + scale**2 * curves.T @ curves
        covariance = shared + noise[:, None] * np.eye(9)
        square = np.linalg.solve(covariance, series.value) @ series.value
        terms.append(log_weight - (square + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2)
    dense = special.logsumexp(terms) - np.log(len(terms))

    shapes = Shapes(*np.repeat(np.array(shape)[:, None], z.shape[1], axis=1))
    ours = special.logsumexp(Likelihood(series, PRIOR)(shapes, z) + log_weight)
    assert ours == pytest.approx(dense, abs=0.005)
