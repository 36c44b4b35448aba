import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from levitune.bayes.linear import amplitude_posterior, integrate_amplitude, log_marginal


@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 12))
def test_the_marginal_likelihood_is_a_dense_multivariate_normal(seed, size, points):
    rng = np.random.default_rng(seed)
    columns, y = rng.normal(size=(points, size)), rng.normal(size=points)
    prior_sd = np.exp(rng.normal(size=size))
    covariance = np.eye(points) + columns * prior_sd**2 @ columns.T
    found = log_marginal(columns.T @ columns, columns.T @ y, y @ y, prior_sd)
    dense = stats.multivariate_normal(np.zeros(points), covariance).logpdf(y)
    assert found - points / 2 * np.log(2 * np.pi) == pytest.approx(dense, abs=1e-8)
    mean, _ = amplitude_posterior(columns.T @ columns, columns.T @ y, prior_sd)
    assert mean == pytest.approx(prior_sd**2 * (columns.T @ np.linalg.solve(covariance, y)))


def test_an_amplitude_may_have_a_prior_mean():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 6))
    fall, volume = integrate_amplitude(x @ x, x @ y, 1.3, 0.4)
    dense = stats.multivariate_normal(1.3 * x, np.eye(6) + 0.4 * np.outer(x, x)).logpdf(y)
    assert -0.5 * (y @ y - fall + np.log(volume) + 6 * np.log(2 * np.pi)) == pytest.approx(dense)
