"""Calibrations side by side: their curves overlaid, and each parameter with its interval."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from levitune.bayes.contract import Estimate
from levitune.figures.quantities import label, literal, quantity
from levitune.figures.scene import Scene
from levitune.figures.style import new_figure, palette, save, themed
from levitune.levitation import views
from levitune.resonance.settings import PARAMETERS

Named = Mapping[str, Mapping[str, Estimate]]
_REACH_HALF_WIDTHS, _CURVES, _LONGEST_NAME = 3.5, 300, 28


def save_comparison(
    named: Named, scenes: Sequence[Scene], factors: Sequence[float], path: Path
) -> None:
    with themed():
        rows_in = 0.7 + 0.2 * len(named)
        figure = new_figure(height_in=3.1 + rows_in)
        grid = figure.add_gridspec(2, height_ratios=[3.1, rows_in])
        above, below = map(figure.add_subfigure, (grid[0], grid[1]))
        colours = [colour for colour, _ in zip(cycle(palette().series), named, strict=False)]
        _draw_curves(above.subplots(), named, scenes, factors, colours)
        panels = below.subplots(1, len(PARAMETERS), sharey=True)
        for axes, name in zip(panels, PARAMETERS, strict=True):
            _draw_intervals(axes, name, [found[name] for found in named.values()], colours)
        names = [n if len(n) <= _LONGEST_NAME else f"…{n[1 - _LONGEST_NAME :]}" for n in named]
        panels[0].set_yticks(range(len(names)), [literal(name) for name in names])
        for text, colour in zip(panels[0].get_yticklabels(), colours, strict=True):
            text.set_color(colour)
        panels[0].set_ylim(len(names) - 0.5, -0.5)
        save(figure, path)


def _draw_curves(
    axes: Axes, named: Named, scenes: Sequence[Scene], factors: Sequence[float], colours: list[str]
) -> None:
    detuning = np.linspace(-_REACH_HALF_WIDTHS, _REACH_HALF_WIDTHS, 141)
    unit = quantity("frequency_hz", max(found["resonance_hz"].median for found in named.values()))
    for found, scene, factor, colour in zip(named.values(), scenes, factors, colours, strict=True):
        frequency_hz = found["resonance_hz"].median + found["half_width_hz"].median * detuning
        curves = factor * views.rate_curves(scene.posterior, frequency_hz, _CURVES)
        low, middle, high = np.quantile(curves, [0.05, 0.5, 0.95], axis=0)
        axes.fill_between(
            frequency_hz / unit.scale, low, high, color=colour, alpha=0.2, linewidth=0
        )
        axes.plot(frequency_hz / unit.scale, middle, color=colour)
    axes.set(xlabel=unit.label, ylabel=label("rate_per_s"), ylim=(0, None))
    axes.set_title("Medians and 90% intervals")
    axes.grid(axis="y")


def _draw_intervals(axes: Axes, name: str, found: list[Estimate], colours: list[str]) -> None:
    unit = quantity(name, found[0].median)
    axes.axvspan(found[0].q05 / unit.scale, found[0].q95 / unit.scale, color=palette().grid)
    for row, (each, colour) in enumerate(zip(found, colours, strict=True)):
        axes.plot([each.q05 / unit.scale, each.q95 / unit.scale], [row, row], color=colour)
        axes.plot(each.median / unit.scale, row, "o", color=colour)
    axes.set_xlabel(unit.label)
    axes.locator_params(axis="x", nbins=3)
    axes.tick_params(axis="y", length=0)
