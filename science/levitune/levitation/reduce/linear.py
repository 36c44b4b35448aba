"""Traces that are linear in each tracer's own unknowns, in shared ones, and in the focus's path."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf, dtrtrs

from levitune.base.values import Floats, Mask


@dataclass(frozen=True)
class Quadratic:
    """ln p(traces | x) = `constant` − ½ (x, −1)ᵀ `gram` (x, −1). Leading axes hold alternatives."""

    gram: Floats
    constant: Floats

    def with_prior(self, mean: Floats, precision: Floats) -> "Quadratic":
        rows = np.column_stack([np.eye(len(mean)), mean]) * np.sqrt(precision)[:, None]
        return Quadratic(self.gram + rows.T @ rows, self.constant)

    @property
    def mode(self) -> Floats:
        return np.asarray(
            np.linalg.solve(self.gram[..., :-1, :-1], self.gram[..., :-1, -1:])[..., 0]
        )

    @property
    def covariance(self) -> Floats:
        return np.asarray(np.linalg.inv(self.gram[..., :-1, :-1]))

    @property
    def log_integral(self) -> Floats:
        left = self.gram[..., -1, -1] - (self.gram[..., -1, :-1] * self.mode).sum(axis=-1)
        volume = np.linalg.slogdet(self.gram[..., :-1, :-1])[1]
        return np.asarray(self.constant - 0.5 * (left + volume))

    def integrate(self, unknowns: list[int]) -> "Quadratic":
        """Over these unknowns, leaving the others in their order."""
        rest = np.delete(np.arange(self.gram.shape[-1]), unknowns)
        rows = self.gram[..., unknowns, :]
        inner, cross = rows[..., unknowns], rows[..., rest]
        gram = self.gram[..., rest, :][..., rest] - cross.mT @ np.linalg.solve(inner, cross)
        return Quadratic(gram, self.constant - 0.5 * np.linalg.slogdet(inner)[1])


@dataclass(frozen=True)
class OwnFit:
    """Each tracer's own unknowns given the shared ones, in units of their priors."""

    mean: Floats  # (J, Q)
    variance: Floats  # (J, Q)
    jump: Floats  # (J,): the largest χ² that a step in size would explain

    def better_scale(self, tracers: Mask, unknowns: slice) -> float:
        """The factor on these unknowns' common prior that is nearer its most probable value.

        It is MacKay's update, with one more observation that agrees with the present value.
        """
        mean, variance = self.mean[tracers, unknowns], self.variance[tracers, unknowns]
        return float(np.sqrt((1 + np.sum(mean**2)) / (1 + np.sum(1 - variance))))


class LinearModel:
    """size = own (J, T, Q) · q + shared (J, T, P) · x + by_focus (J, T) × focus + noise.

    Each tracer's q is standard normal. Only the tracers that are `used` inform x and the focus.
    """

    def __init__(
        self,
        size: Floats,
        weight: Floats,
        own: Floats,
        shared: Floats,
        by_focus: Floats,
        used: Mask,
    ) -> None:
        self._scale = scale = np.sqrt(weight)
        own = own * scale[..., None]
        self._own_root = np.linalg.inv(np.linalg.cholesky(own.mT @ own + np.eye(own.shape[-1])))
        self._own = own @ self._own_root.mT
        self._columns = np.concatenate([shared, size[..., None]], axis=-1) * scale[..., None]
        self._by_focus = by_focus * scale

        basis, columns, by_focus = self._own[used], self._columns[used], self._by_focus[used]
        left = columns - basis @ (basis.mT @ columns)
        gram = (columns.mT @ left).sum(axis=0)
        through = (basis * by_focus[..., None]).transpose(1, 0, 2).reshape(size.shape[1], -1)
        direct = (by_focus**2).sum(axis=0)
        # The offsets leave the focus's mean free, and a factor needs it fixed, however loosely.
        information = np.diag(direct + 1e-9 * direct.max() + 1e-30) - through @ through.T
        self._root = np.linalg.cholesky(information)
        cross = np.einsum("jt,jtp->tp", by_focus, left)
        self._common = solve_triangular(self._root, cross, lower=True, check_finite=False)
        self._contrast = gram - self._common.T @ self._common

    def whiten(self, focus_covariance: Floats) -> Floats:
        """A covariance (T, T) in the form that the methods below take. It is linear."""
        return np.asarray(self._root.T @ focus_covariance @ self._root)

    def integrate_focus(self, covariances: Floats) -> Quadratic:
        """For each of a stack of whitened covariances."""
        grams, constants = [], []
        for covariance in covariances + np.eye(len(self._root)):
            root = dpotrf(covariance.T, lower=True, clean=False, overwrite_a=True)[0]
            white = dtrtrs(root, self._common, lower=True)[0]
            grams.append(self._contrast + white.T @ white)
            constants.append(-np.log(root.diagonal()).sum())
        return Quadratic(np.array(grams), np.array(constants))

    def focus_weights(self, covariance: Floats, shared: Floats) -> Floats:
        """Times a part of the focus's covariance, these give that part's posterior mean path."""
        left = self._common @ np.r_[-shared, 1.0]
        return np.asarray(self._root @ np.linalg.solve(covariance + np.eye(len(left)), left))

    def own_fit(self, shared: Floats, focus: Floats) -> OwnFit:
        left = self._columns @ np.r_[-shared, 1.0] - self._by_focus * focus
        along = np.einsum("jtq,jt->jq", self._own, left)
        left -= np.einsum("jtq,jq->jt", self._own, along)
        step = (self._own * self._scale[..., None]).cumsum(axis=1)
        weight = (self._scale**2).cumsum(axis=1)
        information = weight - (step**2).sum(axis=2) + 1e-6 * weight[:, -1:] + 1e-30
        return OwnFit(
            mean=np.einsum("jqp,jq->jp", self._own_root, along),
            variance=(self._own_root**2).sum(axis=1),
            jump=((left * self._scale).cumsum(axis=1) ** 2 / information).max(axis=1),
        )
