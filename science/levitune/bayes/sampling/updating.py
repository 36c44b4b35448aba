"""A posterior that follows measurements one by one, and depends only on them and on the seed.

The posterior after n measurements is a search from the prior at some earlier count, updated from
there. That count is the last power of two. If the updates from it fail, it is the first
count beyond that point which has n's leading binary digits: for 13, the counts 8, 12 and 13.
So a process that starts afresh reaches the very same draws, and in few searches.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from levitune.base.errors import InputError
from levitune.bayes.sampling.search import search
from levitune.bayes.sampling.target import Target
from levitune.bayes.sampling.weighted import FEWEST_EFFECTIVE, Weighted
from levitune.bayes.seeds import stage_rng

Measurement = TypeVar("Measurement")

_FIRST_SEARCH_VALUES = 32  # with fewer, the updates start from the prior
_TRIED, _POSSIBLE_SHARE = 100, 0.1


class Updater(Generic[Measurement]):
    """What it keeps only saves time. A measurement is known again by being the same object."""

    def __init__(
        self,
        target: Callable[[Sequence[Measurement]], Target],
        values_in: Callable[[Measurement], int],
        seed: int,
    ) -> None:
        self.seed = seed
        self._target, self._values_in = target, values_in
        self._told: list[Measurement] = []
        self._held: tuple[int, int, Weighted] | None = None  # start, count reached, posterior
        self._given_up: dict[int, int] = {}  # the count that each start failed to reach

    def posterior(self, measurements: Sequence[Measurement]) -> Weighted:
        told, count = list(measurements), len(measurements)
        if told[: len(self._told)] != self._told:
            self._held, self._given_up = None, {}
        self._told = told
        starts = [count >> bits << bits for bits in reversed(range(count.bit_length()))]
        early = told[: min(starts[0], _FIRST_SEARCH_VALUES)] if count else []
        if sum(map(self._values_in, early)) < _FIRST_SEARCH_VALUES:
            starts.insert(0, 0)
        reached = 0
        for start in starts:
            if start >= reached:
                if start not in self._given_up and (found := self._advance(start)):
                    return found
                reached = self._given_up[start]
        raise AssertionError("the last start is the count itself")

    def _advance(self, start: int) -> Weighted | None:
        if self._held is None or self._held[0] != start:
            self._held = start, start, self._begin(start)
        for count in range(self._held[1] + 1, len(self._told) + 1):
            draws = self._held[2].reweighted(self._target(self._told[count - 1 : count]))
            if draws and draws.effective < FEWEST_EFFECTIVE:
                rng = stage_rng(self.seed, count, "refresh")
                draws = draws.refreshed(self._target(self._told[:count]), rng)
            if draws is None:
                self._given_up[start] = count
                return None
            self._held = start, count, draws
        return self._held[2]

    def _begin(self, count: int) -> Weighted:
        target, rng = self._target(self._told[:count]), stage_rng(self.seed, count, "search")
        if not count:
            return Weighted.of_prior(target, rng)
        # Tempering cannot soften a hard limit, but fewer measurements can.
        if np.isfinite(target.fit(target.draw(_TRIED, rng))).mean() >= _POSSIBLE_SHARE:
            return Weighted.of_search(search(target, rng), target, rng)
        earlier = self._begin(count // 2)
        later = earlier.reweighted(self._target(self._told[count // 2 : count]))
        start = (later if later and later.effective > 3 else earlier).proposal(target, rng)
        try:
            return Weighted.of_search(search(target, rng, start), target, rng)
        except InputError:
            self._name_the_impossible(earlier, range(count // 2, count))
            raise

    def _name_the_impossible(self, earlier: Weighted, later: range) -> None:
        possible = np.isfinite(earlier.log_weights)
        for n in later:
            fit = self._target(self._told[n : n + 1]).log_likelihood(earlier.values)
            possible &= np.isfinite(fit)
            if not possible.any():
                raise InputError(
                    f"the model calls measurement {n + 1} impossible, for every draw that the "
                    "priors and any earlier measurements allow; check its value, and the likelihood"
                ) from None
