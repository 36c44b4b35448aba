"""Bad points. Each row may be one, and its error is then Cauchy's, five times as wide.

A Cauchy error is a normal one whose precision is drawn from χ² with one degree of freedom. So once
the bad rows and their precisions are given, the amplitudes can still be integrated out exactly.
"""

import math

import numpy as np

from levitune.base.compiled import compiled_helper
from levitune.base.values import Floats

_WIDER = 5.0**2  # the square of the Cauchy scale, in the row's variance
_PRIOR_BAD_ROWS = 0.5  # the first parameter of the beta prior on their share
_SQUARINGS = 10
_SEEN = 0.6  # the share of such errors that exceed 3.7 standard deviations, and so stand out


def expected_share(prior_share: float, bad: float, rows: int) -> float:
    """Of bad rows, once so many have stood out."""
    if not prior_share:
        return 0.0
    return min((_PRIOR_BAD_ROWS + bad / _SEEN) / (_PRIOR_BAD_ROWS / prior_share + rows), 0.5)


def log_densities(miss: Floats, variance: Floats, spread: Floats, share: float) -> Floats:
    """Of a row being good, and of it being bad, and missing the other rows' forecast by so much.

    `spread` is the variance of that forecast.
    """
    good, wide = variance + spread, _WIDER * variance + spread
    normal = math.log1p(-share) - 0.5 * (miss**2 / good + np.log(2 * math.pi * good))
    cauchy = np.log(np.sqrt(wide) / (math.pi * (wide + miss**2)))
    return np.array([normal, cauchy + (math.log(share) if share else -math.inf)])


@compiled_helper
def choose_bad_rows(
    miss: Floats,
    spread: Floats,
    variance: Floats,
    shares: tuple[float, float],
    uniform: Floats,
    place: int,
    odds: Floats,
    tally: Floats,
) -> float:
    """Draw the bad rows, widen their `variance`, and return ln(their prior ÷ their chance here).

    `shares` are the prior's mean and the share that is expected by now. The draws are read from
    `uniform`, after `place`. Each bad row is counted in `tally`.
    """
    rows, (prior_share, share) = len(miss), shares
    factor = share / (1 - share) * math.sqrt(2 / math.pi)
    for i in range(rows):
        good, wide, square = variance[i] + spread[i], _WIDER * variance[i] + spread[i], miss[i] ** 2
        # A rough exponential, which vectorises. The weight makes up for its error.
        rise = 1 + min(square / good, 200.0) * 0.5 ** (_SQUARINGS + 1)
        for _ in range(_SQUARINGS):
            rise *= rise
        odds[i] = factor * rise * math.sqrt(good * wide) / (wide + square)

    # A row is bad once the chance that all since the last one are good has sunk below a draw.
    log_weight, bad, against = 0.0, 0, 1.0
    limit = 1 / uniform[place % len(uniform)]
    for i in range(rows):
        against *= 1 + odds[i]
        if against > limit:
            bad += 1
            rate = 0.5 + 0.5 * miss[i] ** 2 / (_WIDER * variance[i] + spread[i])
            precision = -math.log(uniform[(place + 2 * bad - 1) % len(uniform)]) / rate
            log_weight += (rate - 0.5) * precision
            log_weight += math.log(against / (odds[i] * rate * math.sqrt(2 * math.pi * precision)))
            variance[i] *= _WIDER / precision
            tally[i] += 1
            against, limit = 1.0, 1 / uniform[(place + 2 * bad) % len(uniform)]
    a, b = _PRIOR_BAD_ROWS, _PRIOR_BAD_ROWS * (1 / prior_share - 1)
    after = math.lgamma(a + bad) + math.lgamma(b + rows - bad) - math.lgamma(a + b + rows)
    before = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return log_weight + math.log(against) + after - before
