"""Small pieces of layout that several figures share."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from levitune.figures.quantities import number

MAX_PANELS = 9
MANY_POINTS = 1500
"""Beyond this, markers go into a vector file as an image."""
_PANEL_HEIGHT_IN = 1.7


def reviewed(count: int) -> list[int]:
    """The experiments that get a panel each: all of them, or a spread that favours early ones."""
    if count <= MAX_PANELS:
        return list(range(1, count + 1))
    spread = np.geomspace(1, count, MAX_PANELS).round().astype(int)
    return [max(int(n), place) for place, n in enumerate(spread, start=1)]


def small_multiples(figure: Figure, count: int, **sharing: Any) -> list[Axes]:
    """`count` panels, three to a row, in a figure as tall as they need."""
    columns = min(count, 3)
    rows = math.ceil(count / columns)
    figure.set_figheight(0.6 + _PANEL_HEIGHT_IN * rows)
    panels: list[Axes] = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for index in range(count, len(panels)):
        panels[index].remove()
        panels[index - columns].tick_params(labelbottom=True)
    return panels[:count]


def log_scale(axes: Axes, low: float, high: float) -> None:
    """A logarithmic vertical axis with plain numbers, which also draw far faster than powers."""
    axes.set_yscale("log")
    axes.set_ylim(low, high)
    decades = math.log10(high / low)
    steps = (1,) if decades > 2.2 else (1, 2, 5) if decades > 0.8 else (1, 1.5, 2, 3, 5, 7)
    plain_ticks(axes.yaxis, LogLocator(subs=steps, numticks=8))


def plain_ticks(axis: Axis, locator: LogLocator) -> None:
    axis.set_major_locator(locator)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))


def legend_above(figure: Figure, panels: Iterable[Axes]) -> None:
    entries = {
        text: handle
        for axes in panels
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = len(entries) if len(entries) <= 5 else math.ceil(len(entries) / 2)
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside upper left", ncols=columns)
