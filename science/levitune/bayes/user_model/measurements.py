"""What a user's measuring function may return, and how it is kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Observation, Setting
from levitune.bayes.user_model.calls import Numbers

IMAGINARY = "_imag"
"""Tables hold only real numbers, so a complex column becomes two, the second with this ending."""


@dataclass(frozen=True, eq=False)
class Measurement:
    setting: Setting
    values: Numbers  # (repeats, as many values as the model gives)
    sd: Floats | None
    """As told, with the same shape."""


def measured_columns(result: Any) -> Arrays:
    """A number or a flat list of them, which is called ``value``; or a dict of such."""
    columns = {}
    for name, numbers in (result if isinstance(result, Mapping) else {"value": result}).items():
        column = _column(numbers)
        columns[str(name)] = np.ascontiguousarray(column.real)
        if np.iscomplexobj(column):
            columns[f"{name}{IMAGINARY}"] = np.ascontiguousarray(column.imag)
    return columns


def observation_of(setting: Setting, columns: Arrays) -> Observation:
    """Columns that are named like a setting say what was achieved in its place."""
    achieved = {name: column for name, column in columns.items() if name in setting}
    table = {name: column for name, column in columns.items() if name not in setting}
    known = "value" in table and table.keys() <= {"value", "value" + IMAGINARY, "sd"}
    if not known or any(len(column) != 1 for column in achieved.values()):
        raise InputError(
            f"a measurement given as a dict holds 'value', perhaps its real 'sd' and, as achieved, "
            f"one real number for any of {', '.join(setting)}; this one holds {', '.join(columns)}"
        )
    given = {**setting, **{name: column[0] for name, column in achieved.items()}}
    observation = Observation({n: _number(n, x) for n, x in given.items()}, table)
    return with_sd(observation, table["sd"]) if "sd" in table else observation


def with_sd(observation: Observation, sd: Any) -> Observation:
    column, count = _column(sd, "an sd"), len(observation.table["value"])
    if np.iscomplexobj(column) or len(column) not in (1, count):
        raise InputError(f"sd must be one real number, or one for each of the {count} values")
    table = {**observation.table, "sd": np.broadcast_to(column, count).copy()}
    return Observation(observation.setting, table)


def values_of(table: Arrays) -> Numbers:
    values = np.asarray(table["value"], dtype=float)
    return values + 1j * table[name] if (name := "value" + IMAGINARY) in table else values


def _number(name: str, given: Any) -> float:
    try:
        if not np.iscomplexobj(given):
            return float(given)
    except (TypeError, ValueError):
        pass
    raise InputError(f"the setting '{name}' must be one real number, not {given!r:.80}")


def _column(numbers: Any, what: str = "a measurement") -> Numbers:
    try:
        column = np.array(numbers, dtype=complex if np.iscomplexobj(numbers) else float, ndmin=1)
    except (TypeError, ValueError):
        column = np.empty(0)
    if numbers is None or column.ndim != 1 or not column.size:
        raise InputError(f"{what} must be a number or a flat list of them: {numbers!r:.80}")
    return column
