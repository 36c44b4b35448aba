from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp
from tests.levitation.direct import curve
from tests.resonance.rates import BAND_HZ, first, measure

from levitune.bayes.smc import Target, log_prior, sample
from levitune.resonance import kalman
from levitune.resonance.hypotheses import weigh
from levitune.resonance.inference import infer
from levitune.resonance.likelihood import Likelihood
from levitune.resonance.lineshape import Curves
from levitune.resonance.models import Model
from levitune.resonance.peaks import describe
from levitune.resonance.settings import CellPrior

ONE_MODE = Model(BAND_HZ, CellPrior(), modes=1)


def dense_log_likelihood(data, cell):
    """Every track's ln λ as one multivariate normal."""
    peak = cell["peak_rate_per_s"], cell["resonance_hz"], cell["half_width_hz"]
    (mean,), (between,) = curve(np.array([peak]), SimpleNamespace(**cell), data.frequency_hz)
    between += data.loadings @ data.loadings.T + np.diag(data.variance)
    experiment = np.repeat(np.arange(len(data)), [len(label) for label in data.labels])
    label, variance = np.concatenate(data.labels), cell["spread"] ** 2
    value, own = (
        np.concatenate([getattr(d, n) for d in data.deviations]) for n in ("value", "variance")
    )
    covariance = between[np.ix_(experiment, experiment)]
    covariance += variance * cell["lasting_share"] * np.equal.outer(label, label)
    covariance += np.diag(own + variance * (1 - cell["lasting_share"]))
    return stats.multivariate_normal(mean[experiment], covariance).logpdf(
        data.log_rate[experiment] + value
    )


@pytest.mark.parametrize("lost", [0, 1])
def test_the_likelihood_is_a_dense_normal_over_all_tracks(lost):
    rng = np.random.default_rng(0)
    data = measure([-9, -1, 0, 1, 12], rng, tracers=10, lost=lost)
    found = sample(ONE_MODE.target(Likelihood(data)), rng, 300)
    cells = [{name: x[n] for name, x in found.values.items()} for n in range(30)]
    dense = np.array([dense_log_likelihood(data, cell) for cell in cells])
    assert np.ptp(dense) > 3
    assert found.log_likelihood[:30] == pytest.approx(dense, abs=0.15)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_limit_weighs_the_unknowns_by_its_chance(side):
    rng, residual, variance = np.random.default_rng(0), np.array([0.8, 0.3]), np.array([0.04, 0.25])
    loadings, z = np.array([[0.5, -1.0], [1.0, 0.4]]), rng.standard_normal((400_000, 2))
    scores = (z @ loadings.T - residual) / np.sqrt(variance)
    weight = stats.norm.cdf(side * scores[:, 0]) * stats.norm.pdf(scores[:, 1]) / 0.5
    found = kalman.integrate(
        residual[:, None], variance[:, None], loadings[..., None], np.array([side, 0]), keep=True
    )
    assert found.log_likelihood[0] == pytest.approx(np.log(weight.mean()), abs=0.01)
    assert found.mean[:, 0] == pytest.approx(weight @ z / weight.sum(), abs=0.01)
    assert found.covariance[..., 0] == pytest.approx(
        np.tril(np.cov(z.T, aweights=weight)), abs=0.01
    )


def peak_alone(data):
    """Three unknowns are few enough for a grid."""
    full = ONE_MODE.target(Likelihood(data))
    held = {
        "spread": 0.25,
        "floor_share": 0.005,
        "neighbour_share": 0.12,
        "discrepancy": 0.01,
        "lasting_share": 0.5,
    }
    priors = {name: prior for name, prior in full.priors.items() if name not in held}
    return Target(
        priors,
        lambda v: full.log_likelihood(v | {k: 0 * v["resonance_hz"] + held[k] for k in held}),
    )


def on_a_grid(target, axes):
    z = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    log_mass = target.log_likelihood(target.values(z)) + log_prior(z)
    log_mass += sum(np.log(axis[1] - axis[0]) for axis in axes)
    return z, np.exp(log_mass - logsumexp(log_mass)), logsumexp(log_mass)


def test_the_posterior_and_evidence_agree_with_brute_force():
    rng = np.random.default_rng(0)
    target = peak_alone(measure([-4, -1, 0, 1, 3], rng))
    found = sample(target, rng, draws=4000)
    axes = [np.linspace(c.mean() - 7 * c.std(), c.mean() + 7 * c.std(), 30) for c in found.z.T]
    z, mass, log_evidence = on_a_grid(target, axes)
    sd = np.sqrt(mass @ (z - mass @ z) ** 2)
    assert found.log_evidence == pytest.approx(log_evidence, abs=4 * found.log_evidence_sd)
    assert (np.abs(found.z.mean(axis=0) - mass @ z) < 0.08 * sd).all()
    assert found.z.std(axis=0) == pytest.approx(sd, rel=0.06)


def test_one_experiment_leaves_two_mirror_modes_at_their_right_weights():
    """Near an end of the band one mode is partly cut off, so the weights are not a half."""
    rng = np.random.default_rng(0)
    target = peak_alone(measure([4], rng, resonance_hz=3.83e6))
    found = sample(target, rng, draws=4000)
    sizes = [(4, 41), (3, 400), (4, 41)]
    z, mass, log_evidence = on_a_grid(target, [np.linspace(-r, r, n) for r, n in sizes])
    below = mass @ (target.values(z)["resonance_hz"] < 3.91e6)
    assert 0.6 < below < 0.9
    assert np.mean(found.values["resonance_hz"] < 3.91e6) == pytest.approx(below, abs=0.03)
    assert found.log_evidence == pytest.approx(log_evidence, abs=0.1)


def test_under_drift_the_realised_information_is_the_divergence_of_the_posteriors():
    rng = np.random.default_rng(0)
    data = measure([-5, 5, 0] + [-0.7, 1.3] * 5, rng, tracers=30, drift_hz=1000)
    found = [infer(BAND_HZ, CellPrior(), first(data, n), first(data, n - 1), rng) for n in (12, 13)]
    assert all("drift_per_experiment_hz" in each.derived for each in found)
    nats = found[1].latest_log_likelihood - found[1].log_evidence + found[0].log_evidence

    def normal(each, experiments):
        """In the resonance at the first experiment, which is the same unknown in both."""
        drift_hz = each.derived["drift_per_experiment_hz"]
        start_hz = each.samples["resonance_hz"] - (experiments - 1) * drift_hz
        logs = np.log([each.samples[name] for name in each.samples if name != "resonance_hz"])
        draws = np.vstack([start_hz / 1e3, drift_hz / 1e2, logs, each.derived["lasting_share"]])
        return draws.T, stats.multivariate_normal(draws.mean(axis=1), np.cov(draws))

    (_, before), (draws, after) = normal(found[0], 12), normal(found[1], 13)
    assert nats == pytest.approx(np.mean(after.logpdf(draws) - before.logpdf(draws)), abs=0.35)


@settings(max_examples=40)
@given(
    width_hz=st.floats(3e3, 8e4),
    second=st.sampled_from([0, 0.15, 0.5, 0.95]),
    apart=st.floats(1.2, 9),
    seed=st.integers(0, 1000),
)
def test_the_peak_is_the_top_of_the_curve_its_place_and_its_half_width(
    width_hz, second, apart, seed
):
    terms = {
        "height_per_s": 30,
        "width_hz": width_hz,
        "floor_per_s": 0.6,
        "neighbour_hz": 4.5e5,
        "second_height_per_s": 30 * second,
        "second_centre_hz": 3.72e6 + apart * width_hz,
        "second_width_hz": 0.8 * width_hz,
    }
    curves = Curves.of(
        np.array([3.72e6]),
        background=np.random.default_rng(seed).uniform(-1, 1, (1, 5)),
        **{name: np.array([value], float) for name, value in terms.items()},
    )
    frequency_hz = 3.72e6 + width_hz * np.linspace(-5, 13, 18_001)
    rate = np.exp(curves.log_rate(frequency_hz)[:, 0])
    top, low = rate.argmax(), np.flatnonzero(rate < rate.max() / 2)
    found = describe(curves)
    assert found.rate_per_s[0] == pytest.approx(rate[top], rel=1e-4)
    assert found.frequency_hz[0] == pytest.approx(frequency_hz[top], abs=0.005 * width_hz)
    if second < 0.5:  # otherwise the valley may just touch half the height
        whole_hz = frequency_hz[low[low > top][0]] - frequency_hz[low[low < top][-1]]
        assert found.half_width_hz[0] == pytest.approx(whole_hz / 2, rel=0.005)
    if second == 0 or (second == 0.15 and apart < 2):
        assert not found.has_second[0]
    if second >= 0.5 and apart > 4:
        assert found.has_second[0]


def test_a_mean_without_deviations_shares_the_tracers_lasting_part():
    rng = np.random.default_rng(0)
    whole = measure([-3, -1, 0, 1], rng, tracers=10)
    mean_alone = replace(whole.deviations[0], variance=np.full(10, np.inf), averaged=10)
    data = replace(whole, deviations=(mean_alone, *whole.deviations[1:]))
    effects = Likelihood(data).effects(np.array([0.3]), np.array([0.6]))
    covariance = np.diag(effects.variance[:, 0]) + effects.loading @ effects.loading.T
    assert covariance[0] == pytest.approx(np.array([1, 0.6, 0.6, 0.6]) * 0.3**2 / 10, rel=0.02)


def test_a_random_walk_is_integrated_as_its_dense_covariance():
    rng, age = np.random.default_rng(0), np.array([90.0, 40, 35, 5, 0])
    residual, variance, loadings = rng.normal(size=5), np.full(5, 0.3), rng.normal(size=(5, 3))
    walk = np.outer(loadings[:, 2], loadings[:, 2]) * np.minimum.outer(age, age)
    covariance = loadings[:, :2] @ loadings[:, :2].T + walk + np.diag(variance)
    found = kalman.integrate(
        residual[:, None], variance[:, None], loadings[..., None], np.zeros(5, int), True, age
    )
    dense = stats.multivariate_normal(cov=covariance).logpdf(residual)
    assert found.log_likelihood[0] == pytest.approx(dense)
    at_oldest = (loadings[:, 2] * age) @ np.linalg.solve(covariance, residual)
    assert found.mean[2, 0] == pytest.approx(at_oldest)


def test_the_curves_derivatives_are_those_of_its_values():
    terms = {"height_per_s": 30, "width_hz": 2e4, "floor_per_s": 0.5, "second_height_per_s": 9}
    terms |= {"second_centre_hz": 3.78e6, "second_width_hz": 3e4}
    curves = Curves.of(np.array([3.72e6]), **{k: np.array([v], float) for k, v in terms.items()})
    wider = replace(
        curves, width_hz=curves.width_hz * 1.0001, second_width_hz=curves.second_width_hz * 1.0001
    )
    frequency_hz = np.linspace(3.65e6, 3.85e6, 9)
    below, here, above = (curves.log_rate(frequency_hz + step) for step in (-10, 0, 10))
    slope, bend, by_width = curves.derivatives(frequency_hz, np.zeros(1))
    assert slope == pytest.approx((above - below) / 20, rel=1e-4)
    assert bend == pytest.approx((above - 2 * here + below) / 100, rel=1e-3)
    assert by_width == pytest.approx((wider.log_rate(frequency_hz) - here) / 1e-4, rel=1e-3)


def test_a_second_peak_is_found_though_the_background_can_stand_in_for_it():
    x = np.array([-4.6, -3.3, 2, 17, 7.5, 0.1, -0.9, 0.9, -0.3, 0.6, 3.8])
    data = measure(x, np.random.default_rng(0), tracers=20)
    more = np.log1p(10 / (1 + (x + 4) ** 2) / (30 / (1 + x**2) + 0.15))
    likelihood = Likelihood(replace(data, log_rate=data.log_rate + more))
    target = Model(BAND_HZ, CellPrior(), modes=2).target(likelihood)
    patient = sample(target, np.random.default_rng(0), 4000, rounds=10).log_evidence
    found = [weigh(BAND_HZ, CellPrior(), likelihood, np.random.default_rng(n)) for n in range(3)]
    assert patient > found[0][0].population.log_evidence + 3
    assert [fits[1].population.log_evidence for fits in found] == pytest.approx(
        [patient] * 3, abs=0.5
    )
