"""The compiled passes over weights, against numpy and scipy."""

import numpy as np
import pytest
from scipy import special

from levitune.bayes.sampling.weights import shuffled_picks, weigh_quickly


@pytest.mark.parametrize("spread", [0, 1, 30, 1e5])
def test_weights_match_the_exponential(spread):
    logs = np.append(np.random.default_rng(0).normal(700, spread, 1001), -np.inf)
    weights, log_mean, effective = weigh_quickly(logs)
    assert weights == pytest.approx(np.exp(logs - logs.max()), rel=1e-9, abs=1e-17)
    assert log_mean == pytest.approx(special.logsumexp(logs) - np.log(len(logs)), abs=1e-9)
    assert effective == pytest.approx(1 / np.sum(special.softmax(logs) ** 2))


def test_each_draw_is_picked_by_its_weight_and_in_any_place():
    rng, weights = np.random.default_rng(0), np.array([0, 0.3, 0, 0, 2.2, 0.05, 4.45, 1, 0])
    picks = np.array([shuffled_picks(weights, rng.random(8)) for _ in range(8000)])
    counts = np.array([np.bincount(row, minlength=9) for row in picks])
    assert np.all((np.floor(weights) <= counts) & (counts <= np.ceil(weights)))
    for place in picks.T:
        assert np.bincount(place, minlength=9) / 8000 == pytest.approx(weights / 8, abs=0.02)
