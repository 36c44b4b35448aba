"""Rate against frequency: the posterior, its data, and what another experiment is worth."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from levitune.base.values import Floats
from levitune.figures.panels import (
    MANY_POINTS,
    legend_above,
    log_scale,
    reviewed,
    small_multiples,
)
from levitune.figures.quantities import Quantity, label, quantity
from levitune.figures.scene import Scene
from levitune.figures.style import palette
from levitune.figures.utility import draw_utility
from levitune.levitation import views

_CURVES = 40
_CROWD = 400
_CLOSE_UP_HALF_WIDTHS = 3.0


def draw_resonance(figure: Figure, scene: Scene) -> None:
    band, unit = _band(scene)
    close_up = _close_up(scene, band)
    layout = [["band", "peak"], ["gain", "peak"]] if close_up else [["band"], ["gain"]]
    panels = figure.subplot_mosaic(
        layout,  # type: ignore[arg-type]
        height_ratios=[3, 1],
        width_ratios=[1.9, 1] if close_up else [1],
    )
    rates = _rates(scene)
    whole, gain = panels["band"], panels["gain"]
    log_scale(whole, *_draw_rates(whole, scene, rates, band, unit))
    whole.set_ylabel(label("rate_per_s"))
    whole.tick_params(labelbottom=False)
    gain.sharex(whole)
    draw_utility(gain, scene.proposal, "frequency_hz", unit)
    _mark_next(whole, scene, unit)
    if close_up:
        peak = panels["peak"]
        _, top = _draw_rates(peak, scene, rates, close_up, unit, margin=1.08)
        top = min(top, 3 * scene.result.parameters["peak_rate_per_s"].q95)
        peak.set(ylim=(0, top), xlabel=unit.label, title="Around the peak")
        peak.locator_params(axis="x", nbins=4)
        whole.set_title("The whole band")
        _mark_next(peak, scene, unit)
    figure.align_ylabels([whole, gain])
    legend_above(figure, [whole])


def draw_sequence(figure: Figure, scene: Scene) -> None:
    assert scene.earlier is not None
    band, unit = _band(scene)
    steps = reviewed(len(scene.observations))
    panels = small_multiples(figure, len(steps), sharex=True, sharey=True)
    for step, axes in zip(steps, panels, strict=True):
        then = scene.earlier(step)
        low, high = _draw_rates(axes, then, _rates(then), band, unit, curves=_CURVES // 2)
        _mark_next(axes, then, unit)
        axes.set_title(f"After experiment {step}")
        axes.locator_params(axis="x", nbins=5)
    log_scale(panels[-1], low, high)
    figure.supxlabel(unit.label)
    figure.supylabel(label("rate_per_s"))


def _band(scene: Scene) -> tuple[tuple[float, float], Quantity]:
    low, high = scene.settings["search"]["band_hz"]
    return (low, high), quantity("frequency_hz", high)


def _rates(scene: Scene) -> pd.DataFrame | None:
    return views.referred_rates(scene.posterior) if scene.observations else None


def _close_up(scene: Scene, band: tuple[float, float]) -> tuple[float, float] | None:
    """The frequencies around the peak, once it is known where that is."""
    found = scene.result.parameters
    if not (scene.observations and found) or scene.result.hypotheses.get("no_peak", 0.0) > 0.5:
        return None
    centre, reach = found["resonance_hz"], _CLOSE_UP_HALF_WIDTHS * found["half_width_hz"].median
    if centre.q95 - centre.q05 > reach or 4 * reach > band[1] - band[0]:
        return None
    return centre.median - reach, centre.median + reach


def _draw_rates(
    axes: Axes,
    scene: Scene,
    rates: pd.DataFrame | None,
    span_hz: tuple[float, float],
    unit: Quantity,
    curves: int = _CURVES,
    margin: float = 1.6,
) -> tuple[float, float]:
    """Returns limits that hold the curves and the measured rates. Outliers do not stretch them."""
    frequency_hz = _frequencies(scene, span_hz)
    drawn = views.rate_curves(scene.posterior, frequency_hz, curves)
    lines = np.stack(np.broadcast_arrays(frequency_hz / unit.scale, drawn), axis=-1)
    colour = palette().model
    axes.add_collection(LineCollection(list(lines), colors=colour, alpha=0.26, linewidths=0.8))
    axes.plot([], color=colour, label="Posterior draws" if scene.observations else "Prior draws")
    low, high = np.quantile(drawn.min(axis=1), 0.1), np.quantile(drawn.max(axis=1), 0.95)
    if rates is not None:
        rates = rates[rates.frequency_hz.between(*span_hz)]
        used = rates.rate_per_s[rates.status.isin(["good", "bound"])]
        low, high = np.min([low, *used]), np.max([high, *used])
        in_sight = rates.rate_per_s.between(low / margin, high * margin)
        _draw_tracers(axes, rates[in_sight], unit, len(scene.observations))
    padding = 0.015 * (span_hz[1] - span_hz[0])
    axes.set_xlim((span_hz[0] - padding) / unit.scale, (span_hz[1] + padding) / unit.scale)
    axes.grid(axis="y")
    return float(low) / margin, float(high) * margin


def _frequencies(scene: Scene, span_hz: tuple[float, float]) -> Floats:
    """Dense at the peak, which may be far narrower than the band."""
    found = scene.result.parameters
    if not found:
        return np.linspace(*span_hz, 400)
    near = found["resonance_hz"].median + found["half_width_hz"].median * np.linspace(-4, 4, 65)
    return np.union1d(np.linspace(*span_hz, 200), near.clip(*span_hz))


def _draw_tracers(axes: Axes, rates: pd.DataFrame, unit: Quantity, latest: int) -> None:
    colours = palette()
    good, bound = rates.status == "good", rates.status == "bound"
    newest = rates.experiment == latest
    groups = (
        (good & ~newest, "Tracers", "o", colours.ink, colours.ink),
        (good & newest, f"Experiment {latest}", "o", colours.good, colours.good),
        (bound, "Limit only", "o", colours.muted, "none"),
        (~good & ~bound, "Set aside", "x", colours.bad, "none"),
    )
    for chosen, name, marker, edge, face in groups:
        if chosen.any():
            # A crowd fades and goes behind the curves, which it would otherwise bury.
            crowded = chosen.sum() > _CROWD
            axes.plot(
                rates.frequency_hz[chosen].to_numpy() / unit.scale,
                rates.rate_per_s[chosen].to_numpy(),
                marker,
                label=name,
                markersize=2.4 if crowded else 3.2,
                markeredgewidth=0 if face == edge else 0.8,
                markeredgecolor=edge,
                markerfacecolor=face,
                alpha=0.25 if crowded else 0.75,
                zorder=1 if crowded else 3,
                rasterized=bool(chosen.sum() > MANY_POINTS),
            )


def _mark_next(axes: Axes, scene: Scene, unit: Quantity) -> None:
    chosen = scene.proposal.setting["frequency_hz"] / unit.scale
    axes.axvline(chosen, color=palette().choice, linestyle="--", linewidth=1, label="Next choice")
