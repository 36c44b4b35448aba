import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from levitune.bayes.contract import Check, Estimate, Findings
from levitune.study.cases import PARAMETERS, CellCase
from levitune.study.scores import error_ratios, score
from levitune.study.strategies import sweep_points
from levitune.study.summary import summarise
from levitune.study.trial import Cycle, Outcome, Trial, cell_seeds

TRUTH = dict(zip(PARAMETERS, (30.0, 3.72e6, 20e3, 0.25), strict=True))


def cycle(error, sd_hz=100.0, elapsed_s=0.0, passed=True):
    """Off by `error` in each logarithm and by as many kHz, with intervals of ± 0.15 of those."""

    def estimate(name):
        def at(shift):
            return (
                TRUTH[name] + 1e3 * shift if name == "resonance_hz" else TRUTH[name] * np.exp(shift)
            )

        return Estimate(median=at(error), sd=sd_hz, q05=at(error - 0.15), q95=at(error + 0.15))

    findings = Findings(
        parameters={name: estimate(name) for name in TRUTH},
        log_evidence=0,
        checks=[Check(name="fit", passed=passed)],
    )
    return Cycle(findings=findings, truth=TRUTH, elapsed_s=elapsed_s)


def outcome(seed, cycles, strategy="ours", experiments=None, **more):
    count = experiments or len(cycles)
    trial = Trial(case=CellCase(), strategy=strategy, experiments=count, seed=seed)
    return Outcome(trial=trial, cycles=[cycle(1.0, 1e5), *cycles], experiments=[], **more)


def scores_of(errors):
    return score([outcome(seed, [cycle(error)]) for seed, error in enumerate(errors)])


def test_the_error_is_the_geometric_mean_of_three_median_absolute_errors():
    scores = scores_of([0.1, -0.2, 5.0])
    assert scores.error[1, 1] == pytest.approx([-0.2, -200, -0.2, -0.2])
    assert scores.overall_error() == pytest.approx([1000 ** (1 / 3), (0.2 * 200 * 0.2) ** (1 / 3)])
    assert scores.covered[:, 1, 0].tolist() == [True, False, False]


def test_the_bootstrap_resamples_both_strategies_by_the_same_cells():
    errors = np.random.default_rng(0).normal(0, 0.1, 30)
    ratio = error_ratios(scores_of(3 * errors), scores_of(errors))[-1]
    assert (ratio.low, ratio.value, ratio.high) == pytest.approx((3, 3, 3))
    with pytest.raises(ValueError, match="same seeds"):
        error_ratios(scores_of(errors[:5]), scores_of(errors))


def test_the_bootstrap_interval_is_as_wide_as_independent_studies_scatter():
    rng = np.random.default_rng(0)
    medians = np.median(np.abs(rng.standard_normal((2, 5000, 400))), axis=-1)
    low, high = np.quantile(medians[0] / medians[1], [0.05, 0.95])
    ratio = error_ratios(*(scores_of(rng.normal(0, 0.1, 400)) for _ in range(2)))[-1]
    assert np.log(ratio.high / ratio.low) == pytest.approx(np.log(high / low), rel=0.35)


def test_a_campaign_that_ends_early_counts_with_its_last_answer():
    stalled = outcome(0, [cycle(0.5)], experiments=3, ended_early="no tracers")
    curves = summarise([stalled]).strategies["ours"]
    assert curves.error["resonance_hz"] == pytest.approx([1000, 500, 500, 500])
    assert curves.ended_early == 1


def test_the_experiments_needed_are_where_runs_would_stop():
    def reaching_after(seed, count, passed=True):
        sds_hz = [400 if n >= count else 900 for n in range(1, 7)]
        cycles = [cycle(0.2 * (seed == 0), sd, 7.0 * n, passed) for n, sd in enumerate(sds_hz, 1)]
        return outcome(seed, cycles)

    outcomes = [reaching_after(seed, n) for seed, n in enumerate([2, 2, 3, 3, 4, 5, 5, 6, 9])]
    outcomes.append(reaching_after(9, 1, passed=False))
    curves = summarise(outcomes, {"resonance_hz": 500}).strategies["ours"]
    assert dict(curves.need.half) == {"experiments": 4, "elapsed_s": 28, "forecast": False}
    assert curves.need.nine_in_ten is None
    assert (curves.need.reached, curves.need.coverage, curves.alarms) == (0.8, 7 / 8, 0.1)


def test_past_the_end_of_a_study_the_need_is_a_forecast():
    cycles = [cycle(0.1, 2000 / np.sqrt(n), 7.0 * n) for n in range(1, 7)]
    need = summarise([outcome(0, cycles)], {"resonance_hz": 510}).strategies["ours"].need
    assert dict(need.half) == {"experiments": 16, "elapsed_s": 112, "forecast": True}
    assert (need.reached, need.coverage) == (0, None)


@given(count=st.integers(1, 100), dimensions=st.integers(1, 4))
def test_a_sweep_is_even_and_inside_the_range(count, dimensions):
    points = sweep_points(count, dimensions)
    assert np.sort(points[:, 0]) == pytest.approx((np.arange(count) + 0.5) / count)
    assert points.shape == (count, dimensions)
    assert ((points >= 0) & (points < 1)).all()


def test_the_start_of_a_long_sweep_is_a_short_one():
    for count in (3, 9):
        assert sweep_points(27, 1)[:count] == pytest.approx(sweep_points(count, 1))


def test_more_cells_extend_a_study():
    assert cell_seeds(3, 200)[:30] == cell_seeds(3, 30)
    assert len({*cell_seeds(3, 200), *cell_seeds(4, 200)}) == 400
