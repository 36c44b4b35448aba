"""Compilation of the few inner loops that profiles demand."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering lets loops vectorise. Infinities and NaN keep their meaning.
_REORDER = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so heartbeats keep going."""
    decorate = numba.njit(cache=True, nogil=True, fastmath=_REORDER, error_model="numpy")
    return cast(Function, decorate(function))
