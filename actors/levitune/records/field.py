"""A hold's record of the field, and what follows from it. Each row holds until the next."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError

from levitune.base.values import Value
from levitune.levitation.holding.values import Expected, Goal, Sight
from levitune.records import layout
from levitune.records.reader import Run

FieldState = Literal[Sight, "fixed", "release", "probe", "paused", "off", "unknown"]
HOLDING = ("following", "unsure", "blind", "fixed")
PROBING = ("release", "probe")
BROKEN_OFF = ("paused", "off", "unknown")


class FieldRow(Value):
    time_s: float
    """Rig time since the run began."""
    unix_time_s: float
    state: FieldState
    frequency_hz: float | None = None
    amplitude_vpp: float | None = None
    energy_j_m3: float | None = None
    energy_q05_j_m3: float | None = None
    energy_q95_j_m3: float | None = None
    energy_relative_sd: float | None = None
    resonance_hz: float | None = None
    resonance_q05_hz: float | None = None
    resonance_q95_hz: float | None = None
    temperature: float | None = None
    """As the thermometer gave it."""

    def expecting(self, expected: Expected | None) -> Self:
        if expected is None:
            return self
        energy, resonance = expected.energy_j_m3, expected.resonance_hz
        return self.model_copy(
            update={
                "energy_j_m3": energy.median,
                "energy_q05_j_m3": energy.q05,
                "energy_q95_j_m3": energy.q95,
                "energy_relative_sd": expected.energy_relative_sd,
                "resonance_hz": resonance.median,
                "resonance_q05_hz": resonance.q05,
                "resonance_q95_hz": resonance.q95,
            }
        )


class ProbeRow(Value):
    probe: int
    time_s: float
    """When its field came on."""
    frequency_hz: float
    amplitude_vpp: float
    release_s: float
    duration_s: float
    tracers: int | None = None
    """This and the rest are empty if the probe does not count."""
    rate_per_s: float | None = None
    log_sd: float | None = None
    limit: int | None = None


class Totals(Value):
    held_s: float = 0.0
    """With the probes, and without searches, pauses and other breaks."""
    probes: int = 0
    probing_s: float = 0.0
    blind_s: float = 0.0
    breaks: int = 0
    field: FieldRow | None = None
    """The latest."""

    @property
    def has_begun(self) -> bool:
        return bool(self.held_s or (self.field and self.field.state in HOLDING))

    def then(self, row: FieldRow) -> Self:
        state = self.field.state if self.field else "off"
        lasted_s = row.time_s - self.field.time_s if self.field else 0.0
        return self.model_copy(
            update={
                "held_s": self.held_s + lasted_s * (state in HOLDING + PROBING),
                "probes": self.probes + (row.state == "release"),
                "probing_s": self.probing_s + lasted_s * (state in PROBING),
                "blind_s": self.blind_s + lasted_s * (state == "blind"),
                "breaks": self.breaks
                + bool(self.field and state in BROKEN_OFF and row.state not in BROKEN_OFF),
                "field": row,
            }
        )


class HoldSummary(Totals):
    goal: Goal
    warnings: list[str] = Field(default_factory=list)
    """Those that stand at present."""
    adjusting: bool = False
    """The generator has yet to be set for this goal."""


def read_rows(path: Path) -> Iterator[FieldRow]:
    """From a run directory. A row that a crash has cut short is passed over."""
    with (
        suppress(FileNotFoundError),
        (path / layout.FIELD).open(encoding="utf-8", errors="replace", newline="") as file,
    ):
        for cells in csv.reader(line for line in file if line.endswith("\n")):
            with suppress(ValidationError, ValueError):
                named = zip(FieldRow.model_fields, cells, strict=True)
                yield FieldRow.model_validate({name: cell for name, cell in named if cell})


def read_totals(path: Path) -> Totals:
    totals = Totals()
    for row in read_rows(path):
        totals = totals.then(row)
    return totals


def read_summary(run: Run) -> HoldSummary:
    assert run.goal is not None
    return HoldSummary(goal=run.goal, **dict(read_totals(run.path)))
