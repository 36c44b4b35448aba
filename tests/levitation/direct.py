"""The model of docs/method.md, written out slowly and directly, with no code of the product's.

Every frame counts, the equation of motion is stepped by Runge and Kutta, and each experiment's
sizes have one dense covariance. Nothing is linearised about a fit. The scales are given, not
inferred, and there are no bad tracks. A Markov chain draws each experiment's mean log rate with all
that the sizes depend on, and quadrature turns those draws into the posterior of the peak.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import least_squares
from scipy.special import ndtr

BAND_HZ = (3.5e6, 4.0e6)
SOUND_UM_S, SPEED_UM_S, DIFFUSIVITY_UM2_S = 1482.4e6, 5.63, 0.0285
USUAL_FALL_S = 18 / SPEED_UM_S
_STEP = 0.8


@dataclass(frozen=True)
class Scales:
    spread: float
    lasting_share: float
    floor_share: float
    neighbour_share: float
    discrepancy: float
    noise_px: float
    shortfall_s: float
    shakes: list
    """For each experiment, in µm and Hz."""
    wander_um: float


def curve(peaks, scales, frequency_hz):
    """For each peak (n, 3), the mean (n, E) and covariance (n, E, E) of the mean log rates."""
    height, centre_hz, width_hz = peaks.T[..., None]
    detuning_hz = frequency_hz - centre_hz
    squares = (scales.neighbour_share * centre_hz) ** 2 + 4 * width_hz**2 + detuning_hz**2 / 2.25
    x = detuning_hz / np.sqrt(squares)
    root, beyond = np.sqrt(1 + x * x), np.maximum(abs(x) - 0.4, 0)
    far = 3 * beyond**2 / (1 + beyond)
    terms = [1.4 * x, 2.2 * (root - 1), 1.4 * (x - x / root), far * (x < 0), far * (x > 0)]
    background = np.stack(terms, axis=-1)
    mode = 1 / (1 + (detuning_hz / width_hz) ** 2)
    mean = np.log(height * (mode + scales.floor_share)) + 1.1 * (root - 1)
    return mean, background @ background.mT + scales.discrepancy**2 * np.eye(len(frequency_hz))


def peaks_of(z):
    """The prior's quantiles, for standard normal scores (n, 3)."""
    centre_hz = np.interp(ndtr(z[:, 1]), [0, 1], BAND_HZ)
    return np.c_[20 * np.exp(z[:, 0]), centre_hz, 25e3 * np.exp(0.7 * z[:, 2])]


def weigh_peaks(z, offsets, log_rates, scales, frequency_hz):
    """The posterior's density at each of the scores z, averaged over draws of the log rates.

    The chain gave those a standard normal prior on their `offsets`, which is divided out here.
    """
    mean, covariance = curve(peaks_of(z), scales, frequency_hz)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    white = whiten @ log_rates.T - whiten @ mean[..., None]
    likelihood = np.exp(0.5 * (offsets**2).sum(axis=1) - 0.5 * (white**2).sum(axis=1)).mean(axis=1)
    return likelihood * np.linalg.det(whiten) * np.exp(-0.5 * (z**2).sum(axis=1))


def spline(depth_s):
    """The terms of the size response and their slopes, along a last axis."""
    span_s, knots = 2.5 * USUAL_FALL_S, np.array([0.1, 0.25, 0.45, 0.75])
    x = depth_s[..., None] / span_s
    bend, ramps = np.exp(0.2 - x), 0.5 * np.maximum(x - knots, 0)
    heights, slopes = (np.concatenate(pair, axis=-1) for pair in ((bend, ramps**2), (-bend, ramps)))
    mean_slopes = np.r_[-np.sinh(0.2) / 0.2, 0.5 * np.maximum(0.4 - knots, 0) ** 2 / 0.8]
    return span_s * (heights - x * mean_slopes), slopes - mean_slopes


@numba.njit
def depths(time_s, release_s, onset_s, starts_s, node_s, rates, kappa):
    """(tracers, times): the depth in seconds of fall, and the integral of the trap's stiffness."""
    depth, decayed = np.zeros((2, len(rates), len(time_s)))
    for i, rate in enumerate(rates):
        start_s = starts_s[i]
        x, total, now_s = start_s + release_s + onset_s, 0.0, onset_s
        for t in range(len(time_s)):
            depth[i, t] = start_s + release_s + time_s[t]
            if time_s[t] > onset_s:
                step, now_s = (time_s[t] - now_s) / 4, time_s[t]
                for _ in range(4):
                    speed = change = 0.0
                    for ahead, weight in ((0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
                        phase = kappa * (x + ahead * step * speed - node_s)
                        speed = 1 - rate * np.sin(phase) / kappa
                        change += weight / 6 * step * speed
                        total += weight / 6 * step * rate * np.cos(phase)
                    x += change
                depth[i, t], decayed[i, t] = x, total
    return depth, decayed


class Direct:
    """All unknowns are standard normal. Every experiment sees the same tracers in every frame."""

    def __init__(self, observations, tracers, scales, rough_log_rates):
        self.scales, self.count, self.rough = scales, len(tracers[0]), rough_log_rates
        self.experiments = []
        for observation, order, shake in zip(observations, tracers, scales.shakes, strict=True):
            time_s, size_px = (
                observation.table[name].reshape(self.count, -1) for name in ("time_s", "size_px")
            )
            self.experiments.append(
                (
                    observation.setting,
                    time_s[0],
                    size_px[np.argsort(order)],
                    self._focus(time_s[0], *shake),
                )
            )
        self.size = 8 + self.count + len(observations) * (6 + self.count)

    def moments(self, z, with_covariance=True):
        """For each experiment: the sizes less their expectation, and their covariance."""
        scales, count = self.scales, self.count
        bends, (speed, node_slope, node_centre) = z[:5], z[5:8]
        lasting = scales.spread * np.sqrt(scales.lasting_share) * z[8 : 8 + count]
        travel_s = 1.2 * SOUND_UM_S / 4 * (1 / BAND_HZ[0] - 1 / BAND_HZ[1]) / SPEED_UM_S
        owns = z[8 + count :].reshape(len(self.experiments), -1)
        for experiment, rough, own in zip(self.experiments, self.rough, owns, strict=True):
            setting, time_s, size_px, focus = experiment
            frequency_hz = setting["frequency_hz"]
            fresh = scales.spread * np.sqrt(1 - scales.lasting_share) * own[6:]
            rate = np.exp(rough + own[0] + lasting + fresh)
            place = (frequency_hz - np.mean(BAND_HZ)) / np.ptp(BAND_HZ)
            node_s = travel_s * (node_slope * place + node_centre / 12**0.5)
            node_s += 0.5 / SPEED_UM_S * own[1]
            by_hold = -USUAL_FALL_S * (lasting + fresh)
            start_s = scales.shortfall_s * (0.5 + own[2]) + 0.05 * by_hold
            kappa = (
                4
                * np.pi
                * frequency_hz
                / SOUND_UM_S
                * SPEED_UM_S
                * np.sqrt(max(1 + 0.4 * speed, 0.01))
            )
            onset_s = 0.01 + 0.015 * own[3]
            depth_s, decayed = depths(
                time_s, setting["release_s"], onset_s, start_s, node_s, rate, kappa
            )
            depth_s += 2.5 / SPEED_UM_S * own[4]
            terms, slopes = spline(depth_s)
            gain = 0.3 * (1 + own[5])
            height = gain * (depth_s + terms @ bends)
            covariance = None
            if with_covariance:
                by_depth = gain * (1 + slopes @ bends)
                covariance = self._covariance(
                    time_s, focus, height, by_depth, gain * terms, decayed
                )
                held = (0.45 * by_hold[:, None] * by_depth * np.exp(-decayed)).ravel()
                covariance += np.outer(held, held)
            yield (size_px - size_px.mean(axis=1, keepdims=True) - height).ravel(), covariance

    def _focus(self, time_s, shake_um, shake_hz):
        lag = 2 * np.pi * shake_hz * np.abs(np.subtract.outer(time_s, time_s))
        focus = shake_um**2 * np.exp(-lag / 24) * np.cos(lag)
        focus += self.scales.wander_um**2 * (np.minimum.outer(time_s, time_s) - time_s[0])
        return np.tile(focus / SPEED_UM_S**2, (self.count, self.count))

    def _covariance(self, time_s, focus, height, by_depth, by_bends, decayed):
        scales, frames, kept = self.scales, np.arange(len(time_s)), np.exp(-decayed)
        bends = by_bends.reshape(-1, 5) * np.hypot(0.05, scales.shortfall_s / USUAL_FALL_S)
        total = focus * np.outer(by_depth, by_depth) + bends @ bends.T

        # Each tracer's start, Brownian motion, gain, offset, slow error and noise.
        kicks = 2 * DIFFUSIVITY_UM2_S * np.diff(time_s) / (kept[:, 1:] * kept[:, :-1])
        moved = np.c_[[0.7**2] * self.count, kicks].cumsum(axis=1) / SPEED_UM_S**2
        own = moved[:, np.minimum.outer(frames, frames)]
        own *= (by_depth * kept)[:, None] * (by_depth * kept)[..., None]
        own += 0.12**2 * height[:, None] * height[..., None] + 30.0**2
        ramps = np.clip(np.linspace(0, 10, len(frames))[:, None] - np.arange(10), 0, 1)
        own += (0.3 * 0.1 / SPEED_UM_S) ** 2 * ramps @ ramps.T
        own += scales.noise_px**2 * np.eye(len(frames))
        tracers = np.arange(self.count)
        total.reshape(self.count, len(frames), self.count, -1)[tracers, :, tracers] += own
        return total

    def log_likelihoods(self, z):
        """Of each experiment."""
        found = []
        for residual, covariance in self.moments(z):
            root = np.linalg.cholesky(covariance)
            white = solve_triangular(root, residual, lower=True, check_finite=False)
            found.append(-0.5 * white @ white - np.log(root.diagonal()).sum())
        return np.array(found)

    def sample_offsets(self, draws, rng):
        """Of the mean log rates from the rough ones, by Metropolis steps after Crank and Nicolson.

        Least squares shapes the steps and biases nothing.
        """
        z = np.zeros(self.size)
        for _ in range(2):
            whiteners = [np.linalg.inv(np.linalg.cholesky(c)) for _, c in self.moments(z)]

            def residuals(z, whiteners=whiteners):
                pairs = zip(whiteners, self.moments(z, with_covariance=False), strict=True)
                return np.concatenate([z, *(w @ residual for w, (residual, _) in pairs)])

            fit = least_squares(residuals, z, x_scale="jac", ftol=1e-3)
            z = fit.x
        root = np.linalg.cholesky(np.linalg.inv(fit.jac.T @ fit.jac))
        for _ in range(3):  # least squares leaves out how the covariances change
            rises = [self.log_likelihoods(z + d) - self.log_likelihoods(z - d) for d in root.T / 2]
            z = z + root @ (np.sum(rises, axis=1) - root.T @ z) / 2

        # Given what they share, the experiments are independent, and each accepts its own step.
        owner = np.r_[[0] * (8 + self.count), np.repeat(np.arange(len(self.rough)), 6 + self.count)]
        own = np.arange(self.size) >= 8 + self.count

        def excess(u):
            moved = z + root @ u
            return self.log_likelihoods(moved) + np.bincount(owner, u**2 - moved**2) / 2

        here, offsets = np.zeros(self.size), []
        now = excess(here)
        for draw in range(draws):
            step = _STEP * (own if draw % 2 else ~own)
            there = np.sqrt(1 - step**2) * here + step * rng.standard_normal(self.size)
            rise = excess(there) - now
            taken = rise > -rng.exponential(size=len(rise))
            if not draw % 2:
                taken[:] = rise.sum() > -rng.exponential()
            here, now = np.where(taken[owner], there, here), now + taken * rise
            offsets.append((z + root @ here)[own][:: 6 + self.count])
        return np.array(offsets[draws // 20 :])
