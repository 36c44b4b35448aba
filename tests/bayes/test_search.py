"""Posteriors that are narrow, curved, funnel-shaped or hidden, against closed forms and grids."""

import numpy as np
import pytest
from benchmarks.hard_problems import certified, line
from benchmarks.hard_reference import reference
from scipy import stats

from levitune.api import Explorer, InputError, LogUniform, Model, Normal, Uniform
from levitune.bayes.sampling.climb import climb
from levitune.bayes.sampling.peaks import Peaks
from levitune.bayes.sampling.proposals import Straightened
from levitune.bayes.sampling.search import search
from levitune.bayes.smc import Target, log_prior, sample


def assert_right(problem, seeds):
    exact = reference(problem)
    for found in map(problem.fit, seeds):
        b, result = found.samples[problem.names].to_numpy(), found.result
        assert all(check.passed for check in result.checks)
        assert abs(result.log_evidence - exact.log_evidence) < 4 * result.log_evidence_sd < 0.2
        shares = exact.shares_below(np.quantile(b, [0.05, 0.5, 0.95], axis=0))
        assert np.abs(shares.T - [0.05, 0.5, 0.95]).max() < 0.06
        excess = (problem.squares(b) - exact.least) / found.samples["s"] ** 2
        assert excess.mean() == pytest.approx(exact.excess, rel=0.12)


def test_a_precise_line_with_unknown_noise_matches_a_grid():
    assert_right(line(), range(3))


def test_a_certified_fit_matches_a_grid(shared_data):
    assert_right(certified("Misra1a", shared_data / "nist"), [0])


def ridge(width):
    """b follows a cubic in a, far more closely than either is known."""

    def log_likelihood(v):
        return (
            stats.norm.logpdf(v["a"], 0, 0.3)
            - np.log(width * np.sqrt(2 * np.pi))
            - 0.5 * ((v["b"] - v["a"] ** 3 - v["a"] ** 2) / width) ** 2
        )

    return Target(dict.fromkeys("ab", Uniform(low=-10, high=10)), log_likelihood)


def test_one_population_covers_a_thin_curved_ridge():
    found = sample(ridge(1e-5), np.random.default_rng(0), 600)
    assert found.mixed
    assert stats.kstest(found.values["a"], stats.norm(0, 0.3).cdf).statistic < 0.08
    assert abs(found.log_evidence + 2 * np.log(20)) < 4 * found.log_evidence_sd < 0.2


def test_a_population_that_ran_out_of_moves_says_so():
    found = sample(ridge(1e-9), np.random.default_rng(0), 200, rounds=21)
    assert stats.kstest(found.values["a"], stats.norm(0, 0.3).cdf).statistic > 0.3
    assert not found.mixed


def test_a_straightened_density_is_normalised_and_draws_from_itself():
    rng = np.random.default_rng(1)
    a = rng.normal(0, 0.5, 1000)
    z = np.column_stack([a, a**2 + 0.2 * np.exp(a) * rng.standard_normal(1000)])
    priors = {"a": Normal(mean=0, sd=1), "b": Uniform(low=0, high=1)}
    density = Straightened.fit(z, Target(priors, None), rng)
    drawn = density.draw(60_000, rng)
    inner = stats.multivariate_normal([0, 0.1], 0.02)
    assert np.exp(inner.logpdf(drawn) - density.log_density(drawn)).mean() == pytest.approx(
        1, abs=0.03
    )


def spike_and_slab():
    """Nine tenths of the mass is in a spike, whose steep sides drive tempered particles away."""

    def log_likelihood(v):
        z = np.column_stack(list(v.values()))
        spike = stats.norm.logpdf(z, 0.5, 1e-3).sum(axis=1) - log_prior(z)
        return np.where(v["a"] > 0, np.log(0.9) + spike, np.log(0.2))

    return Target(dict.fromkeys("abcd", Normal(mean=0, sd=1)), log_likelihood)


def test_the_optimiser_finds_what_a_population_misses():
    target, rng = spike_and_slab(), np.random.default_rng(0)
    assert sample(target, rng).log_evidence == pytest.approx(np.log(0.1), abs=0.1)
    found = search(target, rng)
    assert not found.failure
    assert found.population.log_evidence == pytest.approx(0, abs=0.1)
    in_spike = np.abs(found.population.z - 0.5).max(axis=1) < 0.01
    assert in_spike.mean() == pytest.approx(0.9, abs=0.05)


def test_the_optimiser_measures_a_very_narrow_peak():
    rng, widths = np.random.default_rng(2), np.array([1e-1, 1e-4, 1e-7])
    axes = stats.ortho_group.rvs(3, random_state=rng)

    def log_likelihood(v):
        z = np.column_stack(list(v.values()))
        return log_prior((z - 0.3) @ axes / widths) - np.log(widths).sum() - log_prior(z)

    target = Target(dict.fromkeys("abc", Normal(mean=0, sd=1)), log_likelihood)
    peaks = Peaks.find(target, rng, np.zeros((1, 3)))
    assert np.abs((peaks.z[0] - 0.3) @ axes / widths).max() < 0.01
    assert peaks.log_mass[0] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(("edge", "usable"), [(5.5, True), (1, False)])
def test_a_model_may_fail_only_far_out_in_its_prior(edge, usable):
    def log_likelihood(v):
        if (v["a"] > edge).any():
            raise InputError("undefined")
        return -0.5 * ((v["a"] - 4.9) / 0.2) ** 2

    target = Target({"a": Normal(mean=0, sd=1)}, log_likelihood)
    if usable:
        assert climb(target, np.array([[3.0]]))[0].item() == pytest.approx(4.9 / 1.04, abs=1e-3)
    else:
        with pytest.raises(InputError):
            climb(target, np.array([[0.0]]))


def test_more_peaks_than_can_be_searched_fail_a_check(monkeypatch):
    monkeypatch.setattr("levitune.bayes.sampling.search._SIZES", (1, 1))  # to save time
    times = np.random.default_rng(0).uniform(0, 1000, 32)
    model = Model(
        priors={"frequency": Uniform(low=1, high=1000), "s": LogUniform(low=0.01, high=3)},
        candidates={"gain": [1]},
        predict=lambda frequency: np.sin(frequency * times),
        noise_sd="s",
    )
    explorer = Explorer(model)
    explorer.tell({"gain": 1}, np.sin(321.0 * times) + np.random.default_rng(1).normal(0, 0.05, 32))
    assert [check.name for check in explorer.results.result.checks if not check.passed] == [
        "sampler"
    ]
