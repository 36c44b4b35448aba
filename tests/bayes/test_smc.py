import numpy as np
import pytest
from scipy import stats

from levitune.base.errors import InputError
from levitune.bayes.mixture import Mixture
from levitune.bayes.priors import LogNormal, LogUniform, Normal, Uniform
from levitune.bayes.smc import Target, sample


def conjugate(size, noise):
    priors = {f"x{i}": Normal(mean=0, sd=1) for i in range(size)}
    target = Target(priors, lambda v: sum(stats.norm.logpdf(0.7, x, noise) for x in v.values()))
    return target, size * stats.norm.logpdf(0.7, 0, np.hypot(1, noise))


@pytest.mark.parametrize(("size", "noise"), [(1, 0.5), (4, 0.001), (12, 0.05)])
def test_a_conjugate_posterior_and_its_evidence_are_recovered(size, noise):
    target, log_evidence = conjugate(size, noise)
    found = sample(target, np.random.default_rng(0), draws=2000)
    sd = noise / np.hypot(1, noise)
    assert found.z.mean(axis=0) == pytest.approx(0.7 / (1 + noise**2), abs=0.12 * sd)
    assert found.z.std(axis=0) == pytest.approx(sd, rel=0.08)
    assert abs(found.log_evidence - log_evidence) < 4 * found.log_evidence_sd < 0.4


def test_the_stated_error_of_the_evidence_matches_its_scatter():
    target, log_evidence = conjugate(3, 0.02)
    runs = [sample(target, np.random.default_rng(seed), 500) for seed in range(30)]
    scores = [(run.log_evidence - log_evidence) / run.log_evidence_sd for run in runs]
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 1.4


@pytest.mark.parametrize("seed", range(5))
def test_distant_modes_of_unlike_width_keep_their_weights(seed):
    def log_likelihood(v):
        def bump(centre, width):
            return sum(stats.norm.logpdf(x, centre, width) for x in v.values())

        return np.logaddexp(np.log(0.61) + bump(-0.5, 0.01), np.log(0.39) + bump(0.6, 0.03))

    priors = dict.fromkeys("abc", Uniform(low=-1, high=1))
    found = sample(Target(priors, log_likelihood), np.random.default_rng(seed), draws=4000)
    assert np.mean(found.values["a"] < 0) == pytest.approx(0.61, abs=0.04)
    assert found.log_evidence == pytest.approx(-3 * np.log(2), abs=0.08)


def test_a_thin_ring_is_covered_evenly():
    priors = dict.fromkeys("xy", Uniform(low=-2, high=2))
    target = Target(priors, lambda v: stats.norm.logpdf(np.hypot(v["x"], v["y"]), 1, 0.005))
    found = sample(target, np.random.default_rng(1))
    angle = np.arctan2(found.values["y"], found.values["x"])
    assert stats.kstest(angle, stats.uniform(-np.pi, 2 * np.pi).cdf).statistic < 0.07
    assert found.log_evidence == pytest.approx(np.log(2 * np.pi / 16), abs=0.15)


def test_starting_from_another_density_gives_the_same_answer():
    target, log_evidence = conjugate(2, 0.01)
    rng = np.random.default_rng(2)
    reference = Mixture.fit(0.68 + 0.05 * rng.standard_normal((200, 2)), rng)
    found = sample(target, rng, reference=reference)
    assert found.log_evidence == pytest.approx(log_evidence, abs=0.06)
    assert found.z.mean(axis=0) == pytest.approx(0.7, abs=0.002)


def test_a_mixture_is_normalised_and_draws_from_its_own_density():
    rng = np.random.default_rng(3)
    mixture = Mixture.fit(rng.standard_normal((400, 3)) ** 3, rng)
    z = mixture.draw(40_000, rng)
    ratio = stats.multivariate_normal(np.zeros(3), 0.2).logpdf(z) - mixture.log_density(z)
    assert np.exp(ratio).mean() == pytest.approx(1, abs=0.04)


def test_impossible_data_are_refused():
    target = Target({"x": Normal(mean=0, sd=1)}, lambda v: np.full(len(v["x"]), -np.inf))
    with pytest.raises(InputError, match="impossible"):
        sample(target, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        (Normal(mean=2, sd=3), stats.norm(2, 3)),
        (LogNormal(median=20, log_sd=0.7), stats.lognorm(0.7, scale=20)),
        (Uniform(low=-1, high=4), stats.uniform(-1, 5)),
        (LogUniform(low=0.1, high=50), stats.loguniform(0.1, 50)),
    ],
)
def test_priors_have_the_quantiles_of_their_distributions(prior, exact):
    z = np.linspace(-3, 3, 13)
    assert prior.from_normal(z) == pytest.approx(exact.ppf(stats.norm.cdf(z)))
    assert prior.to_normal(prior.from_normal(z)) == pytest.approx(z)
