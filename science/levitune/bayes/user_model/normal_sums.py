"""Chi-square over many measurements, with those at one setting pooled."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Arrays, Floats
from levitune.bayes.user_model.calls import Numbers
from levitune.bayes.user_model.measurements import Measurement


@dataclass(frozen=True)
class Pooled:
    """Measurements of one width. Those at one setting, with one uncertainty, make one row."""

    settings: Arrays
    sd: Floats | None  # (rows, values)
    repeats: Floats  # (rows,)
    means: Floats  # (rows, real values)
    scatter: Floats  # (rows, real values): the sum of squares about the mean


def pool_repeats(measurements: Sequence[Measurement]) -> list[Pooled]:
    """A design returns to a few settings, so the cost of a likelihood grows only with those."""
    if len(measurements) == 1 and len((only := measurements[0]).values) == 1:
        settings, means = (
            {n: np.array([x]) for n, x in only.setting.items()},
            real_parts(only.values),
        )
        return [Pooled(settings, only.sd, np.ones(1), means, np.zeros(means.shape))]
    kinds: dict[Any, dict[Any, list[Numbers]]] = defaultdict(lambda: defaultdict(list))
    for each in measurements:
        place = tuple(each.setting.values())
        rows = kinds[each.values.shape[1], each.values.dtype, each.sd is None]
        if each.sd is None:
            rows[place, ()].append(each.values)
        else:
            for values, sd in zip(each.values, each.sd.tolist(), strict=True):
                rows[place, tuple(sd)].append(values[None])
    pools = []
    for (_, _, untold), rows in kinds.items():
        places, told = (np.array(column) for column in zip(*rows, strict=True))
        values = real_parts(np.concatenate([part for parts in rows.values() for part in parts]))
        repeats = np.array([sum(map(len, parts)) for parts in rows.values()])
        starts = repeats.cumsum() - repeats
        means = np.add.reduceat(values, starts) / repeats[:, None]
        scatter = np.add.reduceat(np.square(values - means.repeat(repeats, axis=0)), starts)
        settings = dict(zip(measurements[0].setting, places.T, strict=True))
        pools.append(Pooled(settings, None if untold else told, repeats * 1.0, means, scatter))
    return pools


def real_values(pools: list[Pooled]) -> float:
    return float(sum(pool.repeats.sum() * pool.means.shape[1] for pool in pools))


def real_parts(values: Numbers) -> Floats:
    return np.concatenate([values.real, values.imag], -1) if np.iscomplexobj(values) else values


@compiled
def add_sums(
    mean: Floats,
    sd: Floats,
    measured: Floats,
    scatter: Floats,
    repeats: Floats,
    squares: Floats,
    log_sd: Floats,
) -> None:
    """`mean` has the axes (rows, draws, values). Any of those of `sd` may have length one."""
    rows, draws, values = mean.shape
    by_row, by_draw, by_value = int(len(sd) > 1), int(sd.shape[1] > 1), int(sd.shape[2] > 1)
    means, sds = mean.reshape(rows, draws * values), sd.reshape(len(sd), sd.size // len(sd))
    for row in range(rows):
        predicted, noise, times = means[row], sds[row * by_row], repeats[row]
        seen, within = measured[row, 0], scatter[row, 0]
        # The two usual cases have loops of their own, which vectorise.
        if values == 1 and not by_draw:
            weight = 1 / noise[0] ** 2
            for n in range(draws):
                squares[n] += (times * (predicted[n] - seen) ** 2 + within) * weight
        elif values == 1:
            for n in range(draws):
                squares[n] += (times * (predicted[n] - seen) ** 2 + within) / noise[n] ** 2
        else:
            for n in range(draws):
                total = 0.0
                for k in range(values):
                    term = times * (mean[row, n, k] - measured[row, k]) ** 2 + scatter[row, k]
                    total += term / sd[row * by_row, n * by_draw, k * by_value] ** 2
                squares[n] += total
    for row in range(len(sd)):
        times = (repeats[row] if by_row else repeats.sum()) * values / sd.shape[2]
        total = 0.0
        for n in range(draws):
            if by_draw or not n:
                total = 0.0
                for k in range(sd.shape[2]):
                    total += math.log(sd[row, n, k])
            log_sd[n] += times * total
