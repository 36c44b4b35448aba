"""What the camera sees: the frame with its tracers marked, and an aid to focusing."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import CirclePolygon
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]
from numpy.typing import NDArray

from levitune.figures.quantities import literal
from levitune.figures.scene import Scene
from levitune.figures.style import palette
from levitune.records.preview import Mark, Preview

# These lie on the grey frame, which is the same in either theme.
_ACCEPTED = "#19e3a1"
_REJECTED = ("#ff4d67", "#ffb224", "#4db8ff", "#e07bff", "#fff04d")
_TREND_EXPERIMENTS = 20
_CLOSE_UPS = 3


def draw_camera(figure: Figure, scene: Scene) -> None:
    first = max(len(scene.previews) - _TREND_EXPERIMENTS, 0)
    recent = {n + 1: scene.previews[n] for n in range(first, len(scene.previews))}
    sharpness = {n: p.focus["sharpness"] for n, p in recent.items() if p and "sharpness" in p.focus}
    latest = recent[len(scene.previews)]
    assert latest is not None
    draw_frame(figure, latest, sharpness)
    if len(scene.previews) > len(scene.observations):
        figure.axes[0].set_title("The latest attempt, which failed", color=palette().bad)


def draw_frame(figure: Figure, preview: Preview, sharpness: dict[int, float] | None = None) -> None:
    """`sharpness` adds its trend, by experiment."""
    grid = figure.add_gridspec(3, 2, width_ratios=[1.65, 1], height_ratios=[1.1, 1, 1.15])
    view, key, close = (figure.add_subplot(cell) for cell in (grid[:, 0], grid[0, 1], grid[1, 1]))
    shades = _shades(preview.frame)
    view.imshow(preview.frame, interpolation_stage="data", **shades)
    _draw_marks(view, key, preview.marks)
    _draw_scale_bar(view, preview)
    _draw_close_ups(close, preview, shades)
    for axes in (view, key, close):
        axes.set_axis_off()
    if sharpness:
        _draw_trend(figure.add_subplot(grid[2, 1]), sharpness)


def _shades(frame: NDArray[Any]) -> dict[str, Any]:
    sparse = frame[:: 1 + frame.shape[0] // 512, :: 1 + frame.shape[1] // 512]
    low, high = np.quantile(sparse.astype(float), [0.0002, 0.9998])
    room = 0.15 * (high - low) or 1.0
    return {"cmap": "gray", "vmin": low - room, "vmax": high + room}


def _draw_marks(view: Axes, key: Axes, marks: Sequence[Mark]) -> None:
    by_reason: dict[str, list[Mark]] = defaultdict(list, {"": []})
    for mark in marks:
        by_reason[mark.rejected].append(mark)
    handles = []
    for index, (reason, group) in enumerate(sorted(by_reason.items())):
        colour = _REJECTED[(index - 1) % len(_REJECTED)] if reason else _ACCEPTED
        # Shape tells accepted from rejected as well as colour does.
        sides = 4 if reason else 40
        rings = [
            CirclePolygon((m.x_px, m.y_px), (2 if reason else 1.5) * m.radius_px, resolution=sides)
            for m in group
        ]
        for edge, width in (("#00000080", 2.4), (colour, 1.3)):
            layer = PatchCollection(rings, facecolor="none", edgecolor=edge, linewidth=width)
            view.add_collection(layer, autolim=False)
        text = literal(f"{len(group)} {reason or 'accepted'}")
        handles += key.plot(
            [], "D" if reason else "o", color=colour, mec="#00000080", ms=7, label=text
        )
    key.legend(handles=handles, loc="upper left", borderaxespad=0, fontsize=9).set_in_layout(False)


def _draw_scale_bar(view: Axes, preview: Preview) -> None:
    per_px, unit = (preview.pixel_um, "µm") if preview.pixel_um else (1.0, "px")
    longest = preview.frame.shape[1] * per_px / 4
    decade = 10 ** math.floor(math.log10(longest))
    length = max(step * decade for step in (1, 2, 2.5, 5) if step * decade <= longest)
    bar = AnchoredSizeBar(
        view.transData,
        length / per_px,
        f"{length:g} {unit}",
        "upper right",
        pad=0,
        borderpad=0,
        sep=3,
        frameon=False,
        color=palette().ink,
        # Under the frame, where it hides no tracer.
        bbox_to_anchor=(1, -0.02),
        bbox_transform=view.transAxes,
        size_vertical=preview.frame.shape[1] / 150,
        fontproperties=FontProperties(size=8),
    )
    view.add_artist(bar).set_clip_on(False)


def _draw_close_ups(axes: Axes, preview: Preview, shades: dict[str, Any]) -> None:
    """A few tracers, pixel by pixel, above the figures that say whether the light is right."""
    marks = sorted(preview.marks, key=lambda mark: bool(mark.rejected))[:_CLOSE_UPS]
    for index, mark in enumerate(marks):
        reach, x, y = math.ceil(1.4 * mark.radius_px), round(mark.x_px), round(mark.y_px)
        patch = preview.frame[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        axes.imshow(patch, extent=(index, index + 0.94, 0, 0.94), interpolation="nearest", **shades)
    axes.set(xlim=(0, _CLOSE_UPS), ylim=(-0.32, 0.94), title="Close up" if marks else "")
    shares = {"brightness": "Light {:.0%}", "saturated_fraction": "saturated {:.1%}"}
    words = [text.format(preview.focus[k]) for k, text in shares.items() if k in preview.focus]
    axes.text(0, -0.1, ", ".join(words), va="top", fontsize=8, color=palette().muted)


def _draw_trend(axes: Axes, sharpness: dict[int, float]) -> None:
    numbers, values = list(sharpness), np.array(list(sharpness.values()))
    relative = 100 * values / (values[0] or 1.0)
    axes.plot(numbers, relative, "o-", color=palette().model, markersize=3)
    axes.set(
        title=f"Sharpness (% of experiment {numbers[0]})",
        xlabel="Experiment",
        xlim=(numbers[0] - 0.5, max(numbers[-1], numbers[0] + 3) + 0.5),
        ylim=(min(70, relative.min() - 5), max(130, relative.max() + 5)),
    )
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.locator_params(axis="y", nbins=3)
    axes.grid(axis="y")
