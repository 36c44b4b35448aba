import math

import pytest

from levitune.base.errors import InputError
from levitune.bayes.contract import Check, Estimate, Findings, Observation, Proposal
from levitune.bayes.progress import Progress
from levitune.bayes.stopping import Stop, judge


def history(count, **last):
    """A resonance whose standard deviation falls as 1000 Hz over the root of the experiments."""
    sds = [1e5] + [1000 / math.sqrt(n) for n in range(1, count + 1)]
    steps = [
        Findings(
            parameters={"resonance_hz": Estimate(median=0, sd=sd, q05=0, q95=0)}, log_evidence=0
        )
        for sd in sds
    ]
    return [*steps[:-1], steps[-1].model_copy(update=last)]


def test_a_precision_ends_the_run_and_is_forecast_before_it():
    rules = Stop(resonance_sd_hz=240)
    early, late = (judge(rules, history(n), 1, 0) for n in (6, 18))
    assert (early.stop, early.experiments_needed) == (False, 12)
    assert late.stop and late.converged


@pytest.mark.parametrize(
    "doubt",
    [{"checks": [Check(name="drift", passed=False)]}, {"hypotheses": {"one": 0.7, "two": 0.3}}],
)
def test_a_run_in_doubt_never_claims_convergence(doubt):
    rules = Stop(resonance_sd_hz=900, min_expected_bits=0.5, max_experiments=6)
    assert not judge(rules, history(5, **doubt), 0.1, 0).stop
    last = judge(rules, history(6, **doubt), 0.1, 0)
    assert last.stop and not last.converged


def test_count_time_and_gain_each_end_a_run():
    assert [judge(Stop(), history(n), 1, 0).stop for n in (8, 9)] == [False, True]
    assert [judge(Stop(max_time_s=60), history(12), 1, t).stop for t in (59, 61)] == [False, True]
    rules = Stop(min_expected_bits=0.2)
    assert [judge(rules, history(3), bits, 0).stop for bits in (0.3, 0.1)] == [False, True]


def test_a_precision_on_an_unknown_quantity_is_refused_before_any_experiment():
    with pytest.raises(InputError, match="measures resonance_hz"):
        Progress(Stop(resonanse_sd_hz=1), 0).concluded(history(0)[0], Proposal({}, 1))


def test_realised_information_is_the_divergence_from_the_posterior_before():
    """A prior Normal(0, 1) and one datum, 1.5, with unit noise: the posterior is Normal(¾, ½)."""
    progress, prior = Progress(Stop(), 0), history(0)[0]
    progress.concluded(prior, Proposal({"x": 1}, 0.5))
    progress.observed(Observation({"x": 1}, {}))
    fit = -0.5 * (math.log(2 * math.pi) + 0.75**2 + 0.5)
    evidence = -0.5 * (math.log(4 * math.pi) + 1.5**2 / 2)
    after = prior.model_copy(update={"log_evidence": evidence, "latest_log_likelihood": fit})
    progress.concluded(after, Proposal({"x": 2}, 0.3))
    divergence = 0.5 * (0.5 + 0.75**2 - 1 - math.log(0.5)) / math.log(2)
    expected = {"x": 1, "expected_bits": 0.5, "realised_bits": pytest.approx(divergence)}
    assert progress.result().experiments == [expected]
