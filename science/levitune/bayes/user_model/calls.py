"""Calling a user's functions by argument name, and checking what they return."""

import difflib
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levitune.base.errors import InputError
from levitune.base.values import Arrays
from levitune.bayes.contract import Setting

Numbers = NDArray[Any]
"""Real or complex."""

_OUTER, _INNER = np.s_[:, None, None], np.s_[:, None]


def describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={float(value):.10g}" for name, value in values.items())


def count_of(columns: Arrays) -> int:
    return len(next(iter(columns.values())))


def take(columns: Arrays, rows: Any) -> Arrays:
    return {name: column[rows] for name, column in columns.items()}


def row_of(columns: Arrays, row: int) -> Setting:
    return {name: float(column[row]) for name, column in columns.items()}


class UserFunction:
    """A function that takes, by name, whichever of the offered arguments it needs."""

    def __init__(
        self,
        role: str,
        function: Callable[..., Any],
        offered: Collection[str],
        *,
        may_be_complex: bool = False,
    ) -> None:
        if not callable(function):
            raise InputError(f"the model's {role} must be a function, not {function!r:.80}")
        self.role, self.function, self._may_be_complex = role, function, may_be_complex
        try:
            wanted = inspect.signature(function).parameters
        except (TypeError, ValueError):
            raise InputError(f"{role} does not name its arguments; wrap it in a lambda") from None
        takes_all = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
        self.taken = [name for name in offered if takes_all or name in wanted]
        self.named = {name: each.default for name, each in wanted.items() if name in offered}
        """The offered arguments that it names, with their defaults or `inspect.Parameter.empty`."""
        self.broadcasts = False
        """It has been seen to give the same for many settings at once as for each alone."""
        for name, each in wanted.items():
            optional = each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
            if each.default is not each.empty or optional:
                continue
            if each.kind is each.POSITIONAL_ONLY:
                raise InputError(f"{role} takes '{name}' only by position; wrap it in a lambda")
            if name not in offered:
                near = difflib.get_close_matches(name, offered, n=1)
                hint = f"Did you mean '{near[0]}'?" if near else f"Use {', '.join(offered)}."
                raise InputError(f"{role} takes '{name}', which the model does not supply. {hint}")

    def raw(self, arguments: Mapping[str, Any]) -> Any:
        return self.function(**{n: arguments[n] for n in self.taken if n in arguments})

    def __call__(self, setting: Setting, draws: Arrays, **more: Any) -> Numbers:
        """Each parameter arrives as a column, so that it broadcasts against a row of values."""
        columns = {name: column[:, None] for name, column in draws.items()}
        given = {**setting, **columns, **more}
        wanted = {name: given[name] for name in self.taken if name in given}
        try:
            return self._numbers(
                {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in wanted.items()}
            )
        except _UnfitResult as error:
            raise self.fault(str(error), setting, draws, 0) from None
        except Exception as error:
            hint = "; parameters arrive as arrays, so use numpy's functions" * (
                isinstance(error, TypeError | ValueError) and "array" in str(error)
            )
            problem = f"raised {type(error).__name__} ({error})"
            raise self.fault(problem, setting, draws, 0, hint) from error

    def at_once(self, settings: Arrays, draws: Arrays, **more: Numbers) -> Numbers | None:
        """For many settings in one call, with the axes (settings, draws, values), or None.

        An axis that the result does not depend on may have length one. `more` has the axes
        (settings, values). On None, call it setting by setting, which names any fault.
        """
        if not self.broadcasts:
            return None
        shape = count_of(settings), count_of(draws) if draws else 1
        # numpy is fastest with the longer axis inside.
        swapped, arguments = shape[0] > shape[1], {}
        for name in self.taken:
            if name in draws:
                arguments[name] = draws[name][_OUTER if swapped else _INNER].copy()
            elif name in settings:
                arguments[name] = settings[name][_INNER if swapped else _OUTER].copy()
            elif name in more:
                arguments[name] = (more[name] if swapped else more[name][:, None]).copy()
        try:
            result = self._numbers(arguments)
        except Exception:
            return None
        if result.ndim > 3:
            return None
        if result.ndim < 3:
            result = result.reshape((1,) * (3 - result.ndim) + result.shape)
        result = result.swapaxes(0, 1) if swapped else result
        return result if len(result) in (1, shape[0]) and result.shape[1] in (1, shape[1]) else None

    def try_broadcasting(
        self, settings: Arrays, draws: Arrays, alone: Callable[[int, Arrays], Numbers], **more: Any
    ) -> None:
        """Set `broadcasts`, by comparing `at_once` with what one row of the settings gives."""
        self.broadcasts, count = True, count_of(settings)
        # With fewer draws than settings and with more, since `at_once` lays those out differently.
        for some in (take(draws, slice(count - 1)), take(draws, slice(count + 2))):
            together = self.at_once(settings, some, **more)
            try:
                apart = np.array([alone(row, some) for row in range(count)])
                together = np.broadcast_to(
                    together if together is not None else np.nan, apart.shape
                )
                same = np.allclose(together, apart, rtol=1e-11, atol=0)
            except ValueError:  # a fault of the model's shows when that setting is needed
                same = False
            self.broadcasts &= same

    @np.errstate(all="ignore")
    def _numbers(self, arguments: Mapping[str, Any]) -> Numbers:
        """Arrays among the arguments are copies, since the function may change them in place."""
        given = self.function(**arguments)
        if given is None:
            raise _UnfitResult("returned None")
        result = np.asarray(given)
        if result.dtype.kind != "c":
            return result.astype(float, copy=False)
        if not self._may_be_complex:
            raise _UnfitResult("returned complex numbers")
        return result.astype(complex, copy=False)

    def rows(self, setting: Setting, draws: Arrays, **more: Any) -> Numbers:
        """Finite numbers with shape (draws, values)."""
        result, count = self(setting, draws, **more), count_of(draws)
        if result.ndim not in (1, 2) or len(result) != count or not result.size:
            raise self.misshapen(result, f"({count}, 1), or ({count}, values)", setting, draws)
        result = result.reshape(count, -1)
        self.require(np.isfinite(result), result, setting, draws)
        return result

    def require(self, sound: Any, result: Numbers, setting: Setting, draws: Arrays) -> None:
        """`sound` and `result` have the draws along their last axis but one."""
        if not sound.all():
            where = np.unravel_index(np.argmin(sound), sound.shape)
            raise self.fault(f"returned {result[where]:g}", setting, draws, int(where[-2]))

    def misshapen(
        self, result: Numbers, wanted: str, setting: Setting, draws: Arrays
    ) -> InputError:
        count = count_of(draws)
        hint = f"; each parameter has shape ({count}, 1), and the result must have shape {wanted}"
        return self.fault(f"returned shape {result.shape}", setting, draws, 0, hint)

    def fault(
        self, problem: str, setting: Setting, draws: Arrays, row: int, hint: str = ""
    ) -> InputError:
        place = " at ".join(filter(None, (describe(row_of(draws, row)), describe(setting))))
        return InputError(f"the model's {self.role} {problem} for {place}{hint}")


class _UnfitResult(Exception):
    pass
