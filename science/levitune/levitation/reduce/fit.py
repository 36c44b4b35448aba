"""The joint fit of one experiment's traces, linearised again and again until it settles."""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.values import Floats
from levitune.levitation.geometry import Geometry
from levitune.levitation.reduce import focus, priors
from levitune.levitation.reduce.focus import Focus
from levitune.levitation.reduce.initial_guess import Guess
from levitune.levitation.reduce.linear import LinearModel, Quadratic
from levitune.levitation.reduce.linearisation import (
    BENDS,
    GAIN,
    HOLD,
    NODE,
    ONSET,
    OWN_GAIN,
    OWN_RATE,
    OWN_SLOW_ERRORS,
    RATE,
    SCALES,
    SHARED,
    SPEED,
    Point,
    linearise,
)
from levitune.levitation.reduce.statuses import (
    GOOD,
    ODD_GAIN_SCATTER,
    ODD_SPREAD,
    Estimates,
    Population,
    classify,
)
from levitune.levitation.reduce.traces import Binned

_ROUGH_PASSES, _MOST_PASSES = 3, 12
"""The rough ones find each tracer's rate, before the shake or the hold can take up the misfit."""
_SHAKE_PASSES = (0, 3)  # after the rough ones
# Squared steps that count as settled, in standard deviations: of what is shared, and of own rates.
_ROUGHLY, _CLOSELY = (30.0, 10.0), (1.0, 0.3)
_FINER_SHAPE = np.r_[SPEED, BENDS.start + 1 : BENDS.stop]
"""One experiment hardly measures these, and the traces are nearly linear in them. The point stays
where they are zero, so that their noise does not enter the experiment's weight in the run."""


@dataclass(frozen=True)
class Fit:
    around: Point
    best: Point
    """With the finer shape held."""
    population: Population
    deviations: Estimates
    by_speed: float
    """How much higher a typical tracer's ln λ comes out, for each unit more of its ln U."""
    focus: Focus
    wander_s: Floats
    """(T,): the slow part of the focus's path."""
    by_wander: Quadratic
    """For each of `focus.WANDERS_UM`: the likelihood of the shared unknowns less `around`'s."""
    prior_mean: Floats
    """Less `around`'s."""
    prior_precision: Floats


def fit_traces(binned: Binned, guess: Guess, geometry: Geometry) -> Fit:
    count = len(binned.size_px)
    shared = np.zeros(SHARED)
    shared[[RATE, NODE, ONSET, GAIN]] = (
        guess.rate_per_s,
        priors.node_s(geometry)[0],
        guess.onset_s,
        1,
    )
    point = Point(shared, np.zeros(count), np.zeros(count))
    population = Population(np.full(count, GOOD), priors.SPREAD, priors.GAIN_SCATTER)
    motion, wander = Focus(), focus.wander(binned.bins) * geometry.s_per_um**2
    rough, slow_error_s = _ROUGH_PASSES, priors.SLOW_ERROR_UM * geometry.s_per_um
    for attempt in range(_MOST_PASSES):
        around, good, fine = point, population.status == GOOD, attempt - rough
        own_sd = np.array(
            [
                np.where(good, population.gain_scatter, ODD_GAIN_SCATTER) * point.shared[GAIN],
                np.where(good, population.spread, ODD_SPREAD),
            ]
        )
        model = linearise(binned, guess, geometry, point, own_sd, slow_error_s, good)
        prior = _prior(guess, geometry, point.shared)
        if fine in _SHAKE_PASSES:
            motion = _best_shake(model, binned, geometry, prior, motion)
        covariance = motion.covariance_um2(binned.bins) * geometry.s_per_um**2
        whitened = model.whiten(covariance)
        free = model.integrate_focus(whitened[None]).with_prior(*prior)
        fixed = np.isin(np.arange(SHARED), np.r_[_FINER_SHAPE, HOLD] if fine < 0 else _FINER_SHAPE)
        held = free.with_prior(np.zeros(SHARED), np.where(fixed, 1e6, 0.0))
        step, whole_step = held.mode[0], (held if fine < 0 else free).mode[0]
        own = model.own_fit(
            whole_step * (np.arange(SHARED) < SCALES.start),
            covariance @ model.focus_weights(whitened, whole_step),
        )
        slow_error_s *= own.better_scale(good, OWN_SLOW_ERRORS)

        mean, variance = (x[:, [OWN_GAIN, OWN_RATE]].T for x in (own.mean, own.variance))
        gains = Estimates.of(mean[0], variance[0], own_sd[0] / point.shared[GAIN])
        deviations = Estimates.of(mean[1], variance[1], own_sd[1])
        fitted, population = population, classify(deviations, gains, own.jump)
        moves = (mean[1] - point.deviation / own_sd[1]) ** 2 / variance[1]
        lengths = np.array([_length(step, held), moves[good].mean()])
        point = _move(point, step, mean * own_sd, guess, fine)
        if fine < 0 and (lengths < _ROUGHLY).all():
            rough = attempt + 1
        if fine > 0 and (lengths < _CLOSELY).all() and (population.status == fitted.status).all():
            break

    shake = whitened - motion.wander_um**2 * (unit := model.whiten(wander))
    by_wander = model.integrate_focus(shake + np.multiply.outer(focus.WANDERS_UM**2, unit))
    wander_s = motion.wander_um**2 * wander @ model.focus_weights(whitened, step)
    still, faster = (
        model.own_fit(speed * np.eye(SHARED)[SPEED], np.zeros(len(wander))).mean[:, OWN_RATE]
        for speed in (0, 1)
    )
    by_speed = float(np.median(Estimates.of(faster - still, variance[1], own_sd[1]).value[good]))
    return Fit(around, point, fitted, deviations, by_speed, motion, wander_s, by_wander, *prior)


def _length(step: Floats, posterior: Quadratic) -> float:
    """Squared, in posterior standard deviations."""
    moved = slice(SCALES.start)
    return float(step[moved] @ np.linalg.solve(posterior.covariance[0, moved, moved], step[moved]))


def _prior(guess: Guess, geometry: Geometry, shared: Floats) -> tuple[Floats, Floats]:
    """Means less `shared`, and precisions. That on a measurable rate only keeps the steps short."""
    mean, sd = np.zeros(len(shared)), np.full(len(shared), priors.BEND_SD)
    mean[RATE], sd[RATE] = shared[RATE], 2 * _rate_scale(shared[RATE], guess)
    if guess.limit:
        mean[RATE], sd[RATE] = guess.rate_per_s, 0.3 * guess.rate_per_s
    mean[NODE], sd[NODE] = priors.node_s(geometry)
    mean[HOLD], sd[HOLD] = -mean[NODE], sd[NODE]
    mean[ONSET], sd[ONSET] = priors.ONSET_S, priors.ONSET_SCALE_S
    mean[GAIN], sd[GAIN], sd[SPEED] = 1.0, 1.0, geometry.speed_log_sd
    sd[SCALES] = 100.0
    sd[BENDS] *= max(float(np.linalg.norm(shared[BENDS] / sd[BENDS])), 1.0)
    heavy = [ONSET, NODE]
    if shared[NODE] > 0:  # a hold can fail, but the node moves only so far
        sd[heavy.pop()] *= priors.node_narrowing(shared[RATE] * guess.release_s)
    sd[heavy] *= np.sqrt(priors.student_widening(((shared - mean) / sd)[heavy] ** 2))
    return mean - shared, sd**-2.0


def _rate_scale(rate_per_s: float, guess: Guess) -> float:
    """Traces are linear in a rate that is slow beside the release, and in ln λ above that."""
    return math.hypot(rate_per_s, 0.25 / guess.release_s)


def _move(point: Point, step: Floats, own: Floats, guess: Guess, fine: int) -> Point:
    """Take as much of the step as the linearisation can be expected to hold for.

    `fine` counts the passes since the rough ones, and is negative during those.
    """
    step = np.r_[step[: SCALES.start], np.zeros(SHARED - SCALES.start)]
    step[_FINER_SHAPE] = 0
    shared, slow = point.shared, _rate_scale(0.0, guess)
    scale = _rate_scale(shared[RATE], guess)
    reach = np.full(len(step), 2.0)
    reach[[RATE, NODE]] = 0.7 * scale, 0.7 * guess.release_s
    reach[[ONSET, GAIN]] = min(0.7 / scale, guess.release_s / 4), 0.4 * shared[GAIN]
    # Late passes are damped, since the traces have a kink where the onset passes a frame.
    share = min(1 / np.abs(step / reach).max(), 1.0 if fine < 4 else 0.5)
    moved = shared + share * step
    moved[RATE] = slow * math.sinh(math.asinh(shared[RATE] / slow) + share * step[RATE] / scale)
    return Point(
        moved,
        point.gain + share * (own[0] - point.gain),
        point.deviation + np.clip(share * (own[1] - point.deviation), -1, 1),
        # Tracers that rise beyond their start were held low.
        max(-float(moved[NODE]), 0.0) if fine < 0 else point.start_depth_s,
    )


def _best_shake(
    model: LinearModel, binned: Binned, geometry: Geometry, prior: tuple[Floats, Floats], now: Focus
) -> Focus:
    """The most probable frequency and size.

    A shake that the frames alias looks like a wander, so the search starts from each in turn. The
    fit goes on with the usual wander. A single experiment confuses it with the response, and a
    large one would let the point stray from the traces. `pooling` chooses it for the whole run.
    """

    def log_posterior(covariances: Floats, log_prior: Floats | float) -> Floats:
        return model.integrate_focus(covariances).with_prior(*prior).log_integral + log_prior

    unit, wanders_um = geometry.s_per_um**2, focus.WANDERS_UM[::2]
    wander = model.whiten(unit * focus.wander(binned.bins))
    shakes = model.whiten(unit * np.array([focus.shake(binned.bins, f) for f in focus.SHAKES_HZ]))
    shake = now.shake_um**2 * shakes[np.abs(focus.SHAKES_HZ - now.shake_hz).argmin()]
    stack = shake + np.multiply.outer(wanders_um**2, wander)
    likely_um = wanders_um[log_posterior(stack, focus.log_prior(wanders_um)).argmax()]
    found = []
    for wander_um in sorted({likely_um, min(likely_um, wanders_um[3])}):
        line = log_posterior(now.shake_um**2 * shakes + wander_um**2 * wander, 0.0).argmax()
        stack = np.multiply.outer(focus.SHAKES_UM**2, shakes[line]) + wander_um**2 * wander
        sizes = log_posterior(stack, focus.log_prior(focus.SHAKES_UM) + focus.log_prior(wander_um))
        found.append((sizes.max(), focus.SHAKES_UM[sizes.argmax()], focus.SHAKES_HZ[line]))
    _, shake_um, shake_hz = max(found)
    return Focus(float(shake_um), float(shake_hz))
