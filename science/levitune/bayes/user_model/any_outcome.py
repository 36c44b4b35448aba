"""A measurement that the user describes by its likelihood, and by a way to simulate it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from levitune.base.compiled import compiled
from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats, Indices
from levitune.bayes.contract import Setting
from levitune.bayes.information import divergences
from levitune.bayes.user_model.calls import Numbers, UserFunction, count_of, row_of, take
from levitune.bayes.user_model.measurements import Measurement
from levitune.bayes.user_model.outcome import blocks, of_the_same_kind

_MOST_PAIRINGS = 100_000  # of data with draws, for one setting
_PAIRED_VALUES_AT_ONCE = 1 << 21
_FEWEST_STRATA, _MOST_STRATA = 10, 20
_REPLICAS_IN_ALL = 200_000
_FEWEST_CHECKED_DRAWS, _COUNTED_DRAWS = 200, 2000


class AnyOutcome:
    def __init__(
        self, log_likelihood: Callable[..., Any], simulate: Callable[..., Any], names: Sequence[str]
    ) -> None:
        self.source = UserFunction("simulate", simulate, [*names, "rng"], may_be_complex=True)
        self._density = UserFunction("log_likelihood", log_likelihood, [*names, "value"])

    def prepare(self, settings: Arrays, draws: Arrays) -> None:
        self._at(row_of(settings, 0), draws, self.example(row_of(settings, 0), draws)[:2, None])
        try:
            rows = range(count_of(settings))
            values = np.array([self.example(row_of(settings, row), draws)[row] for row in rows])
        except ValueError:  # their lengths differ, or the model refuses a setting
            return

        def alone(row: int, some: Arrays) -> Numbers:
            result = self._density(row_of(settings, row), some, value=values[row])
            return result if result.ndim == 2 else np.full((1, 1), np.nan)

        self._density.try_broadcasting(settings, draws, alone, value=values)

    def simulate(self, setting: Setting, draws: Arrays, rng: np.random.Generator) -> Numbers:
        return self.source.rows(setting, draws, rng=rng)

    def example(self, setting: Setting, draws: Arrays) -> Numbers:
        return self.simulate(setting, draws, np.random.default_rng(0))

    def measurement(
        self, setting: Setting, values: Numbers, sd: Floats | None, trial: Arrays
    ) -> Measurement:
        if sd is not None:
            raise InputError("an sd can be told only to a model with predict and noise_sd")
        usual = self.example(setting, trial)
        values = of_the_same_kind(values, usual, "simulate", setting)
        # A list of any other length is the likelihood's to judge.
        values = values.reshape(-1, 1) if usual.shape[1] == 1 else values[None]
        self._at(setting, trial, values[:, None])
        return Measurement(setting, values, None)

    def foresee(self, settings: Arrays, draws: Arrays, seed: int) -> Iterator[Numbers]:
        for row in range(count_of(settings)):
            yield self.simulate(row_of(settings, row), draws, np.random.default_rng(seed))[None]

    def log_likelihood(self, measurements: Sequence[Measurement]) -> Callable[[Arrays], Floats]:
        # Counts and outcomes of yes or no repeat, and each need be evaluated only once.
        kinds: dict[int, dict[Any, int]] = defaultdict(lambda: defaultdict(int))
        for each in measurements:
            place = tuple(each.setting.values())
            for values in each.values.tolist():
                kinds[len(values)][place, tuple(values)] += 1
        pools = []
        for rows in kinds.values():
            places, values = (np.array(column) for column in zip(*rows, strict=True))
            settings = dict(zip(measurements[0].setting, places.T, strict=True))
            pools.append((settings, values, np.array(list(rows.values()), dtype=float)))

        def total(draws: Arrays) -> Floats:
            return sum((self._sum(*pool, draws) for pool in pools), np.zeros(count_of(draws)))

        return total

    def misfit_chance(
        self, measurements: Sequence[Measurement], draws: Arrays, rng: np.random.Generator
    ) -> float:
        repeats: dict[tuple[float, ...], int] = defaultdict(int)
        for each in measurements:
            repeats[tuple(each.setting.values())] += len(each.values)
        affordable = _REPLICAS_IN_ALL // sum(each.values.size for each in measurements)
        some = take(draws, slice(max(affordable, _FEWEST_CHECKED_DRAWS)))
        shortfall = -self.log_likelihood(measurements)(some)
        for place, count in repeats.items():
            setting = dict(zip(measurements[0].setting, place, strict=True))
            for part in blocks(count, count_of(some)):
                copies = len(range(*part.indices(count)))
                tiled = {name: np.tile(column, copies) for name, column in some.items()}
                fits = self._at(setting, tiled, self.simulate(setting, tiled, rng))
                shortfall += fits.reshape(copies, -1).sum(axis=0)
        chance = float(np.mean(shortfall <= 1e-9))
        if chance or count_of(some) >= _COUNTED_DRAWS or not np.isfinite(shortfall).all():
            return chance
        # Too few draws to count a small chance, but a sum of so many terms is normal.
        return float(ndtr(-shortfall.mean() / (shortfall.std() + 1e-300)))

    def shortfalls(
        self, measurements: Sequence[Measurement], draws: Arrays, rng: np.random.Generator
    ) -> list[float]:
        def shortfall(each: Measurement) -> float:
            usual = self._at(each.setting, draws, self.simulate(each.setting, draws, rng))
            return float(
                len(each.values) * usual.mean() - self.log_likelihood([each])(draws).mean()
            )

        return [shortfall(each) for each in measurements]

    def screen(self, settings: Arrays, draws: Arrays, seed: int, sd: float | None) -> Floats:
        # So few draws can show no more than the log of their number.
        nats = self.weigh(settings, draws, seed, sd)
        return -np.log(np.maximum(np.exp(-nats) - 1 / count_of(draws), 1e-9))

    def weigh(self, settings: Arrays, draws: Arrays, seed: int, sd: float | None) -> Floats:
        count = count_of(draws)
        strata = min(max(math.isqrt(count), _FEWEST_STRATA), _MOST_STRATA)
        rng, nats = np.random.default_rng(seed), np.empty(count_of(settings))
        start = rng.bit_generator.state
        for block in blocks(len(nats), count * strata):
            single: dict[int, Floats] = {}
            for row in range(*block.indices(len(nats))):
                rng.bit_generator.state, setting = start, row_of(settings, row)
                data = self.simulate(setting, draws, rng)
                if data.shape[1] == 1 and data.dtype.kind != "c":
                    single[row] = data[:, 0]
                else:
                    nats[row] = self._information(setting, draws, data)
            if rows := list(single):
                data = np.array(list(single.values()))
                nats[rows] = self._stratified(take(settings, rows), draws, data, strata)
        return nats

    def _stratified(self, settings: Arrays, draws: Arrays, data: Floats, strata: int) -> Floats:
        """For one real value, `data` (settings, draws). Values that lie close teach alike."""
        order = np.argsort(data, axis=1, kind="stable")
        rows, ranks, shares = _strata(np.take_along_axis(data, order, axis=1), strata)
        sources = order[rows, ranks]
        pairings = self._fits(take(settings, rows), data[rows, sources, None], draws)
        own = pairings[np.arange(len(rows)), sources]
        if np.isinf(own[worst := np.argmin(own)]):
            raise self._impossible(row_of(settings, rows[worst]), draws, sources[worst])
        return np.asarray(np.bincount(rows, shares * divergences(pairings)), dtype=float)

    def _information(self, setting: Setting, draws: Arrays, data: Numbers) -> float:
        # Repeated outcomes pay for far more draws.
        distinct, which = np.unique(
            data, axis=0 if data.shape[1] > 1 else None, return_inverse=True
        )
        distinct, which = distinct.reshape(-1, data.shape[1]), which.ravel()
        if len(distinct) * len(data) > _MOST_PAIRINGS:
            count = math.isqrt(_MOST_PAIRINGS)
            draws, distinct, which = take(draws, slice(count)), data[:count], np.arange(count)
        parts = math.ceil(distinct.size * len(which) / _PAIRED_VALUES_AT_ONCE)
        chunks = np.array_split(distinct[:, None], min(parts, len(distinct)))
        pairings = np.concatenate([self._at(setting, draws, chunk) for chunk in chunks])
        own = pairings[which, np.arange(len(which))]
        if np.isinf(own).any():
            raise self._impossible(setting, draws, int(np.argmin(own)))
        return float(divergences(pairings)[which].mean())

    def _impossible(self, setting: Setting, draws: Arrays, row: int) -> InputError:
        problem = "gave a value that log_likelihood calls impossible,"
        return self.source.fault(problem, setting, draws, row)

    def _sum(self, settings: Arrays, values: Numbers, repeats: Floats, draws: Arrays) -> Floats:
        total = np.zeros(count_of(draws))
        for rows in blocks(len(values), len(total) * values.shape[1]):
            fits = self._fits(take(settings, rows), values[rows], draws)
            total += np.einsum("s,sd->d", repeats[rows], fits)
        return total

    def _fits(self, settings: Arrays, values: Numbers, draws: Arrays) -> Floats:
        """The log likelihood (rows, draws) of each row of values, at its own setting."""
        terms = self._density.at_once(settings, draws, value=values)
        shape = len(values), count_of(draws)
        if terms is not None and terms.shape[:2] == shape and terms.max() < math.inf:
            return np.asarray(terms[..., 0] if terms.shape[2] == 1 else terms.sum(axis=2))
        places = np.column_stack(list(settings.values()))
        starts = np.flatnonzero(np.diff(places, axis=0, prepend=np.nan).any(axis=1))
        parts = zip(starts, np.split(values[:, None], starts[1:]), strict=True)
        return np.concatenate([self._at(row_of(settings, int(n)), draws, y) for n, y in parts])

    def _at(self, setting: Setting, draws: Arrays, values: Numbers) -> Floats:
        """`values` broadcasts against (draws, values), and its last axis is summed over."""
        result = self._density(setting, draws, value=values)
        shape = np.broadcast_shapes(values.shape, (count_of(draws), 1))
        if result.shape == shape[:-1]:
            result = result[..., None]
        elif result.shape not in (shape, (*shape[:-1], 1)):
            wanted = f"{shape}, or be summed over axis=-1, when value has shape {values.shape}"
            raise self._density.misshapen(result, wanted, setting, draws)
        self._density.require(result < math.inf, result, setting, draws)
        return np.asarray(result.sum(axis=-1))


@compiled
def _strata(ordered: Floats, most: int) -> tuple[Indices, Indices, Floats]:
    """Group each row's sorted values, most finely in the tails, and never part equal ones.

    Returns the row of each group, its middle rank and its share. Few values are each a group.
    """
    count = ordered.shape[1]
    rows, ranks = np.empty(len(ordered) * most, np.intp), np.empty(len(ordered) * most, np.intp)
    shares, made = np.empty(len(rows)), 0
    for row, values in enumerate(ordered):
        distinct = 1
        for n in range(1, count):
            distinct += values[n] != values[n - 1]
        first, equal_from, group = 0, 0, -1
        for end in range(1, count + 1):
            if end < count and values[end] == values[equal_from]:
                continue
            place = math.acos(1 - (equal_from + end) / count) / math.pi
            stratum = equal_from if distinct <= most else int(most * place)
            if stratum != group:
                first, group, made = equal_from, stratum, made + 1
            rows[made - 1], ranks[made - 1] = row, (first + end) // 2
            shares[made - 1], equal_from = (end - first) / count, end
    return rows[:made], ranks[:made], shares[:made]
