"""Sparse data leave many period modes. Plain importance sampling gives their true weights."""

import numpy as np
import pytest

from levitune.bayes.priors import LogNormal, LogUniform
from levitune.orbits.free_geometry import orbit_prior
from levitune.orbits.modes import period_modes
from levitune.orbits.search.counts import CountSearch
from levitune.orbits.series import OrbitPrior
from levitune.orbits.settings import OrbitModel
from levitune.orbits.velocities import Velocities
from levitune.sim.telescope import Star

PRIOR = OrbitPrior(
    LogUniform(low=2, high=40), LogUniform(low=10, high=40), LogNormal(median=3, log_sd=0.5)
)


def brute_force(series, count, rng, planets=1):
    """Draws from the prior and their likelihoods, by Newton's method and dense algebra."""
    sd = np.hypot(series.sd, rng.lognormal(np.log(3), 0.5, (count, 1)))
    columns, periods = [1e5 / sd], 2 * 20 ** rng.random((planets, count))
    for period in periods:
        e, scale = rng.uniform(0, 0.99, (count, 1)), rng.choice(PRIOR.scales, (count, 1))
        mean = 2 * np.pi * ((series.time_d / period[:, None] + rng.random((count, 1))) % 1)
        anomaly = np.full(mean.shape, np.pi)
        for _ in range(7):
            anomaly -= (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
        angle = 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(anomaly / 2))
        columns += [scale * (np.cos(angle) + e) / sd, scale * np.sin(angle) / sd]
    columns = np.stack(columns, 1)
    precision = np.eye(1 + 2 * planets) + columns @ columns.transpose(0, 2, 1)
    projection = columns @ (series.value / sd)[..., None]
    explained = np.sum(projection * np.linalg.solve(precision, projection), axis=(1, 2))
    square = np.sum((series.value / sd) ** 2 + np.log(2 * np.pi * sd**2), axis=1) - explained
    return periods, e[:, 0], np.exp(-0.5 * (square + np.linalg.slogdet(precision)[1]))


def fit_orbits(series, prior, rng, planets=1):
    """A prior that rises steeply with the count makes the search go all the way."""
    search = CountSearch(series, prior, 10.0 * np.arange(planets + 1), rng)
    search.run()
    search.refine(planets)
    return search.fits[planets].orbits


@pytest.mark.parametrize("planets", [1, 2])
def test_each_period_mode_and_the_evidence_match_brute_force(planets):
    rng = np.random.default_rng(0)
    star = Star(period_d=9.3, eccentricity=0.3, semi_amplitude_m_s=25, jitter_m_s=3)
    table = star.table([0.1, 3.0, 11.2, 26.1, 27.0, 44.2], [3, 4, 3, 5, 3, 4], rng)
    series = Velocities(*table.values(), np.zeros(6, dtype=int)).series()
    period, e, likelihood = brute_force(series, 300_000, rng, planets)
    weight = likelihood / likelihood.sum()
    assert 1 / np.sum(weight**2) > 2000

    orbits = fit_orbits(series, PRIOR, rng, planets)
    edges = np.linspace(0.025, 0.5, 43)
    expected = np.histogram(1 / period, edges, weights=np.tile(weight / planets, (planets, 1)))[0]
    found = np.histogram(1 / orbits.shapes.period_d, edges)[0] / orbits.shapes.period_d.size
    assert np.sum(expected > 0.02) >= 5
    assert found == pytest.approx(expected, abs=0.03)
    assert orbits.shapes.eccentricity.mean() == pytest.approx(weight @ e, abs=0.025)
    assert orbits.log_evidence == pytest.approx(np.log(likelihood.mean()), abs=0.1)


def test_a_narrow_mode_among_thousands_keeps_the_weight_that_a_search_near_it_gives():
    """Ten points over eight years. Until it is resolved, the true mode looks like all the rest."""
    rng = np.random.default_rng(0)
    time = [
        408.115,
        1212.174,
        1317.209,
        1335.232,
        1663.041,
        1758.149,
        1800.155,
        2017.084,
        2428.063,
        2980.202,
    ]
    velocity = [-33.6, -0.4, 33.7, 10.0, -47.9, -98.0, 89.4, -62.9, -76.5, -17.6]
    sd = [2.4, 2.7, 3.3, 2.5, 2.6, 2.9, 2.1, 3.8, 3.7, 2.7]
    series = Velocities(*np.array([time, velocity, sd]), np.zeros(10, dtype=int)).series()
    plain = {"trend": False, "bad_point_share": 0}
    blind, near = (
        fit_orbits(series, orbit_prior(OrbitModel(period_d=period_d, **plain)), rng)
        for period_d in ((1, 10_000), (1.834, 1.836))
    )
    share = np.exp(near.log_evidence - blind.log_evidence) * np.log(1.836 / 1.834) / np.log(10_000)
    assert 0.2 < share < 0.8
    assert np.mean(np.abs(blind.shapes.period_d - 1.835) < 0.001) == pytest.approx(share, abs=0.06)


def test_modes_are_listed_by_their_probability():
    periods = np.repeat([4.0, 11.0, 11.001, 300.0], [30, 25, 35, 10])
    found = [mode[:2] for mode in period_modes(periods, span_d=1000)]
    assert found == [(11.001, 0.6), (4.0, 0.3), (300.0, 0.1)]
