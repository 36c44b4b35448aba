"""One experiment as a few numbers, which depend on its tracks, frequency and release alone."""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.values import Floats, Indices
from levitune.bayes.contract import Observation, Setting
from levitune.levitation.geometry import Geometry
from levitune.levitation.reduce import focus, priors
from levitune.levitation.reduce.fit import Fit, fit_traces
from levitune.levitation.reduce.focus import Focus
from levitune.levitation.reduce.initial_guess import Guess, first_guess
from levitune.levitation.reduce.limits import CLEAR_DEVIANCE, LEAST_PULL, Limit
from levitune.levitation.reduce.linearisation import GAIN, NODE, ONSET, RATE
from levitune.levitation.reduce.rate_likelihood import RateLikelihood
from levitune.levitation.reduce.statuses import BOUND, GOOD
from levitune.levitation.reduce.traces import Binned, Traces
from levitune.resonance.measurements import AT_MOST, Deviations

_BOUND_SD = 0.75
_Z95 = 1.645


@dataclass(frozen=True)
class TrackRates:
    particle: Floats
    status: Indices
    quantiles_per_s: Floats
    """(3, J): the 5%, 50% and 95% points of each one's own rate."""


@dataclass(frozen=True)
class Summary:
    setting: Setting
    elapsed_s: float | None
    guess: Guess
    rate: RateLikelihood | Limit
    rate_per_s: float
    """By this experiment alone; or its limit."""
    wander_log_likelihood: Floats
    deviations: Deviations
    tracks: TrackRates
    focus: Focus
    gain_px_s: float
    noise_px: float
    onset_s: float
    frame_interval_s: float
    short_tracks: int
    spikes: int


def summarise(observation: Observation, geometry: Geometry) -> Summary:
    traces = Traces.of(observation.table)
    binned = Binned.of(traces)
    guess = first_guess(binned, observation.setting, geometry)
    return summarise_fit(observation, traces, guess, fit_traces(binned, guess, geometry))


def summarise_fit(observation: Observation, traces: Traces, guess: Guess, fit: Fit) -> Summary:
    posterior = fit.by_wander.with_prior(fit.prior_mean, fit.prior_precision)
    evidence = posterior.log_integral
    level = (evidence + focus.log_prior(focus.WANDERS_UM)).argmax()
    covariance = posterior.covariance[level]
    rate_per_s = float(fit.best.shared[RATE])
    # An error in the node scales a weak rate, but cannot make one out of none.
    by_node = covariance[RATE, NODE] ** 2 / covariance[NODE, NODE]
    sd_per_s = math.sqrt(covariance[RATE, RATE] - by_node)
    limit = guess.limit
    if not limit and rate_per_s < math.sqrt(CLEAR_DEVIANCE) * sd_per_s:
        ends = np.log(max(rate_per_s, 0) + sd_per_s * np.array([2, 4]))
        scaling = covariance[NODE, NODE] / guess.release_s**2
        limit = Limit.through(AT_MOST, ends[0], ends[1], scaling)
    if limit:
        rate_per_s = math.exp(limit.log_rate)

    own, status = fit.deviations, fit.population.status
    informative = not limit and rate_per_s * guess.release_s > LEAST_PULL
    variance = np.where((status == GOOD) & informative, own.variance, np.inf)
    weight = 1 / (variance + fit.population.spread**2)
    total = weight.sum() if informative else np.inf
    deviation = np.where(weight > 0, own.value - weight @ own.value / total, 0.0)
    averaged = 0 if limit or informative else int((status == GOOD).sum())
    by_tracers = fit.population.spread**2 / averaged if averaged else 1 / total
    return Summary(
        setting=observation.setting,
        elapsed_s=observation.elapsed_s,
        guess=guess,
        rate=limit or RateLikelihood.of(fit, rate_per_s, by_tracers, guess.release_s),
        rate_per_s=rate_per_s,
        wander_log_likelihood=evidence - evidence.max(),
        deviations=Deviations(
            traces.sightings, deviation, variance, averaged, priors.SPEED_SCATTER, fit.by_speed
        ),
        tracks=_track_rates(traces, fit, rate_per_s, sd_per_s / rate_per_s, limit),
        focus=fit.focus,
        gain_px_s=guess.gain_px_s * float(fit.best.shared[GAIN]),
        noise_px=math.sqrt(np.median(traces.noise_px2)),
        onset_s=float(fit.best.shared[ONSET]),
        frame_interval_s=float(np.median(np.diff(traces.time_s[traces.time_s >= 0]))),
        short_tracks=traces.short,
        spikes=traces.spikes,
    )


def _track_rates(
    traces: Traces, fit: Fit, rate_per_s: float, shared_sd: float, limit: Limit | None
) -> TrackRates:
    own, status = fit.deviations, fit.population.status
    vague = (own.variance > _BOUND_SD**2) | bool(limit)
    sd = np.where(vague, 2 * _BOUND_SD, np.sqrt(own.variance + shared_sd**2))
    deviation = np.where(vague, 0.0, np.clip(own.value, -8, 8))
    quantiles = rate_per_s * np.exp(deviation + np.outer([-_Z95, 0, _Z95], sd))
    return TrackRates(traces.particle, np.where(vague & (status == GOOD), BOUND, status), quantiles)
