"""What an experiment says of its mean rate and of the unknowns that it shares with others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from levitune.base.values import Floats, Indices
from levitune.levitation.reduce.fit import Fit
from levitune.levitation.reduce.linearisation import NODE, ONSET, RATE, SHARED

_SIZE = ONSET - NODE
_SHALLOWEST = 0.2  # of the release


@dataclass(frozen=True)
class RateLikelihood:
    """Normal(ln λ; `log_rate` + `slope` · x, `variance`) × exp(`score` · x − ½ xᵀ `precision` x).

    x is the node, the speed, and the bends of the size response. The leading axis
    of every array counts either the wanders of the focus or the experiments.
    """

    log_rate: Floats
    slope: Floats
    variance: Floats
    """Less what the tracers' deviations account for."""
    score: Floats
    precision: Floats
    node_s: Floats
    start_depth_s: Floats
    """Where it was linearised."""
    release_s: Floats

    @classmethod
    def of(cls, fit: Fit, rate_per_s: float, tracers_variance: float, release_s: float) -> Self:
        own = np.arange(SHARED) >= ONSET
        joint = fit.by_wander.with_prior(fit.prior_mean, fit.prior_precision * own)
        joint = joint.integrate(list(range(ONSET, SHARED)))
        rest, row = joint.integrate([RATE]).gram, joint.gram[:, RATE]
        around = fit.around.shared[NODE:ONSET]
        slope = -row[:, 1:-1] / row[:, :1] / rate_per_s
        at_around = (fit.around.shared[RATE] + row[:, -1] / row[:, 0]) / rate_per_s - 1
        return cls(
            log_rate=math.log(rate_per_s) + at_around - slope @ around,
            slope=slope,
            variance=np.maximum(1 / (row[:, 0] * rate_per_s**2) - tracers_variance, 0),
            score=rest[:, :-1, -1] + rest[:, :-1, :-1] @ around,
            precision=rest[:, :-1, :-1],
            node_s=np.full(len(row), around[0]),
            start_depth_s=np.full(len(row), fit.around.start_depth_s),
            release_s=np.full(len(row), release_s),
        )

    @classmethod
    def stack(cls, each: Sequence[Self], wanders: Indices) -> Self:
        """Experiments' likelihoods, each at a wander of its own."""
        shapes = {"slope": (_SIZE,), "score": (_SIZE,), "precision": (_SIZE, _SIZE)}
        rows = [
            np.reshape(
                [getattr(one, field.name)[level] for one, level in zip(each, wanders, strict=True)],
                (-1, *shapes.get(field.name, ())),
            )
            for field in fields(cls)
        ]
        return cls(*rows)

    def near_node(self, node_s: Floats) -> Self:
        """Linearised about another node.

        A weak field shows the rate times the tracers' depth below the node, so the likelihood is
        normal in the logarithm of that depth and not in the node itself.
        """
        least_s = _SHALLOWEST * self.release_s
        was_s, now_s = (np.maximum(self.release_s - n, least_s) for n in (self.node_s, node_s))
        node_s = node_s + np.minimum(self.release_s - node_s - least_s, 0) * (was_s > least_s)
        stretch, shift = np.ones(self.score.shape), np.zeros(self.score.shape)
        stretch[:, 0] = np.where(was_s > least_s, was_s / now_s, 1.0)
        moved_s = self.node_s - was_s * np.log(now_s / was_s) - stretch[:, 0] * node_s
        shift[:, 0] = moved_s * (was_s > least_s)
        return replace(
            self,
            log_rate=self.log_rate + (self.slope * shift).sum(axis=1),
            slope=self.slope * stretch,
            score=(self.score - np.einsum("eab,eb->ea", self.precision, shift)) * stretch,
            precision=self.precision * stretch[:, None] * stretch[:, :, None],
        )
