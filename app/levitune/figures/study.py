"""Figures of a study: error and coverage for each strategy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import bdtr

from levitune.figures.panels import legend_above, log_scale, small_multiples
from levitune.figures.quantities import label, literal, quantity
from levitune.figures.style import new_figure, palette, save, themed
from levitune.study.strategies import TITLES
from levitune.study.summary import Curves, Summary

_MOST_PARAMETERS = 12


def save_figures(summary: Summary, directory: Path) -> None:
    drawings = {"error": draw_error, "parameters": draw_parameters, "coverage": draw_coverage}
    with themed():
        for name, draw in drawings.items():
            figure = new_figure(height_in=3.2)
            draw(figure, summary)
            save(figure, directory / f"{name}.png")


def draw_error(figure: Figure, summary: Summary) -> None:
    """The overall error against experiments and against rig time, with its bootstrap band."""
    panels = figure.subplots(1, 2 if summary.clock else 1, sharey=True, squeeze=False)[0]
    limits = []
    for look, curves in _series(summary):
        value, low, high = np.array([(r.value, r.low, r.high) for r in curves.relative_error]).T
        limits += [low.min(), high.max()]
        for axes, x in zip(panels, (range(len(value)), curves.elapsed_s), strict=False):
            axes.fill_between(x, low, high, color=look["color"], alpha=0.12, linewidth=0)
            axes.plot(x, value, **look)
    for axes in panels:
        axes.axhline(1, color=palette().muted, linewidth=0.5)
        axes.margins(x=0)
    _count_experiments(panels[0])
    if summary.clock:
        panels[1].set_xlabel(label(summary.clock))
    strategy, reference = next(iter(summary.strategies.items()))
    panels[0].set_ylabel(f"Error, relative to {TITLES[strategy]} after {reference.experiments}")
    log_scale(panels[0], min(limits) / 1.2, max(limits) * 1.2)
    legend_above(figure, panels)


def draw_parameters(figure: Figure, summary: Summary) -> None:
    """The median absolute error of each parameter."""
    for axes, name in _panels(figure, summary):
        errors = np.concatenate([curves.error[name] for curves in summary.strategies.values()])
        errors = errors[errors > 0] if errors.any() else np.ones(1)
        shown = quantity(name, float(np.median(errors)))
        scale, unit = (0.01, "%") if name in summary.logarithmic else (shown.scale, shown.unit)
        for look, curves in _series(summary):
            axes.plot(np.array(curves.error[name]) / scale, **look)
        axes.set_ylabel(f"Median error ({unit})" if unit else "Median error")
        log_scale(axes, errors.min() / scale / 1.3, errors.max() / scale * 1.3)
    legend_above(figure, figure.axes)


def draw_coverage(figure: Figure, summary: Summary) -> None:
    """How often the 90% interval holds the truth, against the scatter that chance explains."""
    chance = bdtr(np.arange(summary.cells + 1), summary.cells, 0.9)
    low, high = np.searchsorted(chance, [0.025, 0.975]) / summary.cells
    for axes, name in _panels(figure, summary):
        axes.axhspan(low, high, color=palette().grid, linewidth=0, label="90%, within chance")
        for look, curves in _series(summary):
            axes.plot(curves.coverage[name], **look)
        axes.set(ylim=(0, 1.03), ylabel="Holds the truth")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(figure, figure.axes)


def _series(summary: Summary) -> Iterator[tuple[dict[str, Any], Curves]]:
    """A strategy has the same look in every study. Dashes keep lines that coincide visible."""
    for strategy, curves in summary.strategies.items():
        place = list(TITLES).index(strategy)
        look = {"color": palette().series[place], "linestyle": ("-", "--", "-.", ":")[place]}
        yield {**look, "label": TITLES[strategy]}, curves


def _panels(figure: Figure, summary: Summary) -> list[tuple[Axes, str]]:
    names = list(next(iter(summary.strategies.values())).error)[:_MOST_PARAMETERS]
    if len(names) == 4:
        figure.set_figheight(4.8)
        panels = list(figure.subplots(2, 2).flat)
    else:
        panels = small_multiples(figure, len(names))
        figure.set_figheight(figure.get_figheight() + 0.6)
    for axes, name in zip(panels, names, strict=True):
        axes.set_title(literal(quantity(name).title))
        axes.margins(x=0)
        _count_experiments(axes)
    return list(zip(panels, names, strict=True))


def _count_experiments(axes: Axes) -> None:
    axes.set_xlabel("Experiments")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
