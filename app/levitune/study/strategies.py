"""The ways to choose experiments that a study compares."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from levitune.base.values import Floats
from levitune.bayes.contract import Observation, Posterior, Proposal, Science

Strategy = Literal["ours", "published", "sweep", "random"]
TITLES: dict[Strategy, str] = {
    "ours": "levitune",
    "published": "Published method",
    "sweep": "Even sweep",
    "random": "Random",
}
DesignAt = Callable[[Posterior, np.random.Generator, Floats], Proposal]
"""Designs the experiment at a point of the unit cube, which stands for all the settings."""


def sweep_points(count: int, dimensions: int) -> Floats:
    """(count, dimensions), evenly spaced along the first axis.

    They come coarse to fine, so that a sweep cut short still covers the range: of 27 points, the
    first 3 and the first 9 are even sweeps too. Further axes are filled by irrational strides.
    """
    grid = (np.arange(count) + 0.5) / count
    first = np.empty(count)
    for index in range(count):
        digits = [int(digit) for digit in np.base_repr(index, 3)[::-1]]
        wanted = 0.5 + sum((0, -1, 1)[digit] / 3**place for place, digit in enumerate(digits, 1))
        nearest = np.argmin(np.abs(grid - wanted))
        first[index], grid[nearest] = grid[nearest], np.inf
    strides = 2.0 ** (np.arange(1, dimensions) / dimensions)
    return np.column_stack([first, (0.5 + np.outer(first * count - 0.5, strides)) % 1])


class Steered:
    """A science whose experiments are fixed in advance, but for what `design_at` still chooses."""

    def __init__(self, science: Science[Any], design_at: DesignAt, points: Floats) -> None:
        self._science, self._design_at, self._points = science, design_at, points
        self._completed = 0

    def summarise(self, observation: Observation) -> Any:
        return self._science.summarise(observation)

    def infer(self, summaries: Sequence[Any], rng: np.random.Generator) -> Posterior:
        self._completed = len(summaries)
        return self._science.infer(summaries, rng)

    def design(self, posterior: Posterior, rng: np.random.Generator) -> Proposal:
        return self._design_at(posterior, rng, self._points[self._completed % len(self._points)])
