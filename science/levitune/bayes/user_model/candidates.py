"""The settings that a user's experiment can choose between."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats

MAX_CANDIDATES = 100_000
_FEWEST_DIGITS, _TYPED_DIGITS = 4, 9
_SINGLE_RANGE = 1e5  # of a size over a difference, which then keeps two of the seven digits


def candidate_columns(candidates: Any) -> Arrays:
    """One row for each candidate: the grid of a mapping's values, or a DataFrame's own rows."""
    if not (isinstance(candidates, Mapping) or hasattr(candidates, "columns")) or not len(
        candidates
    ):
        raise InputError("candidates must give values for each setting, as {'time_s': [1, 2, 3]}")
    columns = {str(name): _numbers(name, values) for name, values in candidates.items()}
    if not columns:
        raise InputError("the candidates have no columns")
    is_grid = isinstance(candidates, Mapping)
    lengths = [len(column) for column in columns.values()]
    count = math.prod(lengths) if is_grid else lengths[0]
    if count > MAX_CANDIDATES:
        raise InputError(f"there are {count:,} candidates, and the limit is {MAX_CANDIDATES:,}")
    if not is_grid:
        return columns
    grids = np.meshgrid(*columns.values(), indexing="ij")
    return {name: grid.ravel() for name, grid in zip(columns, grids, strict=True)}


def digits_needed(column: Floats) -> int:
    """Significant figures that show each value as typed, or else well apart from the next."""
    values = np.unique(column)
    close = partial(math.isclose, rel_tol=1e-14, abs_tol=1e-15 * np.ptp(values))
    for digits in range(_FEWEST_DIGITS, _TYPED_DIGITS + 1):
        if all(close(float(f"{x:.{digits}g}"), x) for x in values):
            return digits
    if len(values) == 1:
        return _TYPED_DIGITS
    sizes, gaps = np.maximum(np.abs(values[1:]), np.abs(values[:-1])), np.diff(values)
    apart = np.max(np.floor(np.log10(sizes)) - np.floor(np.log10(gaps))) + 2
    return int(np.clip(apart, _FEWEST_DIGITS, 16))


def in_single(columns: Arrays, difference: Callable[[Floats], Any]) -> Arrays | None:
    """In single precision, if that keeps the `difference` that matters in each column."""
    for column in columns.values():
        size = np.abs(column).max()
        if size and not 1e-15 < size < min(_SINGLE_RANGE * difference(column), 1e15):
            return None
    return {name: column.astype(np.float32) for name, column in columns.items()}


def finest_step(column: Floats) -> float:
    """The smallest between two candidates, relative to their size and scaled to the largest."""
    values = np.unique(column)
    sizes = np.maximum(np.abs(values[1:]), np.abs(values[:-1]))
    return float(np.min(np.diff(values) / sizes, initial=1.0) * np.abs(values).max())


def _numbers(name: str, values: Any) -> Any:
    try:
        if np.iscomplexobj(values):
            raise TypeError("these are complex; give their two parts as two settings")
        column = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"the candidates for '{name}' must be numbers: {error}") from error
    if column.ndim != 1 or not column.size or not np.isfinite(column).all():
        raise InputError(f"the candidates for '{name}' must be a flat list of finite numbers")
    return column
