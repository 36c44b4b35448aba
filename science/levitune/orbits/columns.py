"""Which columns of an observer's table hold time, velocity, uncertainty and instrument."""

import re
from typing import NamedTuple

import numpy as np

from levitune.base.errors import InputError
from levitune.inputs.numerals import is_missing, is_number
from levitune.inputs.tables import Table, normalise

# Where a table has several, the first is taken.
_TIME = (
    *("bjd", "jdb", "bmjd", "hjd", "fcjd", "jd", "rjd", "mjd"),
    *("julian_date", "time", "t", "epoch", "date"),
)
_VELOCITY = ("velocity", "radial_velocity", "rv", "vrad", "mnvel", "vel", "rvel", "hrv", "vr", "v")
_DOUBT = ("uncertainty", "error", "err", "sigma", "sig", "sd", "unc", "std", "e")
_UNCERTAINTY = (
    *(
        form.format(velocity, doubt)
        for velocity in _VELOCITY
        for doubt in (*_DOUBT, "s")
        for form in ("{0}_{1}", "{1}_{0}", "{0}{1}", "{1}{0}")
    ),
    *_DOUBT,
    "photon_noise",
)
_INSTRUMENT = ("instrument", "inst", "ins", "instr", "ins_name", "spectrograph", "tel", "telescope")
_STAR = ("star", "star_id", "object", "target")
HEADINGS = frozenset((*_TIME, *_VELOCITY, *_UNCERTAINTY, *_INSTRUMENT))

M_S_PER_UNIT = {"m/s": 1.0, "km/s": 1000.0, "cm/s": 0.01}
_SPEED = re.compile(r"(?:^|_)(?:in_)?([kc]?m)(?:_?s_?1|_?s|ps|_per_s|_sec)$")
_SPEED_IN_PROSE = re.compile(r"\b([kc]?m) ?(?:/ ?s(?:ec)?\b|s\^?\{?[-−]1)", re.IGNORECASE)
_TIME_SCALE = re.compile(r"(_(d|days?|tdb|utc|tt|obs|mid|[bhmr]?jd|\d+))+$|\d+$")
_NOT_DAYS = re.compile(r"(?:^|_)(s|sec|seconds|min|minutes|h|hr|hours|yr|years?)$")
_FEW_INSTRUMENTS = 20


class Columns(NamedTuple):
    time: int
    velocity: int
    uncertainty: int
    instrument: int | None


def find_columns(table: Table) -> Columns:
    if not table.names:
        return _by_position(table)
    if (star := table.find(*_STAR)) is not None and len(set(table.text(star).tolist()) - {""}) > 1:
        raise InputError(f"{table.source} names several stars under {table.names[star]}; keep one")
    speeds = [_SPEED.sub("", name) for name in table.names]
    times = [_NOT_DAYS.sub("", _TIME_SCALE.sub("", name)) for name in table.names]
    time = _first(table, times, _TIME, "time")
    if unit := _NOT_DAYS.search(table.names[time]) or _NOT_DAYS.search(table.units[time].lower()):
        raise InputError(f"{table.source} gives times in {unit[1]}; they must be in days")
    velocity = _first(table, speeds, _VELOCITY, "velocity")
    uncertainty = _first(table, speeds, _UNCERTAINTY, "uncertainty")
    return Columns(time, velocity, uncertainty, table.find(*_INSTRUMENT))


def labelled_unit(table: Table, column: int) -> str | None:
    """From the column's heading or a row of units."""
    labels = (table.names[column] if table.names else "", normalise(table.units[column]))
    return next((f"{found[1]}/s" for label in labels if (found := _SPEED.search(label))), None)


def stated_unit(table: Table) -> str | None:
    """From the lines above the table that speak of velocities or units, if they agree."""
    speaks = re.compile(r"unit|veloc|\brvs?\b|vrad", re.IGNORECASE)
    aside = re.compile(r"fwhm|berv|sin ?i|bis|amplitude|systemic|gamma|offset", re.IGNORECASE)
    lines = [line[:500] for line in table.preamble if speaks.search(line)]
    prose = " ".join(line for line in lines if not aside.search(line))
    units = {f"{length.lower()}/s" for length in _SPEED_IN_PROSE.findall(prose)}
    return units.pop() if len(units) == 1 else None


def _first(table: Table, bare: list[str], names: tuple[str, ...], what: str) -> int:
    for name in names:
        if name in bare:
            table.find(table.names[bare.index(name)])  # refuses a heading that occurs twice
            return bare.index(name)
    raise InputError(
        f"{table.source} has no column for the {what}; its columns are "
        f"{', '.join(filter(None, table.names)):.200}. Call them time, rv and rv_err."
    )


def _by_position(table: Table) -> Columns:
    """Time, velocity, uncertainty and perhaps the instrument, after any row numbers."""
    used = [c for c in range(table.width) if (table.text(c) != "").any()]
    if len(used) > 3 and np.all(np.diff(table.numbers(used[0])) == 1):
        first = table.numbers(used[0])[0]
        used = used[1:] if first in (0, 1) else used
    if len(used) < 3:
        raise InputError(
            f"{table.source} has {len(used)} columns; it needs time, velocity and uncertainty"
        )
    instrument = None
    if len(used) > 3:
        labels = {cell for cell in table.text(used[3]).tolist() if not is_missing(cell)}
        numbered = len(used) == 4 and all(cell.isdigit() and len(cell) < 3 for cell in labels)
        if 0 < len(labels) <= _FEW_INSTRUMENTS and (numbered or not any(map(is_number, labels))):
            instrument = used[3]
    return Columns(used[0], used[1], used[2], instrument)
