"""A hold in words, for the terminal, the live page and the report."""

from levitune.figures.quantities import number
from levitune.records.field import FieldRow, HoldSummary

TITLE = "The field"
CAPTION = (
    "Each estimate is the one made at the time, with its 90% interval. That of the energy includes "
    "the materials' uncertainty. Each probe switches the field off for a few seconds."
)
STATES = {
    "searching": "Searching for the resonance",
    "following": "Holding on resonance",
    "unsure": "Holding, unsure of the resonance",
    "blind": "Holding blind",
    "fixed": "Driving at a given frequency",
    "release": "Released for a probe",
    "probe": "Probing",
    "paused": "Paused",
    "off": "Off",
    "unknown": "Not known",
}


def clock(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"


def held_for(summary: HoldSummary) -> str:
    duration_s = summary.goal.duration_s
    return clock(summary.held_s) + (f" of {clock(duration_s)}" if duration_s else "")


def field_line(row: FieldRow) -> str:
    parts = [f"{clock(row.time_s)}  {STATES[row.state]}"]
    if row.frequency_hz and row.amplitude_vpp:
        parts.append(f"{row.frequency_hz / 1e6:.4f} MHz, {row.amplitude_vpp:.3g} Vpp")
    if row.energy_j_m3:
        parts.append(f"{number(row.energy_j_m3, 3)} J/m³")
    return "  ".join(parts)


def tiles(summary: HoldSummary, row: FieldRow | None) -> list[tuple[str, str, str]]:
    """Titles, values and remarks, with this row's field if the output is on in it."""
    target, shown = summary.goal.target, []
    wanted = (
        f"{target.amplitude_vpp:g} Vpp" if target.amplitude_vpp else f"{target.energy_j_m3:g} J/m³"
    )
    if row and row.frequency_hz and row.amplitude_vpp:
        drive = f"{row.frequency_hz / 1e6:.4f} MHz"
        shown.append(("Drive", drive, f"{row.amplitude_vpp:.3g} Vpp"))
    if row and row.energy_j_m3 and row.energy_q05_j_m3 and row.energy_q95_j_m3:
        low, high = (number(end, 3) for end in (row.energy_q05_j_m3, row.energy_q95_j_m3))
        shown.append(
            ("Energy density", f"{number(row.energy_j_m3, 3)} J/m³", f"90%: {low} to {high}")
        )
    if row and row.resonance_hz and row.resonance_q05_hz and row.resonance_q95_hz:
        interval = f"90%: {row.resonance_q05_hz / 1e6:.4f} to {row.resonance_q95_hz / 1e6:.4f}"
        shown.append(("Resonance", f"{row.resonance_hz / 1e6:.4f} MHz", interval))
    blind = f", blind for {clock(summary.blind_s)}" * bool(summary.blind_s)
    shown.append(("Held", held_for(summary), f"for a target of {wanted}{blind}"))
    share = f"{summary.probing_s / (summary.held_s or 1):.1%} of the time"
    breaks = f", and {summary.breaks} other break{'s' * (summary.breaks > 1)}" * bool(
        summary.breaks
    )
    if not summary.goal.frequency_hz:
        shown.append(("Probes", str(summary.probes), share + breaks))
    return shown
