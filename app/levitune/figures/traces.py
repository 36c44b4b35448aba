"""Each tracer's size against time, with its fit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from levitune.bayes.contract import Observation
from levitune.figures.panels import legend_above, reviewed, small_multiples
from levitune.figures.quantities import quantity
from levitune.figures.scene import Scene
from levitune.figures.style import palette
from levitune.levitation import views
from levitune.levitation.settings import CellSettings

_SIZE = "Change in size (px)"
_FITTED = ("good", "bound")
_MAX_POINTS = 20_000


def draw_latest(figure: Figure, scene: Scene) -> None:
    fits = _fits(scene, scene.observations[-1])
    parts = {
        "Fall, with the field off": fits[fits.time_s < 0],
        f"Probe at {_frequency(scene.observations[-1])}": fits[fits.time_s >= 0],
    }
    parts = {title: rows for title, rows in parts.items() if len(rows)}
    ratios = [1, 1.9][-len(parts) :]
    panels = figure.subplots(1, len(parts), sharey=True, squeeze=False, width_ratios=ratios)[0]
    for axes, (title, rows) in zip(panels, parts.items(), strict=True):
        _draw_traces(axes, rows)
        axes.set(title=title, xlabel="Time (s)")
    panels[0].set_ylabel(_SIZE)
    colours = palette()
    panels[0].plot([], "o", color=colours.muted, markersize=2.5, label="Measured")
    panels[0].plot([], color=colours.muted, label="Fit, one colour to a tracer")
    aside = fits[~fits.status.isin(_FITTED)].drop_duplicates("particle").status.value_counts()
    if len(aside):
        reasons = ", ".join(f"{count} {status}" for status, count in aside.items())
        panels[0].plot([], "--", color=colours.bad, label=f"Set aside: {reasons}")
    legend_above(figure, panels)


def draw_all(figure: Figure, scene: Scene) -> None:
    numbers = reviewed(len(scene.observations))
    panels = small_multiples(figure, len(numbers), sharey=True)
    for n, axes in zip(numbers, panels, strict=True):
        observation = scene.observations[n - 1]
        fits = _fits(scene, observation)
        _draw_traces(axes, fits[fits.time_s >= 0], marker_area=2)
        axes.set_title(f"{n}: {_frequency(observation)}, {fits.particle.nunique()} tracers")
        axes.locator_params(nbins=4)
    figure.supxlabel("Time (s)")
    figure.supylabel(_SIZE)


def _fits(scene: Scene, observation: Observation) -> pd.DataFrame:
    """Beads differ in size by more than depth changes it, so each fit is shifted to start at 0."""
    given = {
        key: value for key, value in scene.settings.items() if key in CellSettings.model_fields
    }
    fits = views.trace_fits(CellSettings.model_validate(given), observation)
    fits = fits.sort_values(["particle", "time_s"])
    start = fits.groupby("particle").fit_px.transform("first")
    return fits.assign(
        size_px=fits.size_px - start,
        fit_px=fits.fit_px - start,
        order=pd.factorize(fits.particle)[0],
    )


def _frequency(observation: Observation) -> str:
    frequency_hz = observation.setting["frequency_hz"]
    unit = quantity("frequency_hz", frequency_hz)
    return f"{frequency_hz / unit.scale:.5g} {unit.unit}"


def _draw_traces(axes: Axes, fits: pd.DataFrame, marker_area: float = 5) -> None:
    colours = palette()
    series = np.array(colours.series)[fits.order.to_numpy() % len(colours.series)]
    fitted = fits.status.isin(_FITTED).to_numpy()
    colour = np.where(fitted, series, colours.bad)
    time_s, size_px = fits.time_s.to_numpy(), fits.size_px.to_numpy()
    every = 1 + len(fits) // _MAX_POINTS
    for shade in np.unique(colour):
        rows = np.flatnonzero(colour == shade)[::every]
        style = {"markersize": marker_area**0.5, "markeredgewidth": 0, "alpha": 0.45}
        axes.plot(time_s[rows], size_px[rows], "o", color=shade, rasterized=True, **style)
    firsts = np.unique(fits.order.to_numpy(), return_index=True)[1]
    if len(firsts):
        curves = np.split(fits[["time_s", "fit_px"]].to_numpy(), firsts[1:])
        dashes = ["-" if good else "--" for good in fitted[firsts]]
        axes.add_collection(
            LineCollection(curves, colors=colour[firsts], linestyles=dashes, linewidths=0.8)
        )
    axes.grid(axis="y")
