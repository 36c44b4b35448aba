"""The columns of tracks and recordings tables: their names, units and plausible values."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from levitune.base.errors import InputError
from levitune.base.values import Floats
from levitune.bayes.contract import Observation
from levitune.bayes.stopping import MAX_EXPERIMENTS
from levitune.inputs.numerals import is_missing
from levitune.inputs.tables import Table, normalise, read_table

Band = tuple[float, float]

TABLE_ENDINGS = {".csv", ".tsv", ".txt", ".dat", ".xlsx"}
"""They tell one recording's tracks from its footage."""

_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6}
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6}
_PIXELS = {"px": 1.0, "pixel": 1.0, "pixels": 1.0}
# For each column, the stems that may head it and the units that may follow them.
_MEASURES = {
    "frequency_hz": (("frequency", "freq"), _HERTZ),
    "frame_rate_hz": (("frame_rate", "framerate", "fps"), {"hz": 1.0, "fps": 1.0, "khz": 1e3}),
    "time_s": (("time", "t"), _SECONDS),
    "release_s": (("release", "release_time"), _SECONDS),
    "onset_s": (("onset", "onset_time"), _SECONDS),
    "elapsed_s": (("elapsed",), _SECONDS | {"min": 60.0, "minutes": 60.0, "h": 3600.0}),
    "amplitude_vpp": (("amplitude",), {"vpp": 1.0}),
    "size_px": (("size",), _PIXELS),
    "x_px": (("x",), _PIXELS),
    "y_px": (("y",), _PIXELS),
}
_LABELS = ("experiment", "particle", "tracer", "video", "frame", "track_id", "position_x")
_HEADINGS = {*_LABELS, *(stem for stems, _ in _MEASURES.values() for stem in stems)}

_ULTRASOUND_HZ = (1e4, 1e9)
_READ_BACK_TOLERANCE = 1e-6
_AMPLITUDE_RANGE = 30
_LARGEST = 1e12


@dataclass
class Experiments:
    """What a table holds, in the order in which it was measured."""

    observations: list[Observation] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """The user's name for each observation."""
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def open_table(path: Path) -> Table:
    return read_table(path, _HEADINGS)


def find_measure(table: Table, name: str) -> Floats | None:
    """A column in the unit of `name`, whichever unit its heading or a row of units states."""
    stems, units = _MEASURES[name]
    spellings = {f"{stem}_{unit}": scale for stem in stems for unit, scale in units.items()}
    column = table.find(*spellings, *stems)
    if column is None:
        _refuse_unknown_unit(table, name)
        return None
    heading = table.names[column]
    below = units.get(normalise(table.units[column]))
    scale = spellings.get(heading, below or 1.0)
    if below not in (None, scale):
        raise InputError(f"{table.source}: {heading} has the unit {table.units[column]} below it")
    values = table.numbers(column) * scale
    refuse(table, np.abs(values) > _LARGEST, f"{heading} is too large to be a measurement")
    return values


def measure(table: Table, name: str) -> Floats:
    values = find_measure(table, name)
    return table.numbers(table.require(name)) if values is None else values


def labels(table: Table, column: int) -> tuple[Floats, list[str]]:
    """Each row's rank among the column's labels (NaN if it has none), and those in order."""
    codes, texts = pd.factorize(table.text(column).astype(object))
    keys = [None if is_missing(text) else natural_key(text) for text in texts]
    names = {key: text for key, text in zip(keys, texts, strict=True) if key is not None}
    ranks = {key: rank for rank, key in enumerate(sorted(names))}
    rank_of_text = np.array([np.nan if key is None else ranks[key] for key in keys], dtype=float)
    return rank_of_text[codes], [_plain(names[key]) for key in ranks]


def natural_key(text: str) -> tuple[tuple[float, str], ...]:
    """Puts run2 before run10, and takes 7, 07 and 7.0 for one label."""
    parts = re.split(r"(\d{1,300})", _plain(unicodedata.normalize("NFKC", text)))
    return tuple((int(part), "") if n % 2 else (-1, part) for n, part in enumerate(parts))


def refuse(table: Table, wrong: ArrayLike, message: str) -> None:
    if len(rows := np.flatnonzero(wrong)):
        raise table.error(rows[0], message)


def frequencies_hz(table: Table, band_hz: Band | None) -> Floats:
    """`band_hz` is the band that the settings state, if they do."""
    values = measure(table, "frequency_hz")
    low, high = band_hz or _ULTRASOUND_HZ
    slack = _READ_BACK_TOLERANCE * high if band_hz else 0.0
    for row in np.flatnonzero((values < low - slack) | (values > high + slack))[:1]:
        value = values[row]
        problem = f"frequency_hz is {value:.10g}, "
        if band_hz:
            problem += f"outside the band of the settings ({low:.10g} to {high:.10g} Hz)"
        else:
            problem += "which is no ultrasonic frequency"
        unit = "MHz" if 0 < value < 100 else "kHz" if 0 < value < min(low / 10, 1e5) else ""
        unit = unit or ("kHz" if 0 < value < _ULTRASOUND_HZ[0] else "")
        advice = f"it seems to be in {unit}: write Hz, or head the column frequency_{unit.lower()}"
        otherwise = "widen search.band_hz or delete the row" if band_hz else "check the unit"
        raise table.error(row, f"{problem}; {advice if unit else otherwise}")
    return values


def find_amplitudes_vpp(table: Table) -> Floats | None:
    values = find_measure(table, "amplitude_vpp")
    if values is None or np.isnan(values).all():
        return None
    refuse(table, values <= 0, "amplitude_vpp must be above zero")
    usual = np.nanmedian(values)
    refuse(
        table,
        np.abs(np.log(values / usual)) > math.log(_AMPLITUDE_RANGE),
        f"amplitude_vpp is over {_AMPLITUDE_RANGE} times from the usual {usual:g}; check its unit",
    )
    return values


def require_few(table: Table, experiments: int) -> None:
    if experiments > MAX_EXPERIMENTS:
        raise InputError(f"{table.source} has more than the limit of {MAX_EXPERIMENTS} experiments")


def _plain(text: str) -> str:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return text
    whole = math.isfinite(value) and value.is_integer() and abs(value) < 2**53
    return str(int(value)) if whole and "_" not in text else text


def _refuse_unknown_unit(table: Table, name: str) -> None:
    """An optional column must not be passed over because of its unit: it changes the answer."""
    if name in ("release_s", "onset_s", "frame_rate_hz"):
        stem = _MEASURES[name][0][0]
        for heading in table.names:
            if re.fullmatch(rf"{stem}_(frames?|min|minutes|h|index|\d_s)", heading):
                raise InputError(f"{table.source}: give {heading} as {name}")
