"""The separate periods that a posterior allows."""

import math
from typing import NamedTuple

import numpy as np

from levitune.base.values import Floats, Indices

SETTLED = 0.95


class Mode(NamedTuple):
    period_d: float
    probability: float
    sd_d: float
    members: Indices

    @property
    def text(self) -> str:
        """The period to the digits that are known, as every message and figure gives it."""
        known = math.log10(self.period_d / max(self.sd_d, 1e-9 * self.period_d))
        whole = math.floor(math.log10(self.period_d)) + 1
        return f"{self.period_d:.{max(min(int(known + 1.5), 7) - whole, 3 - whole, 0)}f} d"

    @property
    def text_with_chance(self) -> str:
        return f"{self.text} ({self.probability:.0%})"


def period_modes(period_d: Floats, span_d: float, count: int = 3) -> list[Mode]:
    """The most probable periods. Each gathers the draws within a cycle of it over the span."""
    left = np.argsort(-period_d)
    modes: list[Mode] = []
    while len(left) and len(modes) < count:
        cycles = span_d / period_d[left]
        ends = np.searchsorted(cycles, cycles + 1, side="right")
        first = int(np.argmax(ends - np.arange(len(left))))
        members, left = left[first : ends[first]], np.delete(left, slice(first, ends[first]))
        own = period_d[members]
        modes.append(Mode(float(np.median(own)), len(own) / len(period_d), own.std(), members))
    return modes


def central_draws(period_d: Floats, span_d: float, count: int) -> Indices:
    """Those whose periods (planets, draws) lie nearest to the middle of each one's main mode."""
    distance = np.zeros(period_d.shape[1])
    for rank, periods in enumerate(period_d):
        main = period_modes(periods, span_d, 1)[0]
        own = np.full(len(periods), 1e3 * 0.5**rank)
        own[main.members] = np.linspace(-1, 1, len(main.members)) ** 2
        distance += own
    nearest = np.argsort(distance, kind="stable")[:count]
    return np.asarray(nearest[distance[nearest] <= distance[nearest[0]] + len(period_d)])
