"""Size against depth: the calibrated curve or a line, plus a bend and a quadratic spline."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from levitune.base.values import Floats
from levitune.levitation.settings import Response

_SPAN_IN_FALLS = 2.5
_KNOTS = (0.1, 0.25, 0.45, 0.75)  # in spans
_KNOT_SD = 0.5
TERMS = 1 + len(_KNOTS)
"""The first is the curvature: the change in relative slope over a span of 2.5 usual falls. Far from
focus size is a straight line, so it dies away over a span. Each of the others changes the curvature
from a knot on."""
_GRID = np.linspace(-1.0, 7.0, 161)  # in usual falls


@dataclass(frozen=True)
class SizeResponse:
    """Depths and heights are in seconds of fall. Over a usual fall the mean slope is one."""

    depth_s: Floats  # (G,)
    heights: Floats  # (G, 1 + TERMS): the expected curve, then each term
    slopes: Floats

    @classmethod
    def of(cls, calibrated: Response | None, usual_fall_s: float) -> Self:
        depth_s, x = _GRID * usual_fall_s, _GRID / _SPAN_IN_FALLS
        usual = (_GRID >= 0) & (_GRID <= 1)
        expected = np.ones(len(x))
        if calibrated:  # the curve continues along its tangents
            slope = np.gradient(calibrated.size_px, calibrated.fall_s)
            expected = np.interp(depth_s, calibrated.fall_s, slope)
            expected /= np.abs(expected[usual]).mean() or 1.0
        whole = -np.exp(x[usual].mean() - x)
        terms = np.column_stack([whole, *(_KNOT_SD * np.maximum(x - knot, 0) for knot in _KNOTS)])
        slopes = np.column_stack([expected, terms - terms[usual].mean(axis=0)])
        heights = (slopes.cumsum(axis=0) - slopes / 2) * (depth_s[1] - depth_s[0])
        return cls(depth_s, heights - heights[usual].mean(axis=0), slopes)

    def __call__(self, depth_s: Floats, bends: Floats) -> tuple[Floats, Floats, Floats]:
        """The height, its slope, and its derivatives by the `bends` along a last axis."""
        place = (depth_s - self.depth_s[0]) / (self.depth_s[1] - self.depth_s[0])
        below = np.clip(place, 0, len(self.depth_s) - 2).astype(np.intp)
        mix = np.r_[1.0, bends]
        table = np.column_stack([self.heights @ mix, self.slopes @ mix, self.heights[:, 1:]])
        at = table[below] + (place - below)[..., None] * np.diff(table, axis=0)[below]
        return at[..., 0], at[..., 1], at[..., 2:]

    def by_shift(self, bends: Floats) -> Floats:
        """How the bends change, for each second of fall by which the focus moves away."""
        seen = (_GRID >= 0) & (_GRID <= _SPAN_IN_FALLS)
        slope = self.slopes @ np.r_[1.0, bends]
        columns = np.column_stack([slope, self.slopes[:, 1:]])[seen]
        # A ridge keeps the wiggles of a measured curve out of it.
        ridge = np.diag([0.0] + [0.002 * seen.sum()] * TERMS)
        change = columns.T @ np.gradient(slope, self.depth_s)[seen]
        return np.asarray(np.linalg.solve(columns.T @ columns + ridge, change)[1:])

    def bends_by_wander(self) -> Floats:
        """The covariance of the bends that a random walk of the focus mimics in one long fall.

        The walk has unit variance after a second. An offset and a gain take up what they can.
        """
        seen = (_GRID >= 0) & (_GRID <= _SPAN_IN_FALLS)
        fall_s, slope = self.depth_s[seen], self.slopes[seen, 0]
        fitted = np.linalg.pinv(np.c_[np.ones(len(fall_s)), self.heights[seen]])[2:] * slope
        return np.asarray(fitted @ np.minimum.outer(fall_s, fall_s) @ fitted.T)

    @property
    def _sign(self) -> float:
        """Whether size grows or shrinks over a usual fall."""
        return float(np.sign(self.slopes[(_GRID >= 0) & (_GRID <= 1), 0].sum()))

    def slope_at_node(self, bends: Floats) -> Floats:
        """Relative to that over a usual fall, for bends of shape (..., TERMS)."""
        at_node = self.slopes[np.abs(_GRID).argmin()]
        return np.asarray((at_node[0] + bends @ at_node[1:]) * self._sign)
