"""A triangular change of coordinates that straightens curved ridges and evens out funnels.

A parameter with a uniform prior is first put back on its own scale, where models are simplest.
Then the principal axes are taken from widest to narrowest. From each is taken a polynomial in those
before it, and the rest is divided by a width whose logarithm is linear in them. Whatever the
coefficients, that can be inverted exactly, so a poor fit costs only efficiency.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from levitune.base.values import Floats, Indices, Mask
from levitune.bayes.sampling.target import log_prior

_MAX_DEGREE = 6
_MAX_TERMS_TRIED = 130
_POINTS_PER_TERM = 12
_OUTSIDE = 9.0
_REACH = 0.5  # beyond the points' range, where the polynomials stop changing


@dataclass(frozen=True)
class _Axis:
    terms: Indices  # (terms, degree): the rows of the basis whose product makes each term
    coefficients: Floats
    log_width: Floats  # on the rows of the basis

    def at(self, basis: Floats) -> tuple[Floats, Floats]:
        """The centre and the log width, from rows that hold ones and the earlier coordinates."""
        return self.coefficients @ basis[self.terms].prod(axis=1), self.log_width @ basis


@dataclass(frozen=True)
class Straightening:
    uniform: Mask  # (d,)
    centre: Floats
    rotation: Floats
    axes: list[_Axis]
    limits: Floats  # (d, 2)

    @classmethod
    def fit(cls, z: Floats, uniform: Mask) -> Self:
        (count, size), points = z.shape, _on_own_scale(z, uniform)
        centre = points.mean(axis=0)
        rotation = np.linalg.svd(points - centre, full_matrices=False).Vh.T
        basis, axes = np.ones((size + 1, count)), []
        for k, column in enumerate(rotation.T @ (points - centre).T):
            axes.append(_fit_axis(column, basis[: k + 1]))
            middle, log_width = axes[k].at(basis[: k + 1])
            basis[k + 1] = (column - middle) * np.exp(-log_width)
        limits = np.column_stack([basis[1:].min(axis=1) - _REACH, basis[1:].max(axis=1) + _REACH])
        return cls(uniform, centre, rotation, axes, limits)

    def forward(self, z: Floats) -> tuple[Floats, Floats]:
        """The straight coordinates, and the log of the volume in z for each unit of them."""
        rows = self.rotation.T @ (_on_own_scale(z, self.uniform) - self.centre).T
        basis, log_volume = np.ones((len(rows) + 1, len(z))), -log_prior(z[:, self.uniform])
        for k, axis in enumerate(self.axes):
            middle, log_width = axis.at(basis[: k + 1])
            rows[k] = (rows[k] - middle) * np.exp(-log_width)
            basis[k + 1] = rows[k].clip(*self.limits[k])
            log_volume += log_width
        return rows.T, log_volume

    def back(self, straight: Floats) -> tuple[Floats, Floats]:
        """The inverse of `forward`. Outside a prior's range, z is too large to be accepted."""
        rows, log_volume = straight.T.copy(), np.zeros(len(straight))
        basis = np.vstack([np.ones(len(straight)), straight.clip(*self.limits.T).T])
        for k, axis in enumerate(self.axes):
            middle, log_width = axis.at(basis[: k + 1])
            rows[k] = middle + rows[k] * np.exp(log_width)
            log_volume += log_width
        z = self.centre + (self.rotation @ rows).T
        z[:, self.uniform] = bounded = ndtri(z[:, self.uniform].clip(0, 1)).clip(
            -_OUTSIDE, _OUTSIDE
        )
        return z, log_volume - log_prior(bounded)


def _on_own_scale(z: Floats, uniform: Mask) -> Floats:
    points = z.copy()
    points[:, uniform] = ndtr(z[:, uniform])
    return points


def _fit_axis(column: Floats, basis: Floats) -> _Axis:
    terms = _terms(len(basis))
    products, log_width = basis[terms].prod(axis=1), np.zeros(len(basis))
    for _ in range(3):
        weight = np.exp(-log_width @ basis)
        chosen, coefficients = _select(products * weight, column * weight, len(basis))
        rest = np.abs(column - coefficients @ products[chosen])
        rest += 0.05 * _median(rest * weight) / weight + 1e-15
        log_width = np.linalg.lstsq(basis.T, np.log(rest))[0]
        # A slope within chance of zero would only add noise.
        log_width[1:] *= np.abs(log_width[1:]) * basis[1:].std(axis=1) > 3 / math.sqrt(len(column))
        log_width[0] += 0.5 * math.log(np.mean((rest * np.exp(-log_width @ basis)) ** 2))
        if not log_width[1:].any():
            break
    used = terms[chosen]
    return _Axis(used[:, -max(used.any(axis=0).sum(), 1) :], coefficients, log_width)


def _median(values: Floats) -> float:
    """As numpy's, which takes several times as long for a few hundred."""
    ordered, count = np.sort(values), len(values)
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2


@cache
def _terms(rows: int) -> Indices:
    """Products of up to some number of rows, the constant and linear ones first."""
    degrees = range(1, _MAX_DEGREE + 1)
    degree = max(d for d in degrees if d < 3 or math.comb(rows + d - 1, d) <= _MAX_TERMS_TRIED)
    return np.array(list(combinations_with_replacement(range(rows), degree)), dtype=np.intp)


def _select(products: Floats, column: Floats, linear: int) -> tuple[list[int], Floats]:
    """Least squares on the linear terms, and on each further one that lowers the BIC clearly."""
    count, chosen = len(column), list(range(linear))
    floor = 1e-10 * np.einsum("ij,ij->i", products, products) + 1e-300
    orthogonal = np.linalg.qr(products[:linear].T)[0]
    left, rest = (x - x @ orthogonal @ orthogonal.T for x in (products, column))
    norms, units = np.einsum("ij,ij->i", left, left), np.empty((0, count))
    while len(chosen) < min(len(products), count // _POINTS_PER_TERM):
        gains = (left @ rest) ** 2 / np.maximum(norms, floor) * (norms > floor)
        best = int(gains.argmax())
        # Resampled points come in copies, so they count for fewer than they are.
        if gains[best] <= 3 * math.log(count) / count * (rest @ rest):
            break
        chosen.append(best)
        unit = left[best] - (units @ left[best]) @ units
        unit /= np.linalg.norm(unit)
        units = np.vstack([units, unit])
        norms -= np.square(left @ unit)
        rest -= (rest @ unit) * unit
    return chosen, np.asarray(np.linalg.lstsq(products[chosen].T, column)[0], dtype=float)
