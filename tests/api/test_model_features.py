"""Updating, told uncertainties, costs of moving, priors from samples and complex values."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from levitune.api import (
    Distribution,
    Explorer,
    InputError,
    LogUniform,
    Model,
    Normal,
    Samples,
    Uniform,
    Unusable,
    load,
)
from levitune.bayes.user_model.normal_information import expected_nats
from levitune.figures.catalogue import draw, plots
from levitune.figures.wording import columns, next_experiment, progress_line

X = np.linspace(0, 3, 31)


def line(**changes):
    given = {
        "priors": {"slope": Normal(mean=0, sd=2), "level": Normal(mean=0, sd=2)},
        "candidates": {"x": X},
        "predict": lambda x, slope, level: level + slope * x,
        "noise_sd": 0.5,
    }
    return Model(**{**given, **changes})


def assert_conjugate(found, rows, y, sd):
    """A linear model whose coefficients have the prior Normal(0, 2)."""
    rows, sd = np.asarray(rows, dtype=float), np.broadcast_to(sd, len(y))
    covariance = np.linalg.inv(np.eye(2) / 4 + rows.T @ (rows / sd[:, None] ** 2))
    white = np.linalg.solve(
        np.linalg.cholesky(covariance), (found.samples - covariance @ rows.T @ (y / sd**2)).T
    )
    assert np.abs(white.mean(axis=1)).max() < 0.12
    assert np.cov(white) == pytest.approx(np.eye(2), abs=0.15)
    return stats.multivariate_normal(cov=4 * rows @ rows.T + np.diag(sd**2)).logpdf(y)


def measured(model, count, seed=0):
    explorer, rng, told = Explorer(model, seed=seed), np.random.default_rng(1), []
    for _ in range(count):
        setting = explorer.ask()
        told.append((setting, 1 + 0.5 * setting["x"] + rng.normal(0, 0.5)))
        explorer.tell(*told[-1])
    return explorer, told


def test_updates_give_the_closed_form_and_cost_no_more_late_than_early():
    cells = []

    def predict(x, slope, level):
        cells.append(np.size(x) * slope.size)
        return level + slope * x

    explorer, told = measured(line(predict=predict), 120)
    x, y = np.array([(setting["x"], value) for setting, value in told]).T
    found = explorer.results
    exact = assert_conjugate(found, np.column_stack([x, np.ones(120)]), y, 0.5)
    assert abs(found.result.log_evidence - exact) < 4 * found.result.log_evidence_sd < 0.15
    cells.clear()
    explorer.tell({"x": 1.5}, 1.75)
    explorer.ask()
    assert sum(cells) < 120 * 500  # a refit would take each measurement for thousands of draws


@pytest.mark.parametrize("count", [7, 45])
def test_a_fresh_explorer_that_is_told_everything_gives_the_very_same_answer(count):
    priors = {**line().priors, "s": LogUniform(low=0.02, high=5)}
    model = line(priors=priors, noise_sd="s")
    (stepwise, told), resumed = measured(model, count, seed=4), Explorer(model, seed=4)
    for each in told:
        resumed.tell(*each)
    assert resumed.ask() == stepwise.ask() == {"x": stepwise.results.result.next["x"]}
    assert resumed.results.samples.equals(stepwise.results.samples)
    assert resumed.results.findings == stepwise.results.findings


def test_hard_limits_that_rule_out_nearly_all_the_prior_are_met():
    model = Model(
        priors={"a": Uniform(low=-100, high=100)},
        candidates={"x": [0]},
        log_likelihood=lambda value, a: np.where(abs(value - a) < 0.5, 0, -np.inf),
        simulate=lambda rng, a: rng.uniform(a - 0.5, a + 0.5),
    )
    explorer, y = Explorer(model), np.random.default_rng(0).uniform(0, 1, 64)
    for value in y:
        explorer.tell({"x": 0}, value)
    found, width = explorer.results, 1 - np.ptp(y)
    assert (
        stats.kstest(found.samples["a"], stats.uniform(y.max() - 0.5, width).cdf).statistic < 0.05
    )
    assert found.result.log_evidence == pytest.approx(np.log(width / 200), abs=0.06)


def test_a_mode_that_early_data_ruled_out_comes_back():
    model = Model(
        priors={"a": Uniform(low=-2, high=2)},
        candidates={"x": [0, 1]},
        predict=lambda x, a: a**2 + x * a,
        noise_sd=0.01,
    )
    explorer = Explorer(model)
    for x, y in [(0, 1.0)] * 31 + [(0.01, 1.05)] * 2 + [(1, 0.0)]:
        explorer.tell({"x": x}, y)
    assert explorer.results.summary["median"]["a"] == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize(
    "predict",
    [
        lambda x, slope, level: level + slope * (x if x > 0 else 0),
        lambda x, slope, level: level + slope * np.max(x),
        lambda x, slope, level: level[:, 0] + slope[:, 0] * x,
        lambda x, slope, level: np.hstack([slope, level]) @ [x, 1],
    ],
)
def test_a_function_that_needs_one_setting_at_a_time_gives_the_same(predict):
    (usual, told), (other, same) = (measured(model, 5) for model in (line(), line(predict=predict)))
    assert told == same
    assert other.results.samples.to_numpy() == pytest.approx(usual.results.samples.to_numpy())


def test_a_function_that_mixes_settings_is_found_out_even_with_one_candidate():
    model = line(
        candidates={"x": [1]},
        predict=lambda x, slope, level: level + slope * np.max(x),
        noise_sd=0.05,
    )
    explorer = Explorer(model)
    for x in range(3):
        explorer.tell({"x": x}, 1 + x)
    assert_conjugate(explorer.results, [[0, 1], [1, 1], [2, 1]], np.arange(1.0, 4), 0.05)


def test_the_best_of_many_candidates_is_found_even_if_it_stands_alone():
    gains = np.random.default_rng(0).uniform(0, 1, 20_000)
    gains[12_345] = 1.6
    assert Explorer(line(candidates={"x": gains})).ask() == {"x": 1.6}


def test_a_large_grid_is_screened_in_single_precision_and_fitted_in_double():
    cells = {np.dtype("f4"): 0, np.dtype("f8"): 0}

    def predict(x, slope, level):
        cells[slope.dtype] += np.size(x) * slope.size
        return level + slope * x

    explorer = Explorer(line(predict=predict, candidates={"x": np.linspace(0, 3, 5000)}))
    assert explorer.ask() == {"x": 3}
    assert cells[np.dtype("f4")] > 10 * cells[np.dtype("f8")]
    explorer.tell({"x": 1 / 3}, 0.7, sd=1e-9)
    draws = explorer.results.samples
    assert (draws["level"] + draws["slope"] / 3 - 0.7).abs().max() < 6e-9


def double_only(slope):
    if slope.dtype != float:
        raise TypeError("no matching definition")
    return slope


@pytest.mark.parametrize(
    ("offset", "mean", "signal"),
    [
        (7e9, 0, lambda slope: slope),
        (0, 7e9, lambda slope: slope - 7e9),
        (0, 0, lambda slope: slope + 1e9 - 1e9),
        (0, 0, lambda slope: slope * 1e-30 * 1e-30 * 1e30 * 1e30),
        (0, 0, double_only),
    ],
)
def test_a_model_that_single_precision_would_spoil_gets_the_same_choice(offset, mean, signal):
    model = line(
        priors={"slope": Normal(mean=mean, sd=1)},
        candidates={"x": offset + np.arange(1000)},
        predict=lambda x, slope: signal(slope) / (1 + (x - offset - 613) ** 2),
    )
    assert Explorer(model).ask() == {"x": offset + 613}


def counts(**changes):
    given = {
        "priors": {"rate": Distribution(stats.gamma(20, scale=0.2))},
        "candidates": {"gate": [0.1, 1, 10, 100]},
        "log_likelihood": lambda value, gate, rate: stats.poisson.logpmf(value, rate * gate),
        "simulate": lambda rng, gate, rate: rng.poisson(rate * gate),
    }
    return Model(**{**given, **changes})


@pytest.mark.parametrize("gate_of", [lambda gate: gate, float])
def test_the_information_in_many_counts_matches_a_sum_and_takes_few_evaluations(gate_of):
    cells = []

    def log_likelihood(value, gate, rate):
        cells.append((fit := stats.poisson.logpmf(value, rate * gate_of(gate))).size)
        return fit

    model, gates = counts(log_likelihood=log_likelihood), np.array([0.1, 1, 10, 100])
    rates = stats.gamma(20, scale=0.2).ppf((np.arange(1000) + 0.5) / 1000)
    chances = stats.poisson.pmf(np.arange(1000), gates[:, None, None] * rates[:, None])
    exact = stats.entropy(chances.mean(axis=1), axis=1) - stats.entropy(chances, axis=2).mean(1)
    cells.clear()
    found = [model.outcome.weigh(model.candidates, {"rate": rates}, n, None) for n in range(10)]
    assert np.mean(found, axis=0) == pytest.approx(exact, rel=0.06)
    assert sum(cells) <= 10 * 4 * 20 * 1000


def test_the_cross_check_finds_a_peak_that_a_whole_search_missed():
    """Only from the last 2% of the prior does a slope lead to it, and particles leave that."""
    model = Model(
        priors=dict.fromkeys("ab", Normal(mean=0, sd=1)),
        candidates={"x": [0]},
        log_likelihood=lambda value, a, b: (
            np.where(a > 2.05, 25 - ((a - 2.5) ** 2 + b**2) / 1e-8, 0) + 0 * value
        ),
        simulate=lambda a: 0 * a,
    )
    explorers = [Explorer(model, seed=seed) for seed in range(6)]
    for explorer in explorers:
        explorer.tell({"x": 0}, 0)
    missed = next(each for each in explorers if each.results.summary["median"]["a"] < 2)
    failed = {check.name: check for check in missed.cross_check().checks if not check.passed}
    assert "missed, at a=2.5" in failed["optimiser"].message
    assert "result" in failed


@pytest.mark.parametrize("spread", [0.05, 1, 8, 3000])
@pytest.mark.parametrize("unknown_noise", [False, True])
def test_expected_information_matches_quadrature(spread, unknown_noise):
    levels = stats.norm.ppf((np.arange(500) + 0.5) / 500)
    means = spread * np.concatenate([levels - 3, 0.5 * levels + 2])
    sd = np.exp(0.1 * np.sin(np.arange(1000.0)) * unknown_noise)
    # Beyond the noise's reach of one another, the draws stand for a smooth density.
    y = np.linspace(means.min() - 9, means.max() + 9, 4000)
    if spread > 100:
        density = (
            stats.norm.pdf(y, -3 * spread, spread) + stats.norm.pdf(y, 2 * spread, spread / 2)
        ) / 2
    else:
        density = stats.norm.pdf(y[:, None], means, sd).mean(axis=1)
    exact = -np.trapezoid(density * np.log(density), y) - stats.norm(0, sd).entropy().mean()
    noise = sd[None, :, None] if unknown_noise else np.ones((1, 1, 1))
    assert expected_nats(means[None, :, None], noise, 0)[0] == pytest.approx(exact, rel=0.03)


def test_told_uncertainties_weight_the_fit_and_set_what_is_expected():
    explorer = Explorer(line())
    explorer.tell({"x": 0}, 1.0, sd=0.05)
    explorer.tell({"x": 1}, {"value": [2.0, 2.9], "sd": [0.04, 0.06]})
    explorer.tell({"x": 3}, 3.0)
    rows, y, sd = (
        [[0, 1], [1, 1], [1, 1], [3, 1]],
        np.array([1, 2, 2.9, 3]),
        [0.05, 0.04, 0.06, 0.5],
    )
    found = explorer.results
    assert found.result.log_evidence == pytest.approx(assert_conjugate(found, rows, y, sd), abs=0.1)
    spread = (3 * found.samples["slope"] + found.samples["level"]).std()
    assert found.result.next["expected_bits"] == pytest.approx(
        np.log2(np.hypot(1, spread / 0.05)), abs=0.1
    )
    assert not found.result.checks[0].passed  # 2.0 and 2.9 are 12 sd apart


def test_a_noise_function_can_build_on_the_told_uncertainty():
    explorer = Explorer(line(noise_sd=lambda told_sd=0.2: np.hypot(told_sd, 0.3)))
    for x, y, sd in [(0, 1.0, 0.4), (2, 2.0, None), (3, 2.2, 1.0)]:
        explorer.tell({"x": x}, y, sd)
    sd = np.hypot([0.4, 0.2, 1], 0.3)
    assert_conjugate(explorer.results, [[0, 1], [2, 1], [3, 1]], np.array([1, 2, 2.2]), sd)


@pytest.mark.parametrize("move", [abs, lambda step: step if step > 0 else -step])
def test_a_cost_of_moving_keeps_the_next_setting_near_the_last(move):
    explorer = Explorer(line(cost=lambda x, previous_x: 1 + 20 * move(x - previous_x)))
    assert explorer.ask() == {"x": 3}
    explorer.tell({"x": 1.0}, 1.0)
    assert explorer.ask() == {"x": 1}
    assert explorer.results.utility["cost"].to_numpy() == pytest.approx(1 + 20 * abs(X - 1))
    assert Explorer(line(cost=lambda x, previous_x=0.5: 1 + 20 * abs(x - previous_x))).ask() == {
        "x": 0.5
    }


def test_an_earlier_posterior_as_the_prior_gives_the_posterior_of_all_the_data():
    first = Explorer(line(noise_sd=0.01))
    first.tell({"x": 2}, 2.0)  # leaves slope and level correlated at 0.99998
    second = Explorer(line(priors=first.results.samples, noise_sd=0.01))
    second.tell({"x": 2.5}, 2.3)
    both = assert_conjugate(second.results, [[2, 1], [2.5, 1]], np.array([2, 2.3]), 0.01)
    parts = first.results.result.log_evidence + second.results.result.log_evidence
    assert parts == pytest.approx(both, abs=0.1)


@pytest.mark.parametrize(
    "exact", [stats.beta(1, 3), stats.uniform(2, 3), stats.lognorm(1), stats.norm(5, 1e-9)]
)
def test_samples_keep_their_shape_and_stay_in_their_range(exact):
    rng = np.random.default_rng(0)
    model = line(priors={"slope": Samples(exact.rvs(3000, rng)), "level": Normal(mean=0, sd=1)})
    drawn = model.draw(20_000, rng)["slope"]
    assert stats.kstest(drawn, exact.cdf).statistic < 0.035
    low, high = exact.support()
    assert max(low - 0.01, min(low, 0)) <= drawn.min() < drawn.max() <= high + 0.01


def test_some_columns_of_samples_mix_with_other_priors_and_keep_their_modes():
    rng = np.random.default_rng(0)
    side = rng.choice([-1, 1], 2000, p=[0.3, 0.7])
    table = pd.DataFrame(
        {name: side + rng.normal(0, 0.1, 2000) for name in ("slope", "spare", "level")}
    )
    joint = Samples(table)
    priors = {"level": joint["level"], "other": Uniform(low=0, high=1), "slope": joint["slope"]}
    draws = Explorer(line(priors=priors)).results.samples
    assert (draws["slope"] * draws["level"] > 0).mean() > 0.995
    assert (draws["slope"] > 0).mean() == pytest.approx(0.7, abs=0.04)
    assert stats.kstest(draws["other"], "uniform").statistic < 0.05


def complex_line(**changes):
    return line(predict=lambda x, slope, level: level + 1j * slope * x, **changes)


def test_both_parts_of_a_complex_measurement_count(tmp_path):
    explorer = Explorer(complex_line())
    explorer.tell({"x": 2}, 1 + 3j)
    explorer.tell({"x": 1}, [0.5 + 1j, 1.2 + 2j], sd=0.3)
    rows, y = [[0, 1], [2, 0], [0, 1], [1, 0], [0, 1], [1, 0]], np.array([1, 3, 0.5, 1, 1.2, 2])
    found = explorer.results
    exact = assert_conjugate(found, rows, y, [0.5, 0.5, 0.3, 0.3, 0.3, 0.3])
    assert found.result.log_evidence == pytest.approx(exact, abs=0.1)
    assert found.experiments["value_imag"].tolist() == [3, 1.5]
    bits = np.log2(np.hypot(1, found.summary["sd"] * [3, 1] / 0.3)).sum()
    assert found.result.next == pytest.approx({"x": 3, "expected_bits": bits}, rel=0.1)
    found.save(tmp_path / "kept")
    scene = load(tmp_path / "kept").scene
    labels = {axes.get_ylabel() for axes in draw(plots(scene)[0], scene).axes}
    assert {"Real part", "Imaginary part"} <= labels


def test_a_likelihood_gets_complex_values_whole():
    model = line(
        predict=None,
        noise_sd=None,
        log_likelihood=lambda value, x, slope, level: -2 * abs(value - level - 1j * slope * x) ** 2,
        simulate=lambda rng, x, slope, level: (
            rng.normal(level, 0.5) + 1j * rng.normal(slope * x, 0.5)
        ),
        candidates={"x": [1, 2]},
    )
    explorer = Explorer(model)
    explorer.tell({"x": 2}, 1 + 3j)
    assert_conjugate(explorer.results, [[0, 1], [2, 0]], np.array([1.0, 3]), 0.5)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (
            lambda: Distribution(np.arange(9.0)),
            "not a ndarray; for draws from a prior, use Samples",
        ),
        (lambda: Distribution(stats.poisson(3)), "discrete"),
        (lambda: Distribution(stats.norm([0, 1, 2], 1)), "an array of them"),
        (lambda: line(priors=Explorer(line()).results), "give their .samples"),
        (lambda: Explorer(line()).tell({"x": 1}, 2, sd="a"), "an sd must be a number"),
        (lambda: Distribution(stats.beta), "with its numbers"),
        (lambda: Distribution(stats.norm(0, -1)), "invalid numbers"),
        (lambda: Uniform(2, 1), r"Uniform\(low=2, high=1\): low \(2\) must be below"),
        (lambda: LogUniform(0, 1), "low should be greater than 0"),
        (lambda: Normal(mean=np.nan, sd=1), "mean should be a finite number"),
        (lambda: Normal(mu=0, sigma=1), "takes two numbers, mean and sd"),
        (lambda: Samples([1.0] * 99), "1 distinct values"),
        (lambda: Samples(np.ones((99, 2))), "flat list"),
        (lambda: Samples({"a": np.arange(99.0), "b": np.arange(99.0)}), "follows from the others"),
        (lambda: Samples({"a": np.arange(99.0), "b": np.arange(98.0)}), "equal length"),
        (lambda: line(priors=[Normal(mean=0, sd=1)]), "needs a prior"),
        (lambda: line(priors={"slope": Normal}), "with its numbers"),
        (lambda: line(priors={"slope": np.arange(99.0)}), "Samples"),
        (lambda: line(candidates={"x": [1j]}), "complex"),
        (lambda: line(candidates=X), "values for each setting"),
        (lambda: line(predict=X), "must be a function"),
        (lambda: line(predict=lambda slope: None), "returned None"),
        (lambda: line(predict=np.exp), "wrap it in a lambda"),
        (lambda: line(noise_sd=1j), "complex"),
        (lambda: line(noise_sd=lambda told_sd: told_sd), "needs a default"),
        (lambda: line(cost=lambda x, previous_x: abs(x - previous_x)), "measurement itself"),
        (lambda: Explorer(line), "takes a Model"),
        (lambda: Explorer(line()).tell(1.0, 2.0), "must be a dict"),
        (lambda: Explorer(line()).tell({"x": "a"}, 2.0), "one real number"),
        (lambda: Explorer(line()).tell({"x": 1}, 2j), "real values, but complex"),
        (lambda: Explorer(complex_line()).tell({"x": 1}, 2), "complex values, but real"),
        (lambda: Explorer(line()).tell({"x": 1}, [1, 2], sd=[1, 2, 3]), "each of the 2 values"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()


def test_scipys_newer_distributions_are_priors_too():
    prior = Distribution(stats.Normal(mu=3, sigma=2))
    assert prior.from_normal(np.array([-1.0, 2])) == pytest.approx([1, 7])


def test_a_measurement_that_the_likelihood_rules_out_is_named():
    explorer = Explorer(counts())
    for value in (3, 4, 2, 3, 1.5, 3):
        explorer.tell({"gate": 1}, value)
    with pytest.raises(InputError, match="calls measurement 5 impossible"):
        explorer.ask()


def test_printed_results_keep_the_digits_of_a_narrow_line():
    priors = {"line_hz": Normal(mean=6_834_682_610.9, sd=0.1), "slope": Normal(mean=-5, sd=0.1)}
    printed = str(Explorer(line(priors=priors, predict=lambda slope: slope)).results)
    medians = [float(row.split()[1]) for row in printed.splitlines()[1:]]
    assert medians == pytest.approx([6_834_682_610.9, -5], abs=0.02, rel=0)


def test_an_uncertainty_of_zero_is_a_failed_measurement():
    with pytest.raises(Unusable, match="sd at x=1 is not a positive"):
        Explorer(line()).tell({"x": 1}, 2, sd=0)


def test_every_setting_is_shown_with_the_digits_that_tell_its_candidates_apart():
    candidates = {
        "wavelength_nm": np.linspace(780.2, 780.285, 18),
        "hold_time_s": [0.125],
        "frames": [64],
        "frequency_hz": np.linspace(6_834_682_000, 6_834_682_610, 7),
    }
    explorer = Explorer(
        line(
            candidates=candidates,
            predict=lambda wavelength_nm, frequency_hz, slope: (
                slope * (wavelength_nm - 780) * (frequency_hz - 6_834_682_000) / 600
            ),
        )
    )
    explorer.tell(explorer.ask(), 0.1)
    result = explorer.results.result
    shown = "wavelength 780.285 nm, hold time 0.125 s, frames 64, frequency 6.83468261 GHz"
    assert next_experiment(result).startswith(shown)
    assert progress_line(result, 1).startswith(shown.replace(", ", "  "))
    cells = [
        column.cells[0] for column in columns("custom", result.experiments, result.setting_digits)
    ]
    assert cells[:4] == ["780.285", "0.125", "64", "6.83468261"]


def test_a_trace_is_drawn_along_its_length_with_its_prediction():
    times = np.linspace(0, 1, 40)
    explorer = Explorer(
        line(predict=lambda x, slope, level: level + slope * x * times, noise_sd=0.01)
    )
    explorer.tell({"x": 2}, 1 + 3 * times)
    scene = explorer.results.scene
    (axes,) = (axes for axes in draw(plots(scene)[0], scene).axes if "trace" in axes.get_xlabel())
    points, prediction = axes.lines
    assert points.get_xdata().tolist() == list(range(1, 41))
    assert prediction.get_ydata() == pytest.approx(1 + 3 * times, abs=0.002)
