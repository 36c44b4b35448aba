"""Whether the period is settled, and whether one orbit explains the data."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, logsumexp

from levitune.base.values import Floats
from levitune.bayes.contract import Check
from levitune.bayes.priors import LogUniform
from levitune.orbits.likelihood import Likelihood
from levitune.orbits.periodogram import period_edges, shapes_at
from levitune.orbits.series import OrbitPrior, Series

_SETTLED = 0.95
_WIDEST_RATIO = 1.5  # of the ends of the period's 90% interval
_NEAR_THE_END = 0.15  # of that interval's width
_ODDS_FOR_ANOTHER_SIGNAL = 50.0
_FALSE_ALARM = 1e-3


class Mode(NamedTuple):
    period_d: float
    probability: float
    members: NDArray[np.intp]
    """The draws, in order of period."""

    def nearest(self, count: int) -> NDArray[np.intp]:
        """The draws in the middle of the mode."""
        return self.members[max(len(self.members) - count, 0) // 2 :][:count]


def period_modes(period_d: Floats, span_d: float, count: int = 3) -> list[Mode]:
    """The most probable periods. Each gathers the draws within a cycle of it over the span."""
    left = np.argsort(-period_d)
    modes: list[Mode] = []
    while len(left) and len(modes) < count:
        cycles = span_d / period_d[left]
        ends = np.searchsorted(cycles, cycles + 1, side="right")
        first = int(np.argmax(ends - np.arange(len(left))))
        members, left = left[first : ends[first]], np.delete(left, slice(first, ends[first]))
        middle = float(np.median(period_d[members]))
        modes.append(Mode(middle, len(members) / len(period_d), members))
    return modes


def check_period(period_d: Floats, span_d: float, allowed_d: tuple[float, float]) -> Check:
    modes = period_modes(period_d, span_d)
    low, high = np.quantile(period_d, [0.05, 0.95])
    message = ""
    if modes[0].probability < _SETTLED:
        rivals = ", ".join(f"{mode.period_d:.6g} d ({mode.probability:.0%})" for mode in modes)
        message = f"The period is still ambiguous. The likeliest are {rivals}."
    elif high > _WIDEST_RATIO * low:
        message = (
            f"The period is still ambiguous: anything from {low:.4g} to {high:.4g} d fits the "
            f"{span_d:.4g} d of data."
        )
    margin = (high / low) ** _NEAR_THE_END
    ends = (low / margin < allowed_d[0], high * margin > allowed_d[1])
    if modes[0].probability >= _SETTLED and any(ends):
        end = allowed_d[1] if ends[1] else allowed_d[0]
        message += f" The period presses against the end of the range searched, {end:.6g} d."
    return Check(name="period", passed=not message, message=message.strip())


def check_other_signal(series: Series, residual: Floats, prior: OrbitPrior) -> Check:
    """Weigh a circular orbit in the residuals, at any period, against jitter alone."""
    rest = replace(series, value=residual)
    # Whatever range the first orbit was sought in, a second may lie anywhere.
    period_d = LogUniform(
        low=min(prior.period_d.low, max(1.0, series.span_d / 1e5)),
        high=max(prior.period_d.high, 2 * series.span_d),
    )
    edges = period_edges(period_d, series.span_d)
    middles = (edges[1:] + edges[:-1]) / 2
    circles = shapes_at(period_d, np.array([middles, 0 * middles, 0 * middles]))
    flat = Likelihood(rest, prior, planet=False)(circles.take(slice(1)))
    log_odds = Likelihood(rest, prior)(circles) - flat + np.log(np.diff(edges))
    total = float(logsumexp(log_odds))
    if total < math.log(_ODDS_FOR_ANOTHER_SIGNAL):
        return Check(name="residuals", passed=True)
    best = circles.period_d[np.argmax(log_odds)]
    what = "a slow drift" if best > series.span_d else f"near {best:.5g} d"
    return Check(
        name="residuals",
        passed=False,
        message=f"The residuals hold another signal, {what}, at odds of about "
        f"1e{total / math.log(10):.0f} to 1. It may be a planet, the star's activity or the "
        "instrument. The fit counts it as jitter, so the intervals may be too narrow.",
    )


def check_scatter(time_d: Floats, z: Floats) -> Check:
    """`z` holds the residuals in standard deviations, jitter included."""
    worst, message = int(np.argmax(np.abs(z))), ""
    if len(z) * chdtrc(1, z[worst] ** 2) < _FALSE_ALARM:
        message = (
            f"The point at {time_d[worst]:.4f} d lies {abs(z[worst]):.1f} standard deviations from "
            "the orbit. If it is faulty, remove it and fit again."
        )
    elif chdtrc(len(z), z @ z) < _FALSE_ALARM:
        message = (
            f"The data scatter {np.sqrt(np.mean(z**2)):.1f} times as widely about the orbit as "
            "the noise allows. Check the uncertainties and whatever was taken as known."
        )
    return Check(name="scatter", passed=not message, message=message)
