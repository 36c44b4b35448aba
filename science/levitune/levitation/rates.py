"""Each tracer's likelihood against its own rate, on a fixed grid in ln λ.

The log likelihood is smooth even where the likelihood is a spike. It is therefore computed at
coarse nodes and interpolated as finely as each tracer's own curvature needs, and the integrals over
small bins are kept. No peak can fall between the nodes.
"""

import math
from functools import cache

import numpy as np
from scipy.special import ndtr

from levitune.base.compiled import compiled
from levitune.base.values import Floats
from levitune.bayes.linear import integrate_amplitude

LOWEST, HIGHEST = -8.0, 8.5
"""In ln(λ × 1 s). The likelihood is taken to be constant beyond them."""
_NODE_STEP = 0.125
_BINS_PER_NODE = 4
BIN_STEP = _NODE_STEP / _BINS_PER_NODE
NODES = np.arange(LOWEST - 2 * _NODE_STEP, HIGHEST + 2.5 * _NODE_STEP, _NODE_STEP)
BINS = np.arange(LOWEST + BIN_STEP / 2, HIGHEST, BIN_STEP)

_FINEST = 512  # points between two nodes, which resolves a rate known to 0.03%
_NEGLIGIBLE = 22.0  # nats below a tracer's best fit


@cache
def _lagrange_weights() -> Floats:
    """Six-point interpolation weights at each 1024th of the way from one node to the next."""
    at = np.arange(2 * _FINEST)[:, None] / (2 * _FINEST)
    nodes = np.arange(-2, 4)
    others = [np.delete(nodes, i) for i in range(6)]
    columns = [np.prod((at - o) / (n - o), axis=1) for n, o in zip(nodes, others, strict=True)]
    return np.stack(columns, axis=1)


@compiled
def log_likelihoods(
    grams: Floats, log_norm: Floats, mix: Floats, mean: float, variance: float, shape_only: bool
) -> Floats:
    """ln p(trace | λ) at the nodes, (J, G), for the model column `mix` · columns.

    The gain is Normal(mean, variance). With `shape_only`, that prior is on the amplitude of the
    column scaled to unit length instead, so that no rate is preferred for its amplitude.
    """
    tracers, count, _, width = grams.shape
    result = np.empty((tracers, width))
    for j in range(tracers):
        gram, projection = np.zeros(width), np.zeros(width)
        for a in range(count - 1):
            for g in range(width):
                projection[g] += mix[a] * grams[j, a, count - 1, g]
            for b in range(count - 1):
                for g in range(width):
                    gram[g] += mix[a] * mix[b] * grams[j, a, b, g]
        for g in range(width):
            length = max(gram[g], 1e-9)
            prior = variance / length if shape_only else variance
            fall, volume = integrate_amplitude(length, projection[g], mean, prior)
            misfit = grams[j, count - 1, count - 1, g] - fall
            result[j, g] = log_norm[j, g] - 0.5 * (misfit + math.log(volume))
    return result


def bin_means(at_nodes: Floats) -> tuple[Floats, Floats]:
    """The mean likelihood in each bin, (J, B), and the logarithm of each row's scale, (J,)."""
    return _bin_means(at_nodes, _lagrange_weights())


@compiled
def _bin_means(at_nodes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    tracers, width = at_nodes.shape
    bins = (width - 5) * _BINS_PER_NODE
    means, scale = np.zeros((tracers, bins)), np.empty(tracers)
    for j in range(tracers):
        row, best = at_nodes[j], -np.inf
        for g in range(2, width - 2):
            best = max(best, row[g])
        scale[j] = best
        for g in range(2, width - 3):
            bend = max(
                abs(row[g - 1] - 2 * row[g] + row[g + 1]), abs(row[g] - 2 * row[g + 1] + row[g + 2])
            )
            if max(row[g], row[g + 1]) + bend / 6 < best - _NEGLIGIBLE:
                continue
            points = _BINS_PER_NODE
            while points * points < 1.5 * bend and points < _FINEST:
                points *= 2
            for point in range(points):
                weight, value = weights[(2 * point + 1) * (_FINEST // points)], 0.0
                for k in range(6):
                    value += weight[k] * row[g - 2 + k]
                if value > scale[j] + 1:
                    factor = math.exp(scale[j] - value)
                    for b in range(min((g - 1) * _BINS_PER_NODE + 1, bins)):
                        means[j, b] *= factor
                    scale[j] = value
                if value < scale[j] - _NEGLIGIBLE:
                    continue
                mass = math.exp(value - scale[j]) * _BINS_PER_NODE / points
                # Shared between the two nearest bins, which keeps the mean in place.
                place = (g - 2 + (point + 0.5) / points) * _BINS_PER_NODE - 0.5
                place = min(max(place, 0.0), bins - 1.000001)
                below = int(place)
                means[j, below] += mass * (1 - place + below)
                means[j, below + 1] += mass * (place - below)
    return means, scale


def normal_weights(mean: Floats, sd: float | Floats) -> Floats:
    """The weight of each bin under normal densities in ln λ, of shape (B, *shape).

    The end bins take the tails beyond the grid.
    """
    mean, sd = np.broadcast_arrays(mean, sd)
    score = np.subtract.outer(BINS, mean) / sd
    weights = np.exp(-0.5 * np.minimum(score * score, 60)) * (np.abs(score) < 7)
    weights *= BIN_STEP / (sd * math.sqrt(2 * math.pi))
    weights[0] += ndtr((LOWEST - mean) / sd)
    weights[-1] += ndtr((mean - HIGHEST) / sd)
    return np.where(weights > 1e-13, weights, 0.0)
