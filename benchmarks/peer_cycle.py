"""The peer for `peer_inference`: the published cycle as one would write it with common tools.

It uses adaptive quadrature for each tracer, PyMC's SMC, and nested Monte Carlo in numpy. It is
given what levitune must work out: the noise, the onset and the candidate designs.
"""

import logging

import numpy as np
import pymc as pm
from scipy import integrate, optimize
from scipy.special import logsumexp

AMPLITUDE_IN_NOISES = 20.0
NESTED = 500


def marginal(time_s, size_px, rate_per_s, noise_px):
    """S5 for every pairing of traces (P, T) and rates (R,)."""
    amplitude_sd_px = AMPLITUDE_IN_NOISES * noise_px
    columns = np.stack(np.broadcast_arrays(1.0, np.exp(-np.outer(rate_per_s, time_s))), axis=1)
    precision = np.eye(2) / amplitude_sd_px**2 + columns @ columns.mT / noise_px**2
    projection = columns @ size_px.T / noise_px**2
    fit = (projection * (np.linalg.inv(precision) @ projection)).sum(axis=1).T
    fit -= (size_px**2).sum(axis=1, keepdims=True) / noise_px**2
    volume = np.linalg.slogdet(precision * amplitude_sd_px**2)[1]
    return (fit - volume - len(time_s) * np.log(2 * np.pi * noise_px**2)) / 2


def moments(time_s, size_px, noise_px):
    """S8 to S10 for one tracer: in ln λ, and split at the peak so that it is not missed."""

    def fit(x):
        return marginal(time_s, size_px[None], np.exp(np.atleast_1d(x)), noise_px)[0]

    scan = np.linspace(np.log(1e-6 / time_s[-1]), np.log(100 / time_s[1]), 200)
    heights, flat = fit(scan), fit(-np.inf)[0]
    first = max(int(np.argmax(np.abs(heights - flat) > 1e-3)), 1)
    lowest = scan[0]
    if abs(heights[first - 1] - flat) < 1e-3:
        lowest = optimize.brentq(
            lambda x: abs(fit(x)[0] - flat) - 1e-3, *scan[first - 1 : first + 1]
        )
    peak, top = scan[np.argmax(heights + scan)], np.max(heights + scan)

    def terms(x):
        return np.exp(fit(x)[0] + x - top) * (x - peak) ** np.arange(3)

    area, one, two = integrate.quad_vec(terms, lowest, scan[-1], epsrel=1e-4, points=[peak])[0]
    return top + np.log(area), peak + one / area, two / area - (one / area) ** 2


def log_rate(cells, frequency_hz, log=np.log):
    detuning = (frequency_hz - cells["resonance_hz"]) / cells["half_width_hz"]
    return log(cells["peak_rate_per_s"]) - log(1 + detuning**2)


def infer(settings, frequency_hz, mean, variance, draws, seed):
    """The arrays have one value for each tracer of each experiment."""
    logging.getLogger("pymc").setLevel(logging.ERROR)
    with pm.Model():
        cells = {n: pm.LogNormal(n, np.log(p.median), p.log_sd) for n, p in settings.prior}
        cells["resonance_hz"] = pm.Uniform("resonance_hz", *settings.search.band_hz)
        own, own_variance = pm.Data("own", mean), pm.Data("own_variance", variance)
        level = log_rate(cells, pm.Data("frequency_hz", frequency_hz), pm.math.log)
        square = cells["spread"] ** 2
        excess = (own - level) ** 2 + 2 * level * own_variance + (2 * own - own_variance) * square
        total = own_variance + square
        pm.Potential("S7", -0.5 * (pm.math.log(total) + excess / total).sum())
        trace = pm.sample_smc(
            draws,
            chains=1,
            cores=1,
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
        )
    return {name: trace.posterior[name].to_numpy().ravel() for name in cells}


def _information(log_likelihood):
    gain = np.diagonal(log_likelihood) - logsumexp(log_likelihood, axis=1)
    return gain.mean() + np.log(log_likelihood.shape[1])


def design(cells, candidates_hz, frame_rates_hz, tracers, frames, noise_px, rng):
    """S17 and S19: the frequency, then the frame rate."""
    chosen = rng.permutation(len(cells["spread"]))[:NESTED]
    cells = {name: column[chosen] for name, column in cells.items()}
    spread, noise, nats = cells["spread"], rng.standard_normal((NESTED, tracers)), []
    for frequency_hz in candidates_hz:
        level = log_rate(cells, frequency_hz)
        rates = level[:, None] + spread[:, None] * noise
        misfit = (((rates[:, None, :] - level[:, None]) / spread[:, None]) ** 2).sum(axis=2)
        nats.append(_information(-misfit / 2 - tracers * np.log(spread)))
    frequency_hz = candidates_hz[np.argmax(nats)]

    rate_per_s = np.exp(rng.normal(log_rate(cells, frequency_hz), spread))[:400]
    a, b = rng.normal(0, AMPLITUDE_IN_NOISES * noise_px, (2, 250, 1))
    noise, nats = rng.normal(0, noise_px, (250, frames)), []
    for time_s in np.arange(frames) / frame_rates_hz[:, None]:
        size_px = a + b * np.exp(-np.outer(rate_per_s[:250], time_s)) + noise
        nats.append(_information(marginal(time_s, size_px, rate_per_s, noise_px)))
    return frequency_hz, frame_rates_hz[np.argmax(nats)]
