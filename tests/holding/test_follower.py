from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import norm

from levitune.resonance.follower import mixture as at
from levitune.resonance.follower import motion
from levitune.resonance.follower.curve import Origin, tail_sd
from levitune.resonance.follower.mixture import SIZE, Mixture
from levitune.resonance.follower.update import Reading, update
from levitune.resonance.measurements import AT_LEAST, AT_MOST, MEASURED

ORIGIN = Origin(3.72e6, 5.0)
WIDTH_HZ = 20e3


def normal(shift_sd):
    mean, sd = np.zeros(SIZE), np.full(SIZE, 0.004)
    mean[[at.TOP, at.WIDTH, at.EXPONENT]] = np.log(30), np.log(WIDTH_HZ), 2
    sd[[at.SHIFT, at.TOP, at.WIDTH, at.EXPONENT]] = shift_sd, 0.06, 0.04, 0.15
    covariance = np.diag(sd**2)
    covariance[at.SHIFT, at.SPEED] = covariance[at.SPEED, at.SHIFT] = 0.7 * shift_sd * 0.004
    return Mixture(np.ones(1), np.zeros(1, np.intp), mean[None], covariance[None])


@pytest.mark.parametrize(
    ("shift_sd", "detuning", "kind", "rate_per_s"),
    [(0.5, 1, MEASURED, 11), (6, 0.3, MEASURED, 6), (3, 1, AT_MOST, 5), (3, 1, AT_LEAST, 14)],
)
def test_an_update_agrees_with_importance_sampling(shift_sd, detuning, kind, rate_per_s):
    prior, rng = normal(shift_sd), np.random.default_rng(0)
    reading = Reading(3.72e6 + detuning * WIDTH_HZ, 4.0, kind, np.log(rate_per_s), 0.07**2)
    found, wild = update(prior, ORIGIN, reading)

    draws = rng.multivariate_normal(prior.mean[0], prior.covariance[0], 300_000)
    excess = ORIGIN.log_rate(draws, reading.frequency_hz, 4.0) - reading.log_rate
    sd = np.hypot(0.07, tail_sd(ORIGIN.detuning(draws, reading.frequency_hz)))
    if kind == MEASURED:
        tame, anything = 0.98 * norm.pdf(excess, scale=sd), 0.02 * 0.2
    else:
        tame, anything = 0.98 * norm.cdf(kind * excess / sd), 0.02 * 0.5
    weight = tame + anything
    mean = np.average(draws, 0, weight)
    spread = np.sqrt(np.average((draws - mean) ** 2, 0, weight))

    whole = found.merged(np.zeros(len(found), np.intp))
    assert (whole.mean[0] - mean) / spread == pytest.approx(0, abs=0.03)
    assert np.sqrt(whole.covariance[0].diagonal()) == pytest.approx(spread, rel=0.03)
    assert wild == pytest.approx(anything / weight.mean(), rel=0.03)
    levels = (0.1, 0.25, 0.75, 0.9)  # on either side of the gap between two mirror places
    reached = [weight @ (draws[:, 0] < q) / weight.sum() for q in found.shift_quantiles(levels)]
    assert reached == pytest.approx(levels, abs=0.03)


@pytest.mark.parametrize("regime", [0, 21, motion.REGIMES - 1])
def test_the_motion_solves_its_stochastic_differential_equation(regime):
    """By Van Loan's matrix exponential, for the shift and its two speeds."""
    scales = motion._SETTLING_S, motion._HEATING_S, motion._SMOOTH, motion._WANDER
    settling_s, heating_s, smooth, wander = (column[regime] for column in scales)
    drift = np.array([[0, 1, 1], [0, -1 / settling_s, 0], [0, 0, -1 / heating_s]])
    diffusion = np.diag([wander**2, (smooth / settling_s) ** 2, 0]) / 3600
    both = expm(300 * np.block([[-drift, diffusion], [np.zeros((3, 3)), drift.T]]))
    step = both[3:, 3:].T

    before = after = replace(normal(0.5), regime=np.array([regime]))
    for duration_s in (1, 99, 200):
        after = motion.advance(after, duration_s, 0.04, 0.0, 0.0)
    expected = step @ before.covariance[0, :3, :3] @ step.T + step @ both[:3, 3:]
    assert after.covariance[0, :3, :3] == pytest.approx(expected, rel=1e-6, abs=1e-14)


def test_more_power_shifts_the_resonance_by_its_heating_in_the_end():
    cell = motion.in_every_regime(normal(0.5))
    cell.mean[:, at.HEATING] = 3.0
    warm = motion.advance(cell, 1e4, 0.04, 0.5, 0.0)
    assert warm.mean[:, at.SHIFT] == pytest.approx(1.5)
