"""A change of variable that makes jitter nearly independent of the orbits.

A good orbit leaves little jitter and a poor one leaves much, so with many period modes no one
range of jitter suits them all. The sampler therefore works with the distance from the jitter that
each draw's own residuals suggest. The change is exact: a poor suggestion only costs time.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from levitune.base.compiled import compiled_helper
from levitune.base.values import Floats
from levitune.bayes.priors import LogNormal
from levitune.orbits.series import Series

_Z = np.arange(-7.0, 10.0, 0.025)
_NODES = 80
_NARROWEST = 0.03
_LARGEST_EXCESS = 20.0
_LARGEST_Z = 20.0


def jitter_posterior(
    prior: LogNormal, own: float, freedom: float, square: Floats
) -> tuple[Floats, Floats]:
    """For each sum of squared residuals, were all stated variances `own`.

    Gives the log of the evidence, up to a constant, and the posterior on `_Z`.
    """
    variance = own + prior.from_normal(_Z) ** 2
    log_density = np.outer(square, -0.5 / variance) - 0.5 * (_Z**2 + freedom * np.log(variance))
    top = log_density.max(axis=1, keepdims=True)
    density = np.exp(np.maximum(log_density - top, -60), dtype=np.float32).astype(float)
    total = density.sum(axis=1, keepdims=True)
    return (top + np.log(total))[:, 0], density / total


def mean_precision(prior: LogNormal, own: float, density: Floats) -> Floats:
    """Of the noise, under each posterior from `jitter_posterior`."""
    return density @ (1 / (own + prior.from_normal(_Z) ** 2))


class JitterGuide(NamedTuple):
    """For each group, a table of the jitter that a weighted sum of squared residuals suggests."""

    expected: Floats  # that sum, if there is no jitter
    scatter: Floats  # its relative standard deviation
    nodes: Floats  # (groups, 2): the first, and the step
    centres: Floats  # (groups, nodes), where the prior is standard normal
    widths: Floats
    median: float
    log_sd: float

    @classmethod
    def of(cls, series: Series, weight: Floats, prior: LogNormal, columns: int) -> Self:
        """`columns` is how many amplitudes are fitted before the residuals are taken."""
        free = max(1 - columns / len(series.sd), 1e-3)
        stated = np.bincount(series.group, weight * series.sd**2)
        own, freedom = stated / np.bincount(series.group, weight), free * np.bincount(series.group)
        scatter = np.sqrt(2 / freedom)
        nodes = np.linspace(np.arcsinh(-1 / scatter), _LARGEST_EXCESS, _NODES, axis=1)
        squares = (own * freedom)[:, None] * (1 + scatter[:, None] * np.sinh(nodes))
        each = zip(own, freedom, squares, strict=True)
        density = np.array([jitter_posterior(prior, *group)[1] for group in each])
        centres = density @ _Z
        widths = np.sqrt(density @ _Z**2 - centres**2 + _NARROWEST**2)
        steps = np.column_stack([nodes[:, 0], nodes[:, 1] - nodes[:, 0]])
        expected = np.asarray(free * stated, dtype=float)
        return cls(expected, scatter, steps, centres, widths, prior.median, prior.log_sd)


@compiled_helper
def place_jitter(
    guide: JitterGuide, group: int, square: float, distance: float
) -> tuple[float, float]:
    """The jitter, and the log of the factor that the change of variable brings."""
    excess = math.asinh((square / guide.expected[group] - 1) / guide.scatter[group])
    place = (excess - guide.nodes[group, 0]) / guide.nodes[group, 1]
    place = min(place, _NODES - 1.001) if place > 0 else 0.0
    node = int(place)
    above = place - node
    centre = (1 - above) * guide.centres[group, node] + above * guide.centres[group, node + 1]
    width = (1 - above) * guide.widths[group, node] + above * guide.widths[group, node + 1]
    # The stretch brings any jitter within reach, however poor the suggestion.
    growth = math.exp(distance / 2)
    z = centre + width * (growth - 1 / growth)
    factor = 0.5 * (distance**2 - z**2) + math.log(width * (growth + 1 / growth) / 2)
    return guide.median * math.exp(guide.log_sd * min(z, _LARGEST_Z)), factor
