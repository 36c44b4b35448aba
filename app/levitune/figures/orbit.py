"""The figures of an orbit."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from levitune.figures.orbit_panels import (
    draw_folded,
    draw_forecast,
    draw_gain,
    draw_periodogram,
    draw_residuals,
    draw_timeline,
)
from levitune.figures.orbit_view import View
from levitune.figures.panels import legend_above
from levitune.figures.quantities import label
from levitune.figures.scene import Plot, Scene
from levitune.figures.style import palette

_MOST_CYCLES = 5
_SLIVER = 0.12  # of a time axis


def draw_orbit(figure: Figure, scene: Scene) -> None:
    view = View(scene)
    count, last = view.planets, ["scan" if _has_periodogram(scene) else "gain", "gain"]
    if count == 1:
        layout, heights = [["0", "0"], ["rest", "rest"]], [3.0, 1.0]
    else:
        names = [*map(str, range(count)), "rest", "rest"]
        layout = [names[row : row + 2] for row in range(0, count + 1, 2)]
        heights = [2.0] * math.ceil(count / 2) + [1.1] * (1 - count % 2)
        figure.set_figheight(2.6 + 0.95 * sum(heights))
    layout.append(last)
    panels = figure.subplot_mosaic(layout, height_ratios=[*heights, 1.5])  # type: ignore[arg-type]
    fold, rest = panels["0"], panels["rest"]
    if view.likely:
        for planet in range(count):
            draw_folded(panels[str(planet)], view, planet)
    else:
        rest.sharex(fold)
        draw_timeline(fold, view)
        fold.set_title("Probably no planet, so nothing is folded")
        fold.tick_params(labelbottom=False)
    if count == 1 and view.likely:
        rest.sharex(fold)
        draw_residuals(rest, view, view.phase(0, view.data.time_d))
        rest.set_xlabel(fold.get_xlabel())
        fold.set_xlabel("")
        fold.tick_params(labelbottom=False)
    else:
        draw_residuals(rest, view, view.data.time_d - view.zero_d)
        rest.set_xlabel(view.time_label)
    if _has_periodogram(scene):
        draw_periodogram(panels["scan"], view)
    draw_gain(panels["gain"], view, view.close_up_d)
    figure.align_ylabels()
    legend_above(figure, panels.values())


def draw_schedule(figure: Figure, scene: Scene) -> None:
    """Where the orbits or the times on offer are too fine for one axis, add a close-up."""
    view = View(scene)
    wide = np.ptp(view.offered_d) > _SLIVER * np.ptp(view.whole_d)
    layout = [["all"], ["all gain"]]
    if apart := bool(view.too_fast) or not wide:
        more = wide and np.ptp(view.close_up_d) < np.ptp(view.offered_d)
        layout = [["all", "near"], ["all gain" if more else "all", "near gain"]]
    panels = figure.subplot_mosaic(layout, height_ratios=[3, 1])  # type: ignore[arg-type]
    draw_timeline(panels["all"], view)
    panels["all"].set_xlabel(view.time_label)
    if apart:
        draw_forecast(panels["near"], view)
    for name, limits in (("all", view.offered_d), ("near", view.close_up_d)):
        if gain := panels.get(f"{name} gain"):
            gain.sharex(panels[name])
            draw_gain(gain, view, limits)
            gain.set_title("")
            panels[name].set_xlabel("")
            panels[name].tick_params(labelbottom=False)
    panels["all"].locator_params(axis="x", nbins=5 if apart else 8)
    figure.align_ylabels()
    legend_above(figure, panels.values())


def draw_history(figure: Figure, scene: Scene) -> None:
    view, axes = View(scene), figure.subplots()
    draw_residuals(axes, view, view.data.time_d - view.zero_d)
    axes.set_xlabel(view.time_label)
    legend_above(figure, [axes])


def draw_cycles(figure: Figure, scene: Scene) -> None:
    """A row for each cycle: observation and design on the left, inference on the right."""
    assert scene.earlier is not None
    numbers = _cycles(scene)
    figure.set_figheight(0.7 + 1.85 * len(numbers))
    grid = figure.add_gridspec(
        2 * len(numbers), 3, width_ratios=[2.6, 1, 1], height_ratios=[2.4, 1] * len(numbers)
    )
    tops: list[Axes] = []
    axis_d = float(np.ptp(View(scene).whole_d))
    for row, count in enumerate(numbers):
        view, last = View(scene.earlier(count)), row == len(numbers) - 1
        timeline = figure.add_subplot(grid[2 * row, 0], sharex=tops[0] if row else None)
        gain = figure.add_subplot(grid[2 * row + 1, 0], sharex=timeline)
        draw_timeline(timeline, view)
        draw_gain(gain, view, view.offered_d, axis_d)
        less = f", {view.removed}" if view.too_fast else ""
        timeline.set_title(f"Cycle {count - _setup(scene) + 1}: {count} observations{less}")
        timeline.tick_params(labelbottom=False)
        gain.set(ylabel="Gain\n(bits)", xlabel=view.time_label if last else "")
        gain.tick_params(labelbottom=last)
        tops.append(timeline)
        for column, name in enumerate(("eccentricity", "semi_amplitude_m_s"), start=1):
            shared = dict.fromkeys(("sharex", "sharey"), tops[column] if row else None)
            cloud = figure.add_subplot(grid[2 * row : 2 * row + 2, column], **shared)
            x, y = view.curves.period_d[0], getattr(view.curves, name)[0]
            cloud.plot(x, y, "o", color=palette().model, ms=1.6, mew=0, alpha=0.4, rasterized=True)
            if not row:
                cloud.set(xlim=_limits(x), ylim=_limits(y))
                cloud.set_xscale("log" if x.max() > 20 * x.min() else "linear")
                tops.append(cloud)
            cloud.set(ylabel=label(name), xlabel="Period (d)" if last else "")
    figure.align_ylabels()
    legend_above(figure, [timeline, gain])


def _limits(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values, [0.002, 0.99])
    return max(low - 0.1 * (high - low), 0.9 * low), high + 0.25 * (high - low)


def _setup(scene: Scene) -> int:
    return max(int(scene.settings["schedule"]["setup_observations"]), 1)


def _cycles(scene: Scene) -> list[int]:
    """The numbers of observations from the end of the set-up on, thinned if there are many."""
    first, last = _setup(scene), len(scene.observations)
    count = min(max(last - first + 1, 0), _MOST_CYCLES)
    return [round(n) for n in np.linspace(first, last, count)]


def _has_periodogram(scene: Scene) -> bool:
    return "scan_period_d" in scene.posterior.detail


def _can_be_folded(scene: Scene) -> bool:
    return sum(len(each.table["time_d"]) for each in scene.observations) > 3


def _is_a_table(scene: Scene) -> bool:
    return len(scene.observations) == 1 and _can_be_folded(scene)


_ORBIT = (
    "orbit",
    "Orbit",
    "Each planet folded at its most probable period, less the other planets, any trend and each "
    "instrument's offset. Error bars include the jitter. Below are rough odds for each planet and "
    "for one more, at each period, and what the next observation is expected to teach.",
    draw_orbit,
)

PLOTS = (
    Plot(*_ORBIT, applies=_is_a_table, size_in=(7.0, 6.2)),
    Plot(
        "schedule",
        "Velocities and the next observation",
        "The velocities, and the range of curves that fit them, less any planet that is too fast "
        "for that scale. An observation teaches most where those curves disagree most.",
        draw_schedule,
    ),
    Plot(*_ORBIT, applies=lambda s: _can_be_folded(s) and not _is_a_table(s), size_in=(7.0, 6.2)),
    Plot(
        "cycles",
        "Observation, inference and design",
        "Each cycle after the set-up: the data and predictions, the expected gain that chose the "
        "next time (its crests, if it swings too fast to follow), and draws of the strongest "
        "planet, on the first cycle's axes.",
        draw_cycles,
        applies=lambda scene: scene.earlier is not None and len(_cycles(scene)) > 1,
        live=False,
    ),
    Plot(
        "residuals",
        "Residuals",
        "What the planets and any trend leave unexplained.",
        draw_history,
        applies=_can_be_folded,
        size_in=(7.0, 2.6),
    ),
)
