"""Where everything is in a run directory."""

from pathlib import Path

FORMAT = 2
"""Format 1 lacks the checksums and the journal's copy, and is otherwise the same."""
JOURNAL = "journal.sqlite"
JOURNAL_COPY = "journal.jsonl"
SETTINGS = "settings.toml"
RESULT = "result.json"
CONTROL = "control.json"
LOCK = "run.lock"
LOGS = "logs"

TABLE = "table.csv"
PREVIEW = "preview.npz"
FRAMES = "frames.tif"
FRAME_TIMES = "frames.csv"

FINDINGS = "findings.json"
ARRAYS = "arrays.npz"

FIELD = "hold/field.csv"
PROBES = "hold/probes.csv"
PROBE_FOLDERS = "hold/probes"
HOLD_STATE = "hold/state.npz"
EARLIER = "hold/earlier.npz"
VIEW = "hold/view.png"


def attempt_folder(run: Path, attempt: int) -> Path:
    return run / "attempts" / f"{attempt:04d}"


def cycle_folder(run: Path, cycle: int) -> Path:
    return run / "cycles" / f"{cycle:04d}"
