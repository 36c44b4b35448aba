"""The state of a run, as the page shows it."""

import math
import time
from typing import Any

from levitune.figures import hold_wording
from levitune.figures.quantities import quantity
from levitune.figures.recorded import standing_failure
from levitune.figures.wording import sentence
from levitune.records.field import HoldSummary, read_summary
from levitune.records.layout import FIELD, PREVIEW, attempt_folder
from levitune.records.reader import Run
from levitune.supervision.control import Status

_STAGES = {
    "hold": "Holding the tracers",
    "release": "Filming the fall",
    "probe": "Probing",
}


def describe(status: Status | None, run: Run, ended: bool, since: float = 0.0) -> dict[str, Any]:
    """`status` is None if the supervisor did not answer. Failures before `since` are old news."""
    common: dict[str, Any] = {"cycles": run.cycles, "revision": revision(run), "ended": ended}
    if ended:
        hold = _hold(read_summary(run), run, live=False) if run.goal else None
        return common | _ended(run) | {"hold": hold}
    if status is None or not status.live:
        starting = status is not None and status.stage != "unresponsive"
        return common | {
            "phase": "starting" if starting else "silent",
            "headline": "Starting" if starting else "The run is not answering",
            "output": _output("unknown", "Output unknown", "no word from the run"),
        }
    phase = status.stage if status.stage in ("paused", "stopping") else "running"
    phase = "pausing" if phase == "running" and status.paused else phase
    failure = standing_failure(run)
    if failure and failure.at >= since and phase != "stopping":
        common["failure"] = f"Attempt {failure.attempt} does not count. {sentence(failure.reason)}"
    state = common | {
        "phase": phase,
        "headline": _headline(status, phase),
        "detail": status.message or _progress(status),
        "progress": status.completed / max(status.planned, 1),
        "output": _live_output(status),
        "actors": [[a.role, a.condition, a.restarts] for a in status.actors],
    }
    if status.hold and (summary := HoldSummary.model_validate(status.hold)).field:
        state["hold"], state["detail"] = (
            _hold(summary, run, live=True),
            hold_wording.held_for(summary),
        )
        state["progress"] = summary.held_s / (summary.goal.duration_s or math.inf)
        if phase != "stopping":
            state["headline"] = hold_wording.STATES[summary.field.state]
    return state


def _hold(summary: HoldSummary, run: Run, live: bool) -> dict[str, Any] | None:
    if summary.field is None:
        return None
    return {
        "tiles": hold_wording.tiles(summary, summary.field if live else None),
        "warnings": [f"{sentence(text)}." for text in summary.warnings],
        "video": summary.goal.frequency_hz is not None,
        "calibrates": run.cycles > 0,
        "revision": record_revision(run),
    }


def record_revision(run: Run) -> int:
    """Changes with each row of a hold's record."""
    path = run.path / FIELD
    return path.stat().st_size if path.exists() else 0


def revision(run: Run) -> int:
    """Changes when a failed attempt is recorded, and again when its picture follows."""
    failure = standing_failure(run)
    pictured = failure and (attempt_folder(run.path, failure.attempt) / PREVIEW).exists()
    return 2 * len(run.failures) + bool(pictured)


def _headline(status: Status, phase: str) -> str:
    if phase == "pausing":
        return "Pausing after this experiment"
    return _STAGES.get(status.stage, sentence(status.stage))


def _progress(status: Status) -> str:
    where = ", computing on the worker" if status.computing == "remote" else ""
    return f"{status.completed} of {status.planned} experiments done{where}"


def _live_output(status: Status) -> dict[str, str] | None:
    if status.output is None:
        return None
    if status.output == "off" and status.stage in ("paused", "stopping"):
        return _output("off", "Output off", "and stays off")
    if status.output == "off":
        return _output("between", "Output off", "about to switch on")
    if status.output != "on":
        return _output("unknown", "Output unknown", "not confirmed by the generator")
    for actor in status.actors:
        if isinstance(frequency_hz := actor.state.get("frequency_hz"), int | float):
            unit = quantity("frequency_hz", frequency_hz)
            return _output("on", "Output on", f"{frequency_hz / unit.scale:.4f} {unit.unit}")
    return _output("on", "Output on", "")


def _ended(run: Run) -> dict[str, Any]:
    ending = run.ending
    output: dict[str, str] | None = _output("unknown", "Output unknown", "check the generator")
    if ending is None:
        detail = "It can be carried on with levitune resume."
        output = output if run.has_output else None
        return {"phase": "failed", "headline": "Interrupted", "detail": detail, "output": output}
    if ending.output == "off":
        # This stays on the screen after the run, when the generator may be in use again.
        when = time.strftime("when the run ended, %H:%M", time.localtime(ending.at))
        output = _output("was-off", "Output was off", when)
    return {
        "phase": ending.outcome,
        "headline": sentence(ending.outcome),
        "detail": sentence(ending.reason),
        "output": None if ending.output is None else output,
    }


def _output(state: str, text: str, note: str) -> dict[str, str]:
    return {"state": state, "text": text, "note": note}
