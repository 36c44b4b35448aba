"""Expected information: the mutual information of a future measurement and the parameters."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from levitune.base.compiled import compiled
from levitune.base.values import Floats, Indices

BITS_PER_NAT = 1 / math.log(2)

_NOISE_VALUES_PER_DRAW = 4
_GOLDEN = (math.sqrt(5) - 1) / 2
_EDGE = 3.5
_CELLS_IN_CACHE = 60_000
_CELLS_PER_BLOCK = 1 << 20


class Information(NamedTuple):
    nats: float
    sd_nats: float
    """The Monte Carlo error."""

    @property
    def bits(self) -> float:
        return self.nats * BITS_PER_NAT


def nested_monte_carlo(
    draws: Floats,
    simulate: Callable[[Floats, np.random.Generator], Floats],
    log_likelihood: Callable[[Floats, Floats], Floats],
    rng: np.random.Generator,
    outer: int | None = None,
) -> Information:
    """The information in one design, for any likelihood.

    `draws` are independent draws of the parameters along the first axis: the inner sample.
    ``simulate(draws[:outer], rng)`` gives one data set for each of the first `outer` (by default,
    all). ``log_likelihood(data, draws)`` gives every pairing, with shape (outer, inner).
    """
    data = simulate(draws[:outer], rng)
    return information_of(log_likelihood(data, draws))


def information_of(log_likelihood: Floats, produced: NDArray[np.intp] | None = None) -> Information:
    """Nested Monte Carlo from ln p(data i | draw j), where draw i produced data set i.

    Where draws give the same data, list it once, and draw j produced data set ``produced[j]``.
    The inner average includes the draw that produced the data. That keeps the estimate finite and
    makes it a lower bound in expectation, which cannot exceed ln(inner).
    """
    rows = np.arange(len(log_likelihood)) if produced is None else produced
    top = log_likelihood.max(axis=1)
    # Single precision is ample here, and numbers that underflow would take many times as long.
    below = np.empty(log_likelihood.shape, dtype=np.float32)
    with np.errstate(over="ignore"):
        np.subtract(log_likelihood, top[:, None], out=below)
    np.exp(np.maximum(below, -60, out=below), out=below)
    evidence = top + np.log(below.mean(axis=1, dtype=float))
    gain = log_likelihood[rows, np.arange(len(rows))] - evidence[rows]
    return Information(float(gain.mean()), float(gain.std() / math.sqrt(len(rows))))


def divergences(log_likelihood: Floats) -> Floats:
    """The nats that each data set teaches, from ln p(data | draw) with draws on the last axis.

    Their mean has the expectation of `information_of`, and far less scatter where gains are small.
    """
    below = np.maximum(log_likelihood - log_likelihood.max(axis=-1, keepdims=True), -60)
    weights = np.exp(below)
    mean = weights.mean(axis=-1)
    return np.asarray(
        np.einsum("...i,...i", weights, below) / (mean * below.shape[-1]) - np.log(mean)
    )


def normal_information(predictions: Floats, noise_sd: Floats, z: Floats) -> Information:
    """Nested Monte Carlo for several values with independent normal noise, as matrix products.

    `predictions` and `noise_sd` have shape (inner, values). `z` is standard normal with shape
    (outer, values); reusing it across designs makes their differences far more precise.
    """
    return information_of(normal_pairings(predictions, noise_sd, z))


def normal_pairings(predictions: Floats, noise_sd: Floats, z: Floats) -> Floats:
    """The log likelihood, up to a constant, of each simulated data set for each draw."""
    centred = predictions - predictions.mean(axis=0)
    data = centred[: len(z)] + noise_sd[: len(z)] * z
    weight = noise_sd**-2.0
    constant = np.sum(0.5 * weight * centred**2 + np.log(noise_sd), axis=1)
    return np.asarray(data @ (weight * centred).T - 0.5 * data**2 @ weight.T - constant)


def entropy_information(predictions: Floats, noise_sd: Floats | float) -> Floats:
    """Maximum-entropy sampling: nats from one value with normal noise, for each design.

    The information is the entropy of the predictive distribution less that of the noise.
    `predictions` has shape (designs, draws) and `noise_sd` broadcasts to it. The entropy comes
    from the spacings of sorted values, so it has no ceiling, and the noise is laid out on a
    lattice, so the result is deterministic and small gains are not lost in scatter.
    """
    designs, draws = predictions.shape
    count = draws * _NOISE_VALUES_PER_DRAW
    noise, noise_entropy = _lattice(draws)
    sd = np.broadcast_to(noise_sd, predictions.shape)
    nats = np.empty(designs)
    block = max(1, _CELLS_IN_CACHE // count)
    for rows in (slice(start, start + block) for start in range(0, designs, block)):
        centre, width = (np.array(x[rows], float, order="C") for x in (predictions, sd))
        values = _with_noise(centre, width, np.argsort(centre, axis=1), noise)
        nats[rows] = _spacing_entropy(values) - np.log(width).mean(axis=1)
    # The same estimator on the noise alone cancels the bias from the tails.
    return np.maximum(nats - noise_entropy, 0.0)


@lru_cache(maxsize=8)
def _lattice(draws: int) -> tuple[Floats, float]:
    """Standard normal values that cover their range evenly within any run of draws."""
    count = draws * _NOISE_VALUES_PER_DRAW
    ranks = np.argsort(np.argsort(np.arange(count) * _GOLDEN % 1))
    noise = ndtri((ranks + 0.5) / count)
    return noise.reshape(draws, -1), float(_spacing_entropy(noise[None])[0])


@compiled
def _with_noise(centre: Floats, width: Floats, order: Indices, noise: Floats) -> Floats:
    """Each row's draws in `order`, less the first, each with its own row of the noise."""
    draws, each = noise.shape
    values = np.empty((len(centre), draws * each))
    for row in range(len(centre)):
        first = centre[row, order[row, 0]]
        for n in range(draws):
            middle, sd = centre[row, order[row, n]] - first, width[row, order[row, n]]
            for k in range(each):
                values[row, n * each + k] = middle + sd * noise[n, k]
    return values


def _spacing_entropy(values: Floats) -> Floats:
    """Entropy of each row, up to a constant that depends only on the row's length."""
    step = max(2, round(math.sqrt(values.shape[1]) / 2.4))
    return np.asarray(np.log(_spacings(np.sort(values, axis=1), step)).mean(axis=1))


@compiled
def _spacings(ordered: Floats, step: int) -> Floats:
    last, stride = ordered.shape[1] - 1, max(1, step // 8)
    found = np.empty((len(ordered), len(range(1, last, stride))))
    for row in range(len(ordered)):
        for column, n in enumerate(range(1, last, stride)):
            down = ordered[row, n] - ordered[row, max(n - step, 0)]
            up = ordered[row, min(n + step, last)] - ordered[row, n]
            # At a mode's edge one side spans the gap to the next, and says nothing of the density.
            found[row, column] = max(min(down + up, _EDGE * min(down, up)), 1e-300)
    return found
