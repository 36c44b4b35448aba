"""Compilation of the few inner loops that profiles demand."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering lets loops vectorise. Infinities and NaN keep their meaning.
_REORDER = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so heartbeats keep going."""
    decorate = numba.njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
    return cast(Function, decorate(function))


def compiled_helper(function: Function) -> Function:
    """For what compiled functions call. Its arithmetic keeps its order.

    Otherwise it would be reordered one way when just compiled and another when loaded from the
    cache, and a first run would differ from the next in the last digit. Called from
    Python, it stays plain Python.
    """
    return cast(Function, register_jitable(fastmath=False, error_model="numpy")(function))


def compiled_inline(function: Function) -> Function:
    """For a helper whose sums must be reordered. It is compiled once, as part of its caller."""
    return cast(Function, numba.njit(inline="always")(function))
