"""The record of a hold's field against time."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from levitune.figures.panels import MANY_POINTS, legend_above
from levitune.figures.style import Theme, encode, new_figure, palette, themed
from levitune.records.field import BROKEN_OFF, HOLDING, FieldRow, read_rows

_IN_HOURS_FROM_S = 7200.0


def field_table(path: Path) -> pd.DataFrame:
    table = pd.DataFrame([dict(row) for row in read_rows(path)], columns=[*FieldRow.model_fields])
    return table.astype({name: float for name in table.columns if name != "state"})


def render_field(
    table: pd.DataFrame, file_format: str, theme: Theme = "light", dpi: float = 200
) -> bytes:
    with themed(theme):
        draw_field(figure := new_figure(height_in=4.8), table)
        return encode(figure, file_format, dpi)


def draw_field(figure: Figure, table: pd.DataFrame) -> None:
    colours = palette()
    unit, unit_s = ("h", 3600) if table.time_s.max() > _IN_HOURS_FROM_S else ("min", 60)
    time = (table.time_s / unit_s).to_numpy()
    # A probe is too brief to draw as a gap. A break is one, from the moment that it begins.
    drawn = table.state.isin(HOLDING + BROKEN_OFF).to_numpy()
    held, at = table[drawn].where(table.state.isin(HOLDING)), time[drawn]
    last_before_break = held.state.isna() & held.state.shift().notna()
    steps: dict[str, Any] = {"drawstyle": "steps-post", "color": colours.ink, "linewidth": 1}
    held = held.mask(last_before_break, held.shift(), axis=0)

    known = bool(held.resonance_hz.notna().any())
    panels = figure.subplots(2 + known, sharex=True, height_ratios=[3, 3, 1.6] if known else None)
    panels[0].plot(at, held.frequency_hz / 1e6, label="Drive", **steps)
    panels[0].set_ylabel("Frequency (MHz)")
    panels[-1].plot(at, held.amplitude_vpp, **steps)
    panels[-1].set(ylabel="Amplitude\n(Vpp)", xlabel=f"Time since the run began ({unit})")
    if known:
        band = held.resonance_q05_hz / 1e6, held.resonance_q95_hz / 1e6
        _band(panels[0], at, *band, label="90% interval")
        panels[1].plot(at, held.energy_j_m3, **steps)
        _band(panels[1], at, held.energy_q05_j_m3, held.energy_q95_j_m3)
        panels[1].set_ylabel("Energy density (J/m³)")
    if len(probes := table[table.state == "probe"]):
        style = {
            "color": colours.choice,
            "markersize": 2.5,
            "rasterized": len(probes) > MANY_POINTS,
        }
        panels[0].plot(
            probes.time_s / unit_s, probes.frequency_hz / 1e6, "o", label="Probe", **style
        )

    shaded = {
        "Searching": (("searching",), colours.good),
        "Unsure": (("unsure",), colours.choice),
        "Blind": (("blind",), colours.bad),
        "Off or not known": (BROKEN_OFF, colours.muted),
    }
    for label, (states, colour) in shaded.items():
        edges = np.flatnonzero(np.diff(np.r_[False, table.state.isin(states)[:-1], False]))
        spans = [(start, end - start) for start, end in time[edges].reshape(-1, 2)]
        for axes in panels if spans else ():
            across = axes.get_xaxis_transform()
            axes.broken_barh(spans, (0, 1), transform=across, color=colour, alpha=0.2, label=label)
    for axes in panels:
        axes.grid(axis="y")
    for axes in panels[1:]:
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    figure.align_ylabels()
    legend_above(figure, panels)


def _band(axes: Axes, time: np.ndarray, low: pd.Series, high: pd.Series, label: str = "") -> None:
    many = len(time) > MANY_POINTS
    colour = palette().model
    axes.fill_between(
        time, low, high, color=colour, alpha=0.25, lw=0, step="post", label=label, rasterized=many
    )
