"""The strength of the field across the view, and how well it is known."""

import numpy as np
from matplotlib.figure import Figure

from levitune.figures.quantities import label
from levitune.figures.scene import Scene
from levitune.levitation import views

_LEAST_RANGE_PERCENT = 10.0
"""An even field should look even, not be stretched until its noise fills the scale."""


def has_field(scene: Scene) -> bool:
    return bool(scene.observations) and views.field_map(scene.posterior) is not None


def draw_field(figure: Figure, scene: Scene) -> None:
    field = views.field_map(scene.posterior)
    assert field is not None
    tracers = views.tracer_rates(scene.posterior)
    tracers = tracers[tracers.status == "good"]
    # A tracer that was measured many times is marked about once.
    places = np.unique((tracers[["x_px", "y_px"]].dropna().to_numpy() / 2).round() * 2, axis=0)
    departure, sd = 100 * (field.relative_strength - 1), 100 * field.relative_sd
    reach = max(float(np.abs(departure).max()), _LEAST_RANGE_PERCENT)
    maps = (
        (departure, "Rate, relative to the mean", "RdBu_r", -reach, reach),
        (sd, "Its standard deviation", "Purples", 0, max(reach, float(sd.max()))),
    )
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (values, title, shades, low, high) in zip(panels, maps, strict=True):
        mesh = axes.pcolormesh(
            field.x_px, field.y_px, values, cmap=shades, vmin=low, vmax=high, shading="gouraud"
        )
        mesh.set_rasterized(True)
        axes.plot(*places.T, "o", markersize=3, color="black", markeredgecolor="white", mew=0.4)
        axes.set(title=title, xlabel=label("x_px"), aspect="equal")
        axes.yaxis.set_inverted(True)
        bar = figure.colorbar(mesh, cax=axes.inset_axes((1.04, 0, 0.045, 1)), format="%g%%")
        bar.outline.set_visible(False)  # type: ignore[operator]
    panels[0].set_ylabel(label("y_px"))
