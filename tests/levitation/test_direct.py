import numpy as np
import pytest
from tests.levitation.against_direct import compare


@pytest.mark.parametrize("peak_rate_per_s", [30, 3])
def test_the_fast_posterior_is_that_of_the_direct_model(peak_rate_per_s):
    """benchmarks/direct_model.py runs longer chains, which leave less to chance."""
    difference, error, ratio = compare(peak_rate_per_s, seed=0, draws=12_000)
    assert (error < 0.15).all()
    assert (np.abs(difference) < 0.2 + 2 * error).all()
    assert ratio == pytest.approx(np.ones(3), abs=0.3)
