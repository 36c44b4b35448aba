"""Recordings tables: one row for each video, or for the tracks that were made from it."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from levitune.base.errors import InputError
from levitune.bayes.contract import Setting
from levitune.inputs.numerals import is_missing
from levitune.inputs.tables import Table
from levitune.levitation.tables.columns import (
    TABLE_ENDINGS,
    Band,
    Experiments,
    find_amplitudes_vpp,
    find_measure,
    frequencies_hz,
    labels,
    natural_key,
    open_table,
    refuse,
    require_few,
)
from levitune.levitation.tables.conditions import Listed, in_time_order
from levitune.levitation.tables.tracks import observation_of, read_recorded_tracks
from levitune.vision.formats.selection import Selection
from levitune.vision.settings import Tracking


@dataclass(frozen=True)
class Recording:
    name: str
    path: Path
    setting: Setting
    frame_rate_hz: float | None
    onset_s: float
    elapsed_s: float
    """NaN if it is not known."""
    selection: Selection


def lists_recordings(table: Table) -> bool:
    """A tracks table may name the video that each row came from."""
    per_video = {"video", "frame_rate_hz", "onset_s"} & set(table.names)
    return bool(per_video) and not {"particle", "size_px"} & set(table.names)


def list_recordings(
    table: Table, band_hz: Band | None, found: Experiments, selection: Selection | None = None
) -> list[Recording]:
    """Checks every row, so that a slip shows before any footage is tracked.

    `selection` holds for the rows that do not choose a channel, position, plane or dataset.
    """
    require_few(table, len(table))
    names = table.text(table.require("video")).tolist()
    numbers = {"frequency_hz": frequencies_hz(table, band_hz)}
    if (values := find_amplitudes_vpp(table)) is not None:
        numbers["amplitude_vpp"] = values
    for name in ("frame_rate_hz", "onset_s", "release_s", "elapsed_s"):
        values = find_measure(table, name)
        if values is not None and not np.isnan(values).all():
            numbers[name] = values
            if name not in ("onset_s", "elapsed_s"):
                refuse(table, values <= 0, f"{name} must be above zero")
    if (column := table.find("experiment")) is not None and (ranks := labels(table, column))[1]:
        numbers["experiment"] = ranks[0]
    left_out = Counter({"rows that are commented out": table.commented_rows})
    selections = _selections(table, selection or Selection())
    listed: dict[tuple[Path, Selection], tuple[float, Recording]] = {}
    for row, name in enumerate(names):
        given = {key: float(values[row]) for key, values in numbers.items()}
        empty = [key for key, value in given.items() if math.isnan(value)]
        needed = [key for key in empty if key not in ("release_s", "amplitude_vpp", "elapsed_s")]
        if needed or is_missing(name):
            left_out[f"rows without a value for {needed[0] if needed else 'video'}"] += 1
            continue
        order, rate_hz = given.pop("experiment", 0.0), given.pop("frame_rate_hz", None)
        onset_s, elapsed_s = given.pop("onset_s", 0.0), given.pop("elapsed_s", math.nan)
        setting = {key: value for key, value in given.items() if key not in empty}
        path = _locate(table, row, name)
        recording = Recording(name, path, setting, rate_hz, onset_s, elapsed_s, selections[row])
        if (film := (path.resolve(), selections[row])) in listed:
            raise table.error(row, f"{name} is listed twice; each row needs its own recording")
        listed[film] = order, recording
    found.left_out.update(+left_out)
    if not listed:
        raise InputError(f"{table.source} has only {', '.join(+left_out)}")
    in_order = sorted(listed.values(), key=lambda item: (item[0], natural_key(item[1].name)))
    if not {"experiment", "elapsed_s"} & set(numbers) and in_order != list(listed.values()):
        found.notes.append(
            "The recordings are taken to have been made in the order of their names. If they were "
            "not, give their times in a column elapsed_s, or number them in a column experiment."
        )
    recordings = [recording for _, recording in in_order]
    timed = in_time_order(
        [Listed(r.name, r.setting, r.elapsed_s) for r in recordings], table.source
    )
    return [replace(recordings[i], elapsed_s=each.elapsed_s) for i, each in timed.items()]


def track_recordings(
    recordings: Sequence[Recording],
    tracking: Tracking,
    found: Experiments,
    say: Callable[[str], None],
) -> None:
    """Adds the recordings to `found`."""
    for recording in recordings:
        rate_hz, onset_s = recording.frame_rate_hz, recording.onset_s
        if recording.path.suffix.lower() in TABLE_ENDINGS:
            table = open_table(recording.path)
            columns = read_recorded_tracks(table, rate_hz, onset_s, found.left_out)
        else:
            from levitune.vision.recording import track_footage  # slow to import

            tracks = track_footage(
                recording.path, tracking, rate_hz, onset_s, selection=recording.selection
            )
            say(f"{recording.name}: {tracks.describe()[0]}")
            columns = tracks.table
            for kind, reasons in tracks.left_out.items():
                found.left_out.update({f"{kind}: {why}": n for why, n in reasons.items()})
            # Sizes compare between recordings only at one diameter.
            if tracking.diameter_px is None and tracks.particles:
                tracking = tracking.model_copy(update={"diameter_px": tracks.diameter_px})
                found.notes.append(
                    f"The tracers' diameter was estimated as {tracks.diameter_px:g} px from "
                    f"{recording.name}; tracking.diameter_px sets it."
                )
        observation = observation_of(recording.setting, columns, recording.elapsed_s)
        if rate_hz is None and (stated_hz := observation.setting.get("frame_rate_hz")):
            found.notes.append(f"{recording.name} states {stated_hz:g} frames/s, which was used.")
        found.observations.append(observation)
        found.labels.append(recording.name)


def _selections(table: Table, default: Selection) -> list[Selection]:
    choices = []
    for name, otherwise in default._asdict().items():
        cells = [""] * len(table) if (column := table.find(name)) is None else table.text(column)
        # A spreadsheet or pandas may have made 1 into 1.0.
        choices.append([otherwise if is_missing(c) else c.removesuffix(".0") for c in cells])
    return [Selection(*row) for row in zip(*choices, strict=True)]


def _locate(table: Table, row: int, name: str) -> Path:
    """A table typed on Windows or macOS also works elsewhere."""
    folder, typed = Path(table.source).parent, name.replace("\\", "/")
    spellings = [typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD", "NFKC"))]
    try:
        return next(path for spelling in spellings if (path := folder / spelling).exists())
    except (StopIteration, OSError, ValueError):
        message = (
            f"there is no file {str(folder / typed)!r:.300}; paths start at the table's folder"
        )
        raise table.error(row, message) from None
