"""Whether the periods are settled, and whether the model explains the data."""

import math

import numpy as np
from scipy.special import chdtrc

from levitune.base.values import Floats
from levitune.bayes.contract import Check
from levitune.bayes.priors import LogUniform
from levitune.orbits.modes import SETTLED, period_modes
from levitune.orbits.search.baseline import Baseline
from levitune.orbits.search.periodogram import Scan, shortest_period_d
from levitune.orbits.search.trials import Trials

_WIDEST_RATIO = 1.5  # of the ends of the period's 90% interval
_NEAR_THE_END = 0.15  # of that interval's width
_ODDS_FOR_ANOTHER_SIGNAL = 50.0
_FALSE_ALARM = 1e-3
_ALLOWED_FOR = 0.05  # the chance of being bad from which a point may lie far off
_TOO_MANY_BAD = (3, 0.15)  # both as a number and as a share


def check_periods(period_d: Floats, span_d: float, allowed_d: tuple[float, float]) -> Check:
    """`period_d` has shape (planets, draws)."""
    whose = [f"Planet {k + 1}'s" for k in range(len(period_d))] if len(period_d) > 1 else ["The"]
    message = " ".join(
        f"{name} period {doubt}"
        for name, draws in zip(whose, period_d, strict=True)
        for doubt in _doubts(draws, span_d, allowed_d)
    )
    return Check(name="period", passed=not message, message=message)


def _doubts(period_d: Floats, span_d: float, allowed_d: tuple[float, float]) -> list[str]:
    modes = period_modes(period_d, span_d)
    if modes[0].probability < SETTLED:
        rivals = ", ".join(mode.text_with_chance for mode in modes)
        return [f"is still ambiguous. The likeliest are {rivals}."]
    (low, high), doubts = np.quantile(period_d, [0.05, 0.95]), []
    if high > _WIDEST_RATIO * low:
        doubts.append(
            f"is still ambiguous: it is near {modes[0].text}, but anything from {low:.5g} to "
            f"{high:.5g} d fits the {span_d:.5g} d of data."
        )
    margin = (high / low) ** _NEAR_THE_END
    ends = (low / margin < allowed_d[0], high * margin > allowed_d[1])
    if any(ends):
        end = allowed_d[1] if ends[1] else allowed_d[0]
        doubts.append(f"presses against the end of the range searched, {end:.6g} d.")
    return doubts


def check_other_signal(baseline: Baseline, *, sought: bool = False) -> Check:
    """Weigh one more circular orbit against none, wherever the fit has not `sought` one itself."""
    series, allowed = baseline.series, baseline.prior.period_d
    # Whatever range the planets were sought in, another may lie anywhere.
    anywhere = LogUniform(
        low=min(allowed.low, shortest_period_d(series.span_d, velocity=series.velocity)),
        high=max(allowed.high, 2 * series.span_d),
    )
    if sought and anywhere == allowed:
        return Check(name="residuals", passed=True)
    scan = Scan.of(Trials(baseline), anywhere)
    if sought:
        scan.log_odds[(scan.period_d > allowed.low) & (scan.period_d < allowed.high)] = -np.inf
    if scan.log_total < math.log(_ODDS_FOR_ANOTHER_SIGNAL):
        return Check(name="residuals", passed=True)
    best = scan.peaks(1)[0]
    what = "a slow drift" if best > series.span_d else f"near {best:.5g} d"
    why = "The fit has no room for another planet, and"
    if not allowed.low <= best <= allowed.high:
        why = "It lies outside the periods searched. The fit"
    return Check(
        name="residuals",
        passed=False,
        message=f"The residuals hold another signal, {what}, at odds of about "
        f"1e{scan.log_total / math.log(10):.0f} to 1. It may be a planet, the star's activity or "
        f"the instrument. {why} counts it as jitter, so the intervals may be too narrow.",
    )


def check_scatter(time_d: Floats, z: Floats, bad_probability: Floats) -> Check:
    """`z` holds the residuals in standard deviations, jitter included."""
    bad, good, message = bad_probability > 0.5, np.where(bad_probability > _ALLOWED_FOR, 0, z), ""
    worst = int(np.argmax(np.abs(good)))
    if bad.sum() >= max(_TOO_MANY_BAD[0], _TOO_MANY_BAD[1] * len(z)):
        message = (
            f"{bad.sum()} of the {len(z)} points were taken as bad, which is too many to be "
            "accidents. Look for a second instrument, a second star or wrong uncertainties."
        )
    elif len(z) * chdtrc(1, good[worst] ** 2) < _FALSE_ALARM:
        message = (
            f"The point at {time_d[worst]:.4f} d lies {abs(z[worst]):.1f} standard deviations from "
            "the orbit. If it is faulty, remove it and fit again."
        )
    elif chdtrc(len(z), good @ good) < _FALSE_ALARM:
        message = (
            f"The data scatter {np.sqrt(np.mean(good**2)):.1f} times as widely about the orbit as "
            "the noise allows. Check the uncertainties and whatever was taken as known."
        )
    return Check(name="scatter", passed=not message, message=message)
