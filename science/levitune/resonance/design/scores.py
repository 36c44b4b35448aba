"""The worth of an experiment at each frequency, given how well a device could measure any rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from levitune.base.values import Floats, Indices
from levitune.resonance.belief import NO_PEAK, Belief
from levitune.resonance.design import information
from levitune.resonance.hypotheses import HYPOTHESES
from levitune.resonance.settings import PARAMETERS, Parameter

LOG_RATES = np.linspace(-6.0, 8.0, 29)
"""The values of μ at which a device states its precision."""
_FINE_STEP, _LEAST_DOUBT = 0.02, 0.05
_FINE = np.arange(LOG_RATES[0], LOG_RATES[-1] + _FINE_STEP, _FINE_STEP)
_EVEN_FREQUENCIES, _NEAR_FREQUENCIES = 31, 45
_TOLERATED_RISK = 0.02
# The score is the information about each aim, and about the hypotheses, with these weights. What a
# probe would teach of the background or the floor alone is worth nothing.
_AIM_WEIGHTS = {"peak_rate_per_s": 1.0, "resonance_hz": 3.0, "half_width_hz": 1.0, "spread": 1.0}
_EXPONENT_WEIGHT = 1.0
_HYPOTHESIS_WEIGHT = 0.3  # times the aims' together


@dataclass(frozen=True)
class Options:
    """C ways to make an experiment at any one frequency. Tables are (C, `LOG_RATES`)."""

    mean_variance: Floats
    """Of the measurement of the tracers' mean ln λ."""
    tracer_variance: Floats
    """Of the measurement of one tracer's ln λ."""
    tracers: int
    unsafe_below: Floats
    """(C,): the μ below which the experiment should not be risked."""
    worth: Floats
    """(C,): a factor on the score, for the time that each takes."""


@dataclass(frozen=True)
class Scores:
    """The best option at each candidate frequency."""

    frequency_hz: Floats
    option: Indices
    expected_bits: Floats
    aimed_bits: Floats


def candidates_hz(band_hz: tuple[float, float], belief: Belief) -> Floats:
    """Frequencies across the band, and more closely wherever the peak may be."""
    peaked = belief.weight * (belief.hypothesis != NO_PEAK)
    detuning = np.tan(2.8 * (np.arange(len(peaked)) * 0.618034 % 1 - 0.5))
    near = belief.resonance_hz + belief.step_hz + belief.half_width_hz * detuning
    shares = np.linspace(0.005, 0.995, _NEAR_FREQUENCIES)
    near = np.quantile(near, shares, weights=peaked, method="inverted_cdf")
    every = np.r_[np.linspace(*band_hz, _EVEN_FREQUENCIES), near]
    return np.unique(np.clip(np.round(every), *band_hz))


def score(
    belief: Belief,
    frequency_hz: Floats,
    options: Options,
    aim: Sequence[Parameter],
    log_drive: float | None = None,
) -> Scores:
    """The draws carry their own backgrounds, so a far tail is worth what the model says it is.

    With `log_drive` the amplitude is a choice, and its exponent is an aim too.
    """
    cells, weight = belief.cells, belief.weight
    log_fresh = np.log(cells.spread * np.sqrt(1 - cells.lasting_share))
    fresh2 = math.exp(2 * weight @ log_fresh)  # the same tracers say no more of the rest
    mean, single = (
        np.exp([np.interp(_FINE, LOG_RATES, row) for row in np.log(table)])
        for table in (options.mean_variance, options.tracer_variance)
    )
    mean += fresh2 / options.tracers + weight @ cells.discrepancy**2
    phis = np.cumsum(_FINE_STEP / np.sqrt(mean), axis=1)
    # Late in a long run μ is known so well that the sums below cannot rank the options.
    sharpness = 0.5 * np.log1p(_LEAST_DOUBT**2 / mean)
    unsafe = (options.unsafe_below[:, None] > _FINE).astype(float)
    spread_information = 2 * (options.tracers - 1) * (fresh2 / (fresh2 + single)) ** 2
    spread_information *= weight @ (log_fresh - weight @ log_fresh) ** 2

    def best_option(share: Floats) -> int:
        """The one that learns most of μ, distributed as `share`, at a tolerable risk."""
        used = np.flatnonzero(share)
        risk = unsafe[:, used] @ share[used]
        allowed = np.flatnonzero(risk <= max(_TOLERATED_RISK, risk.min()))
        nats = information.totals_nats(phis[np.ix_(allowed, used)], share[used])
        nats += sharpness[np.ix_(allowed, used)] @ share[used]
        return int(allowed[(nats * options.worth[allowed]).argmax()])

    levels = cells.curves.log_rate(frequency_hz, -belief.step_hz) + cells.offset
    levels += cells.exponent * (log_drive or 0.0)
    weights = np.array([_AIM_WEIGHTS[name] * (name in aim) for name in PARAMETERS])
    aims = [belief.peak_rate_per_s, belief.resonance_hz, belief.half_width_hz]
    if log_drive is not None:
        aims, weights = [cells.exponent, *aims], np.r_[_EXPONENT_WEIGHT, weights]
    columns, rows = _columns(belief, aims), []
    for place in np.clip((levels - _FINE[0]) / _FINE_STEP, 0, len(_FINE) - 1.001):
        below = place.astype(int)
        share = np.bincount(below, weight, len(_FINE)).astype(float)
        option = best_option(share)
        phi = phis[option]
        sums = information.outcomes(phi[below] + (place - below) * np.diff(phi)[below], columns)
        total, hypothesis, each = _gains(sums)
        spread = 0.5 * math.log1p(share @ spread_information[option])
        aimed = weights @ [*each, spread] + _HYPOTHESIS_WEIGHT * weights.sum() * hypothesis
        rows.append((option, total + spread, max(aimed, 0.0) * options.worth[option]))
    chosen, expected, aimed_nats = np.array(rows).T
    return Scores(
        frequency_hz, chosen.astype(int), expected / math.log(2), aimed_nats / math.log(2)
    )


def _gains(sums: Floats) -> tuple[float, float, list[float]]:
    """In nats: about everything, about the hypotheses, and about each aim."""
    by_hypothesis, moments = sums[: len(HYPOTHESES)], sums[len(HYPOTHESES) :]
    probability, peaked = by_hypothesis.sum(axis=0), by_hypothesis[:NO_PEAK].sum(axis=0)
    hypothesis = information.entropy(probability) + information.entropy(by_hypothesis.sum(axis=1))
    hypothesis -= information.entropy(by_hypothesis.ravel())
    pairs = zip(moments[::2], moments[1::2], strict=True)
    each = [peaked.sum() * information.marginal_nats(peaked, *pair) for pair in pairs]
    return information.total_nats(probability), hypothesis, each


def _columns(belief: Belief, aims: list[Floats]) -> Floats:
    """Each draw's weight by hypothesis, then its weighted first and second powers of the aims.

    These are taken as normal scores of their ranks, so a rare distant mode counts by its
    probability and not by its distance.
    """
    columns = [belief.weight * (belief.hypothesis == k) for k in range(len(HYPOTHESES))]
    peaked = belief.weight - columns[NO_PEAK] + 1e-300
    for values in aims:
        order = np.argsort(values)
        rank = (np.cumsum(peaked[order]) - peaked[order] / 2) / peaked.sum()
        normal = np.empty(len(order))
        normal[order] = ndtri(np.clip(rank, 1e-4, 1 - 1e-4))
        normal /= math.sqrt(peaked @ normal**2 / peaked.sum()) + 1e-9
        columns += [peaked * normal, peaked * normal**2]
    return np.stack(columns, axis=1)
