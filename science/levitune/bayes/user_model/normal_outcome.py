"""A measurement that is a prediction with normal noise.

A complex value counts as two real ones, each with that noise.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc

from levitune.base.compiled import compiled
from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Setting
from levitune.bayes.user_model.calls import Numbers, UserFunction, count_of, row_of, take
from levitune.bayes.user_model.measurements import Measurement
from levitune.bayes.user_model.normal_information import expected_nats, gaussian_bound
from levitune.bayes.user_model.normal_sums import (
    Pooled,
    add_sums,
    pool_repeats,
    real_parts,
    real_values,
)
from levitune.bayes.user_model.outcome import blocks, of_the_same_kind

_TOLD = "told_sd"
_LOG_TWO_PI = math.log(2 * math.pi)
_CHECKED_DRAWS = 500


class NormalOutcome:
    def __init__(
        self, predict: Callable[..., Any], noise_sd: float | str | Callable[..., Any], names: Any
    ) -> None:
        self.source = UserFunction("predict", predict, names, may_be_complex=True)
        if isinstance(noise_sd, str) and noise_sd not in names:
            raise InputError(f"noise_sd names '{noise_sd}', which is not one of {', '.join(names)}")
        self._is_number = not callable(noise_sd) and not isinstance(noise_sd, str)
        if callable(noise_sd):
            offered = names if _TOLD in names else [*names, _TOLD]
            self._noise = UserFunction("noise_sd", noise_sd, offered)
        elif isinstance(noise_sd, str):
            self._noise = UserFunction("noise_sd", lambda **given: given[noise_sd], [noise_sd])
        else:
            self._noise = UserFunction("noise_sd", lambda: noise_sd, [])
        self._combines = _TOLD in self._noise.named and _TOLD not in names
        if self._combines and self._noise.named[_TOLD] is inspect.Parameter.empty:
            raise InputError(
                f"noise_sd needs a default for {_TOLD}, such as {_TOLD}=0.1, to choose the first "
                "measurement by"
            )
        self._width, self._is_complex = 1, False
        self._constant: Floats | None = None

    def prepare(self, settings: Arrays, draws: Arrays) -> None:
        first = self.source.rows(row_of(settings, 0), draws)
        self._width, self._is_complex = first.shape[1], np.iscomplexobj(first)
        if self._is_number and (given := self._noise({}, {})).ndim < 2:
            self._constant = given.reshape(1, 1, -1)
        self.source.try_broadcasting(
            settings, draws, lambda row, some: self.source.rows(row_of(settings, row), some)
        )
        told = np.linspace(1, 2, first.shape[1] * count_of(settings)).reshape(-1, first.shape[1])

        def noise(row: int, some: Arrays) -> Floats:
            sd = told[row] if self._combines else None
            mean, found = self._alone(row_of(settings, row), some, sd)
            return np.broadcast_to(found, mean.shape)

        self._noise.try_broadcasting(
            settings, draws, noise, **({_TOLD: told} if self._combines else {})
        )

    def simulate(self, setting: Setting, draws: Arrays, rng: np.random.Generator) -> Numbers:
        mean, sd = self._alone(setting, draws, None)
        real = rng.normal(mean.real, sd)
        return real + 1j * rng.normal(mean.imag, sd) if np.iscomplexobj(mean) else real

    def example(self, setting: Setting, draws: Arrays) -> Numbers:
        return self.source.rows(setting, draws)

    def measurement(
        self, setting: Setting, values: Numbers, sd: Floats | None, trial: Arrays
    ) -> Measurement:
        steady = self._constant is not None and self._constant.size == 1
        usual = self.example(setting, trial) if steady else self._alone(setting, trial, None)[0]
        values, width = of_the_same_kind(values, usual, "predict", setting), usual.shape[1]
        if width not in (1, len(values)):
            problem = f"gives {width} values but {len(values)} were measured,"
            raise self.source.fault(problem, setting, trial, 0)
        told = None if sd is None else sd.reshape(-1, width)
        return Measurement(setting, values.reshape(-1, width), told)

    def foresee(self, settings: Arrays, draws: Arrays, seed: int) -> Iterator[Numbers]:
        return (mean for _, mean, _ in self._moments(settings, draws, None))

    def log_likelihood(self, measurements: Sequence[Measurement]) -> Callable[[Arrays], Floats]:
        pools = pool_repeats(measurements)
        constant = -0.5 * _LOG_TWO_PI * real_values(pools)

        def total(draws: Arrays) -> Floats:
            fit, log_sd = self._sums(pools, draws)
            fit *= -0.5
            fit -= log_sd
            fit += constant
            return fit

        return total

    def misfit_chance(
        self, measurements: Sequence[Measurement], draws: Arrays, rng: np.random.Generator
    ) -> float:
        pools = pool_repeats(measurements)
        squares, _ = self._sums(pools, take(draws, slice(_CHECKED_DRAWS)))
        return float(chdtrc(real_values(pools), squares).mean())

    def shortfalls(
        self, measurements: Sequence[Measurement], draws: Arrays, rng: np.random.Generator
    ) -> list[float]:
        each = (pool_repeats([measurement]) for measurement in measurements)
        return [float(self._sums(one, draws)[0].mean() - real_values(one)) / 2 for one in each]

    def screen(self, settings: Arrays, draws: Arrays, seed: int, sd: float | None) -> Floats:
        return np.concatenate([gaussian_bound(*each) for each in self._ahead(settings, draws, sd)])

    def weigh(self, settings: Arrays, draws: Arrays, seed: int, sd: float | None) -> Floats:
        parts = self._ahead(settings, draws, sd)
        return np.concatenate([expected_nats(*each, seed) for each in parts])

    def _ahead(
        self, settings: Arrays, draws: Arrays, sd: float | None
    ) -> Iterator[tuple[Floats, Floats]]:
        """What has been told says more about the next noise than a constant does."""
        expected = sd is not None and (self._is_number or self._combines)
        told = np.full((count_of(settings), 1), sd) if expected else None
        return (_real(mean, noise) for _, mean, noise in self._moments(settings, draws, told))

    def _sums(self, pools: list[Pooled], draws: Arrays) -> tuple[Floats, Floats]:
        """For each draw, chi-square and the sum of log sd."""
        count = count_of(draws)
        squares, log_sd = np.zeros(count), np.zeros(count)
        for pool in pools:
            for rows, *moments in self._moments(pool.settings, draws, pool.sd):
                mean, sd = map(np.ascontiguousarray, _real(*moments))
                measured = pool.means[rows], pool.scatter[rows], pool.repeats[rows]
                add_sums(mean, sd, *measured, squares, log_sd)
        return squares, log_sd

    def _moments(
        self, settings: Arrays, draws: Arrays, told: Floats | None
    ) -> Iterator[tuple[slice, Numbers, Floats]]:
        """Blocks of rows, their means (rows, draws, values), and sds that broadcast to those."""
        total, count = count_of(settings), count_of(draws)
        for rows in blocks(total, count * self._width):
            some = settings if rows.stop - rows.start >= total else take(settings, rows)
            sd = None if told is None else told[rows]
            if found := self._together(some, draws, sd):
                yield rows, *found
                continue
            for row in range(*rows.indices(total)):
                sd = None if told is None else told[row]
                mean, noise = self._alone(row_of(settings, row), draws, sd)
                yield slice(row, row + 1), mean[None], noise[None]

    def _together(
        self, settings: Arrays, draws: Arrays, told: Floats | None
    ) -> tuple[Numbers, Floats] | None:
        mean = self.source.at_once(settings, draws)
        if mean is None or not _is_finite(mean.ravel("K")):
            return None
        if told is None and self._constant is not None:
            sd: Floats | None = self._constant
        elif told is None or self._combines:
            sd = self._noise.at_once(settings, draws, **({} if told is None else {_TOLD: told}))
        else:
            sd = told[:, None]
        shape = count_of(settings), count_of(draws), self._width
        if sd is None or sd.shape[2] not in (1, shape[2]):
            return None
        if sd is not self._constant and not 0 < sd.min() <= sd.max() < math.inf:
            return None
        if mean.shape[2] != self._width or (mean.dtype.kind == "c") != self._is_complex:
            return None
        return mean if mean.shape == shape else np.broadcast_to(mean, shape), sd

    def _alone(
        self, setting: Setting, draws: Arrays, told: Floats | None
    ) -> tuple[Numbers, Floats]:
        mean = self.source.rows(setting, draws)
        if told is not None and not self._combines:
            return mean, told[None]
        sd = self._noise(setting, draws, **({} if told is None else {_TOLD: told}))
        try:
            spread = np.broadcast_to(sd, mean.shape)
        except ValueError:
            raise self._noise.misshapen(sd, f"() or {mean.shape}", setting, draws) from None
        self._noise.require((spread > 0) & (spread < math.inf), spread, setting, draws)
        return mean, np.atleast_2d(sd)


@compiled
def _is_finite(numbers: Numbers) -> bool:
    """In one pass. Numbers so large that their sum overflows count as infinite."""
    total = 0.0
    for n in range(len(numbers)):
        total += abs(numbers[n])
    return total < math.inf


def _real(mean: Numbers, sd: Floats) -> tuple[Floats, Floats]:
    if mean.dtype.kind != "c":
        return mean, sd
    return real_parts(mean), sd if sd.shape[-1] == 1 else np.concatenate([sd, sd], axis=-1)
