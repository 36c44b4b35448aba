"""The figures of each kind of experiment, and drawing one of them."""

import importlib
from pathlib import Path

from matplotlib.figure import Figure

from levitune.figures.scene import Plot, Scene
from levitune.figures.style import Theme, encode, new_figure, save, themed

_MODULES = {"levitation": "levitune.figures.levitation", "orbit": "levitune.figures.orbit"}
_ANY_MODEL = "levitune.figures.model"


def plots(scene: Scene) -> list[Plot]:
    """The figures that this scene has. The first is its summary."""
    modules = (_MODULES.get(scene.kind, _ANY_MODEL), "levitune.figures.common")
    offered = [plot for name in modules for plot in importlib.import_module(name).PLOTS]
    return [plot for plot in offered if plot.applies(scene)]


def draw(plot: Plot, scene: Scene, theme: Theme = "light") -> Figure:
    with themed(theme):
        figure = new_figure(*plot.size_in)
        plot.draw(figure, scene)
    return figure


def render(
    plot: Plot, scene: Scene, file_format: str, theme: Theme = "light", dpi: float = 200
) -> bytes:
    with themed(theme):
        return encode(draw(plot, scene, theme), file_format, dpi)


def save_summary(scene: Scene, path: Path) -> None:
    """Save the one figure that shows the answer, as SVG, PDF or PNG by the name's ending."""
    with themed():
        save(draw(plots(scene)[0], scene), path)
