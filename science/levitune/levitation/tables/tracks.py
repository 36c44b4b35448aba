"""Tracks tables: one row for each tracer and frame."""

import math
from collections import Counter

import numpy as np
import pandas as pd

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Observation, Setting
from levitune.inputs.tables import Table
from levitune.levitation.tables.columns import (
    Band,
    Experiments,
    find_amplitudes_vpp,
    find_measure,
    frequencies_hz,
    labels,
    measure,
    refuse,
    require_few,
)
from levitune.levitation.tables.conditions import Listed, in_time_order
from levitune.levitation.tables.trackmate import is_trackmate, with_usual_names

# How far a value that an experiment has once may vary between its rows, as a share of it.
_CONSTANT = {"frequency_hz": 1e-5, "release_s": 1e-2, "amplitude_vpp": 0.02}
_LONGEST_EXPERIMENT_S = 1e5


def read_tracks(table: Table, band_hz: Band | None) -> Experiments:
    if table.find("experiment") is None and table.find("particle", "track_id") is not None:
        raise InputError(
            f"{table.source} has no column experiment. A tracks table needs experiment, "
            "frequency_hz, particle, time_s and size_px; list the tracks of single recordings in "
            "a table with the columns video, frequency_hz and frame_rate_hz"
        )
    experiment, names = labels(table, table.require("experiment"))
    require_few(table, len(names))
    required = {"experiment": experiment, "frequency_hz": frequencies_hz(table, band_hz)}
    optional = {}
    if (values := find_measure(table, "release_s")) is not None:
        refuse(table, values <= 0, "release_s must be above zero, or empty if it is not known")
        optional["release_s"] = values
    if (values := find_amplitudes_vpp(table)) is not None:
        optional["amplitude_vpp"] = values
    if (column := table.find("tracer")) is not None:
        optional["tracer"] = _identities(table, column)
    if (values := find_measure(table, "elapsed_s")) is not None:
        optional["elapsed_s"] = values
    found = Experiments()
    rows = _rows(table, {**required, "time_s": measure(table, "time_s")}, optional, found.left_out)
    if "tracer" in rows:
        rows["tracer"] = _one_tracer_to_a_particle(table, rows)
    if "elapsed_s" in rows and not _is_one_clock(rows):
        del rows["elapsed_s"]
        found.notes.append(
            "elapsed_s was not used, since the experiments overlap in it. It should be one clock "
            "that runs through them all."
        )
    parts = [(names[int(part.experiment.iloc[0])], part) for _, part in rows.groupby("experiment")]
    listed = [
        Listed(f"experiment {name}", _constants(table, part, name), _end_s(part))
        for name, part in parts
    ]
    for i, (_, setting, elapsed_s) in in_time_order(listed, table.source).items():
        name, part = parts[i]
        found.observations.append(observation_of(setting, _columns(part), elapsed_s))
        found.labels.append(name)
    return found


def read_recorded_tracks(
    table: Table, frame_rate_hz: float | None, onset_s: float, left_out: Counter[str]
) -> Arrays:
    """The tracks of one recording, as trackpy, TrackMate or ``levitune track`` wrote them."""
    if is_trackmate(table):
        table = with_usual_names(table, frame_rate_hz)
    time_s = find_measure(table, "time_s")
    if time_s is None:
        frame = table.numbers(table.require("frame"))
        if frame_rate_hz is None:
            raise InputError(f"{table.source} counts frames, so its row needs a frame_rate_hz")
        time_s = frame / frame_rate_hz
    elif onset_s and (time_s < 0).any():
        raise InputError(
            f"{table.source} has negative times, so it counts from the onset already; "
            "set onset_s to 0 in its row"
        )
    required = {"experiment": np.zeros(len(table)), "time_s": time_s - onset_s}
    return _columns(_rows(table, required, {}, left_out))


def observation_of(setting: Setting, columns: Arrays, elapsed_s: float) -> Observation:
    """Adds the frame rate and frame count that the probe's times show. `elapsed_s` may be NaN."""
    probe = columns["time_s"] >= 0
    particle, time_s = columns["particle"][probe], columns["time_s"][probe]
    steps_s = np.diff(time_s)[particle[1:] == particle[:-1]]
    shown = {}
    if len(steps_s):
        # Rounded times make single steps uneven, and gaps make a few of them long.
        usual_s = steps_s[steps_s < 1.9 * np.median(steps_s)].mean()
        frames = np.unique(particle, return_counts=True)[1].max()
        shown = {"frame_rate_hz": float(f"{1 / usual_s:.5g}"), "frames": float(frames)}
    setting = {"frequency_hz": setting["frequency_hz"], **shown, **setting}
    return Observation(setting, columns, None if math.isnan(elapsed_s) else elapsed_s)


def _end_s(rows: pd.DataFrame) -> float:
    return float(rows.elapsed_s.max()) if "elapsed_s" in rows else math.nan


def _is_one_clock(rows: pd.DataFrame) -> bool:
    """A camera's own count of elapsed time may start again with each recording."""
    spans = rows.groupby("experiment").elapsed_s.agg(["min", "max"]).dropna().sort_values("min")
    first_s, last_s = spans.to_numpy().T
    return len(spans) < 2 or bool((first_s[1:] >= last_s[:-1]).all() and np.ptp(first_s) > 0)


def _rows(table: Table, required: Arrays, optional: Arrays, left_out: Counter[str]) -> pd.DataFrame:
    """Complete, distinct rows in one order, whatever the file's. The index is the table's row."""
    particle = _identities(table, table.require("particle"))
    required = {**required, "particle": particle, "size_px": measure(table, "size_px")}
    refuse(
        table,
        np.abs(required["time_s"]) > _LONGEST_EXPERIMENT_S,
        "time_s must count seconds from the moment the field came on",
    )
    position = {name: find_measure(table, name) for name in ("x_px", "y_px")}
    if all(values is not None for values in position.values()):
        optional = {**optional, **position}  # type: ignore[dict-item]
    rows = pd.DataFrame({**required, **optional})
    reasons = Counter({"rows that are commented out": table.commented_rows})
    for name in required:
        empty = rows[name].isna()
        reasons[f"rows without a value for {name}"] = int(empty.sum())
        rows = rows[~empty]
        if rows.empty:
            raise InputError(f"{table.source}: no complete row has a value for {name}")
    key = ["experiment", "particle", "time_s"]
    rows = rows.sort_values(key, kind="stable")
    if rows.duplicated(key).any():
        copies = rows.duplicated()
        reasons["rows that repeat another"] = int(copies.sum())
        rows = rows[~copies]
        for place in np.flatnonzero(rows.duplicated(key))[:1]:
            raise table.error(
                rows.index[place],
                f"this particle has other values for the same time on line "
                f"{table.lines[rows.index[place - 1]]}; if times were rounded, save more digits",
            )
    left_out.update(+reasons)
    return rows


def _identities(table: Table, column: int) -> Floats:
    """The user's own numbers where all labels are whole numbers, or else their ranks."""
    ranks, names = labels(table, column)
    if not all(name.isascii() and name.isdecimal() and len(name) < 10 for name in names):
        return ranks
    numbers = np.array([*map(float, names), np.nan])
    return np.take(numbers, np.nan_to_num(ranks, nan=-1).astype(int))


def _one_tracer_to_a_particle(table: Table, rows: pd.DataFrame) -> "pd.Series[float] | None":
    tracks = rows.groupby(["experiment", "particle"])
    tracer = tracks.tracer.transform("first")
    for row in rows.index[rows.tracer.notna() & (rows.tracer != tracer)][:1]:
        raise table.error(row, "this particle has another tracer label in an earlier row")
    if tracer.isna().all():
        return None
    # A particle without a label is a bead that was not seen in any other experiment.
    return tracer.fillna(tracer.max() + 1 + tracks.ngroup())


def _constants(table: Table, rows: pd.DataFrame, experiment: str) -> Setting:
    setting = {}
    for name, tolerance in _CONSTANT.items():
        if name in rows and len(given := rows[name].dropna()):
            setting[name] = usual = float(given.median())
            for row in given.index[(given - usual).abs() > tolerance * usual][:1]:
                other = given[given != given[row]].median()
                raise table.error(
                    row,
                    f"{name} is {given[row]:.10g} here but {other:.10g} elsewhere in experiment "
                    f"{experiment}; give each recording its own number",
                )
    return setting


def _columns(rows: pd.DataFrame) -> Arrays:
    columns = {"particle": rows.particle.to_numpy(np.int64)}
    columns |= {name: rows[name].to_numpy() for name in ("time_s", "size_px")}
    if "x_px" in rows:
        position = rows[["x_px", "y_px"]]
        if position.isna().any(axis=None):
            position = position.fillna(position.groupby(rows.particle).transform("median"))
        if position.notna().all(axis=None):
            columns |= {name: position[name].to_numpy() for name in position.columns}
    if "tracer" in rows and rows.tracer.notna().all():
        columns["tracer"] = rows.tracer.to_numpy(np.int64)
    return columns
