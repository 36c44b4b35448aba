"""A change of variable that makes jitter nearly independent of the orbit.

A good orbit leaves little jitter and a poor one leaves much, so with many period modes no one
range of jitter suits them all. The sampler therefore works with the distance from the jitter that
each orbit's own residuals suggest. The change is exact: a poor suggestion only costs time.
"""

import math

import numpy as np

from levitune.base.values import Floats
from levitune.bayes.priors import LogNormal
from levitune.orbits.series import Series

_Z = np.arange(-7.0, 10.0, 0.025)
_NODES = 120
_NARROWEST = 0.03
_LARGEST_EXCESS = 30.0


class JitterGuide:
    def __init__(self, series: Series, prior: LogNormal, columns: int) -> None:
        """`columns` is how many amplitudes are fitted before the residuals are taken."""
        self._prior = prior
        member = series.group == np.arange(series.groups)[:, None]
        self.trial = np.array([np.median(series.sd[rows]) for rows in member])
        """Each group's jitter for the first fit, which keeps any one point from ruling it."""
        weights = member / (series.sd**2 + self.trial[:, None] ** 2)
        weights /= weights.sum(axis=1, keepdims=True)
        free = max(1 - columns / len(series.sd), 1e-3)
        own, freedom = weights @ series.sd**2, free * member.sum(axis=1)
        self._weights = weights / (own * free)[:, None]
        self._scatter = np.sqrt(2 / freedom)
        self._tables = [self._tabulate(*each) for each in zip(own, freedom, strict=True)]

    def place(self, residuals: Floats, distance: Floats) -> tuple[Floats, Floats]:
        """The jitters (groups, orbits), and the log of the factor that the change brings."""
        excess = np.arcsinh((self._weights @ residuals**2 - 1) / self._scatter[:, None])
        z, slope = np.empty_like(distance), np.cosh(distance / 2)
        for k, (nodes, centres, widths) in enumerate(self._tables):
            width = np.interp(excess[k], nodes, widths)
            # The stretch brings any jitter within reach, however poor the suggestion.
            z[k] = np.interp(excess[k], nodes, centres) + 2 * width * np.sinh(distance[k] / 2)
            slope[k] *= width
        factor = np.sum(0.5 * (distance**2 - z**2) + np.log(slope), axis=0)
        return self._prior.from_normal(np.minimum(z, 2 * _Z[-1])), factor

    def _tabulate(self, own: float, freedom: float) -> tuple[Floats, Floats, Floats]:
        """The jitter's posterior mean and spread, were all the stated uncertainties equal."""
        scatter = math.sqrt(2 / freedom)
        nodes = np.linspace(math.asinh(-1 / scatter), _LARGEST_EXCESS, _NODES)
        mean_square = own * (1 + scatter * np.sinh(nodes))[:, None]
        variance = own + self._prior.from_normal(_Z) ** 2
        log_density = -0.5 * (_Z**2 + freedom * (np.log(variance) + mean_square / variance))
        density = np.exp(np.maximum(log_density - log_density.max(axis=1, keepdims=True), -60))
        density /= density.sum(axis=1, keepdims=True)
        centres = density @ _Z
        return nodes, centres, np.sqrt(density @ _Z**2 - centres**2 + _NARROWEST**2)
