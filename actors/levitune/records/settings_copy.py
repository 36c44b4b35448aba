"""A run's ``settings.toml``, which shows the settings that its journal holds."""

from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit

from levitune.base.errors import InputError
from levitune.inputs.settings_file import read_toml
from levitune.records import layout
from levitune.records.reader import Run

_HEADING = """\
# As resolved for this run, which has seed {seed}. `levitune resume` takes its settings from the
# journal, and changes to them from --set. For a new run, edit a copy and pass it as --config.
"""


def settings_text(run: Run, settings: Mapping[str, Any]) -> str:
    return _HEADING.format(seed=run.seed) + tomlkit.dumps(_shown(run, settings))


def is_current(run: Run, settings: Mapping[str, Any]) -> bool:
    """If so, the file need not be written again, and keeps any comments that it was given."""
    return _parsed(run) == _shown(run, settings)


def require_unedited(run: Run, wanted: Mapping[str, Any]) -> None:
    """An edit must not pass unnoticed, unless the `wanted` settings make the same change."""
    path = run.path / layout.SETTINGS
    if not path.exists() or not run.settings_history:
        return
    # A crash can leave an earlier version, or the beginning of one.
    parsed, versions = _parsed(run), run.settings_history
    if any(parsed == _shown(run, settings) for settings in versions):
        return
    content = path.read_bytes().rstrip(b"\0")
    if any(settings_text(run, settings).encode().startswith(content) for settings in versions):
        return
    way_out = (
        "`resume` takes its settings from the journal, and changes only from --set KEY=VALUE. "
        "Undo the edit, or move the file away and it is written afresh"
    )
    if parsed is None:
        raise InputError(f"{path} has been edited or damaged. {way_out}.")
    found = dict(dotted(parsed))
    stored, asked = (dict(dotted(_shown(run, each))) for each in (run.settings, wanted))
    keys = sorted(found.keys() | stored.keys())
    if edited := [key for key in keys if found.get(key) not in (stored.get(key), asked.get(key))]:
        raise InputError(f"{path} has been edited, in {', '.join(edited):.300}. {way_out}.")


def _parsed(run: Run) -> dict[str, Any] | None:
    try:
        return read_toml(run.path / layout.SETTINGS)
    except InputError:
        return None


def _shown(run: Run, settings: Mapping[str, Any]) -> dict[str, Any]:
    return _without_none({**settings, "simulation": run.simulation})


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without_none(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if value is not None
    }


def dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value, by its key as a settings file may write it."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
