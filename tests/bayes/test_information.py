import numpy as np
import pytest
from scipy import stats

from levitune.bayes.information import (
    entropy_information,
    nested_monte_carlo,
    normal_information,
)


def chain_information(sd_y, sd_z):
    """Equation S21: I(x; z) for x -> y -> z with unit variance in x."""
    return -0.5 * np.log(1 - 1 / (1 + sd_y**2 + sd_z**2))


def by_quadrature(centres, sd):
    grid = np.arange(centres.min() - 6 * sd.max(), centres.max() + 6 * sd.max(), sd.min() / 2)
    density = stats.norm.pdf(grid[:, None], centres, sd).mean(axis=1)
    return stats.entropy(density) + np.log(grid[1] - grid[0]) - stats.norm(0, sd).entropy().mean()


def through_chain(sd_y, sd_z, draws):
    rng = np.random.default_rng(0)
    return nested_monte_carlo(
        rng.normal(size=draws),
        lambda x, rng: rng.normal(rng.normal(x, sd_y), sd_z),
        lambda z, x: -0.5 * (z[:, None] - x) ** 2 / (sd_y**2 + sd_z**2),
        rng,
    )


@pytest.mark.parametrize("sd_z", [0.01, 0.3, 1.0, 5.0])
def test_nested_monte_carlo_matches_the_closed_form_within_its_stated_error(sd_z):
    found = through_chain(0.2, sd_z, 1200)
    assert found.sd_nats < 0.035
    assert found.nats == pytest.approx(chain_information(0.2, sd_z), abs=3.5 * found.sd_nats)


def test_nested_monte_carlo_cannot_exceed_the_log_of_its_inner_sample():
    assert through_chain(1e-9, 1e-9, 100).nats == pytest.approx(np.log(100))


@pytest.mark.parametrize("sd_z", [0.01, 0.3, 1.0, 5.0])
def test_maximum_entropy_sampling_matches_the_closed_form(sd_z):
    x = stats.zscore(np.random.default_rng(1).normal(size=(1, 2000)), axis=1)
    found = entropy_information(x, np.hypot(0.2, sd_z))
    assert found[0] == pytest.approx(chain_information(0.2, sd_z), abs=0.003, rel=0.03)


def test_maximum_entropy_sampling_has_no_ceiling_and_no_floor():
    x = np.random.default_rng(2).normal(size=1000)
    wide, certain = entropy_information(np.array([1e6 * x, 0 * x]), 1.0)
    assert wide == pytest.approx(np.log(1e6), abs=0.15)
    assert certain == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("modes", "gap"), [(2, 10), (2, 1000), (10, 30), (40, 20)])
def test_separate_modes_count_by_their_number_and_not_their_distance(modes, gap):
    rng = np.random.default_rng(3)
    centres = rng.integers(modes, size=1000) * gap + rng.normal(0, 0.3, 1000)
    sd = np.exp(rng.normal(0, 0.2, 1000))
    found = entropy_information(centres[None], sd)[0]
    assert found == pytest.approx(by_quadrature(centres, sd), rel=0.06)


def test_several_normal_values_match_the_log_determinant():
    rng = np.random.default_rng(4)
    gains, sd = np.array([[1.0, 0.5, 0.0], [0.3, -1.0, 2.0]]), np.array([0.5, 1.0, 2.0])
    predictions = 1e9 + rng.normal(size=(1500, 2)) @ gains
    found = normal_information(predictions, np.tile(sd, (1500, 1)), rng.normal(size=(1000, 3)))
    exact = 0.5 * np.linalg.slogdet(np.eye(2) + gains / sd**2 @ gains.T)[1]
    assert found.nats == pytest.approx(exact, abs=3.5 * found.sd_nats)
