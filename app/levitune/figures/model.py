"""The figures of a user's own model. They come from stored arrays, never from the user's code."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from levitune.figures.panels import MANY_POINTS, legend_above
from levitune.figures.quantities import quantity
from levitune.figures.scene import Plot, Scene
from levitune.figures.style import palette
from levitune.figures.utility import draw_utility

_MAX_SETTINGS = 3
_BAND = ("predicted_q05", "predicted_median", "predicted_q95")


def draw_fit(figure: Figure, scene: Scene) -> None:
    """One column for each setting that the candidates vary."""
    chosen, candidates = scene.proposal.setting, scene.proposal.utility
    varied = [key for key in chosen if key in candidates and np.ptp(candidates[key]) > 0]
    keys = (varied or list(chosen))[:_MAX_SETTINGS]
    panels = figure.subplots(
        2, len(keys), sharex="col", sharey="row", squeeze=False, height_ratios=[3, 1]
    )
    for key, (fit, gain) in zip(keys, panels.T, strict=True):
        values = candidates.get(key, np.array([chosen[key]]))
        unit = quantity(key, float(np.abs(values).max()))
        _draw_band(fit, scene, key, unit.scale, held=[name for name in varied if name != key])
        _draw_data(fit, scene, key, unit.scale)
        colour = palette().choice
        fit.axvline(chosen[key] / unit.scale, color=colour, ls="--", lw=1, label="Next choice")
        draw_utility(gain, scene.proposal, key, unit)
        fit.set_ylabel("Measured value")
        fit.grid(axis="y")
        if values.min() > 0 and values.max() > 20 * np.median(np.unique(values)) / 3:
            fit.set_xscale("log")
        for axes in (fit, gain):
            axes.label_outer()
    figure.align_ylabels()
    legend_above(figure, panels[0])


def _draw_band(axes: Axes, scene: Scene, key: str, scale: float, held: list[str]) -> None:
    candidates = scene.proposal.utility
    if _BAND[0] not in candidates or key not in candidates:
        return
    band = pd.DataFrame({name: candidates[name] for name in _BAND}, index=candidates[key] / scale)
    through = np.ones(len(band), dtype=bool)
    for name in held:
        through &= candidates[name] == scene.proposal.setting[name]
    band = band[through].sort_index()
    x, (low, median, high) = band.index.to_numpy(), band.to_numpy().T
    colour = palette().model
    name = "Prediction" if scene.observations else "Prior prediction"
    name += ", other settings as chosen next" if held else ""
    axes.plot(x, median, color=colour, label=name)
    axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0, label="90% interval")


def _draw_data(axes: Axes, scene: Scene, key: str, scale: float) -> None:
    colours, count = palette(), len(scene.observations)
    groups = (
        (range(count - 1), "Measured", colours.ink),
        (range(count)[-1:], f"Experiment {count}", colours.good),
    )
    for numbers, name, colour in groups:
        observations = [scene.observations[n] for n in numbers]
        points = [(o.setting[key], y) for o in observations for y in o.table.get("value", ())]
        if points:
            x, y = np.transpose(points)
            many = len(points) > MANY_POINTS
            axes.plot(x / scale, y, "o", color=colour, mew=0, ms=4.5, label=name, rasterized=many)


PLOTS = (
    Plot(
        "fit",
        "Data and prediction",
        "The measurements, and what the model now predicts. Below is what a measurement at each "
        "setting is expected to teach.",
        draw_fit,
    ),
)
