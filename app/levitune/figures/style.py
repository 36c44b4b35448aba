"""One look for every figure, in light and dark, and the files that figures are saved as."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from levitune.base.errors import InputError

Theme = Literal["light", "dark"]
FORMATS = ("svg", "pdf", "png")
PAGE_WIDTH_IN = 7.0
"""Two columns of a journal."""


@dataclass(frozen=True)
class Palette:
    """Colours by meaning. They stay apart under the common kinds of colour blindness."""

    paper: str
    ink: str
    """Text, and data where there is one series."""
    muted: str
    """What is there for context."""
    grid: str
    model: str
    """Posterior curves and bands."""
    choice: str
    """Utility, the next experiment and the newest data."""
    good: str
    bad: str
    """Rejected data and failed checks."""
    series: tuple[str, ...]


PALETTES: dict[Theme, Palette] = {
    "light": Palette(
        *("#ffffff", "#1c2330", "#6b7585", "#e6e9ee", "#5b52c9", "#c46a00", "#0a7f62", "#c62f45"),
        series=("#5b52c9", "#c46a00", "#0a7f62", "#2386c8", "#b8509a", "#7d7a1c", "#6b7585"),
    ),
    "dark": Palette(
        *("#181c24", "#e4e8ef", "#939db0", "#2a303c", "#a59dff", "#f2a93c", "#45cfa5", "#ff7386"),
        series=("#a59dff", "#f2a93c", "#45cfa5", "#62b9f2", "#eb93d0", "#cfcb62", "#939db0"),
    ),
}
_current: ContextVar[Palette] = ContextVar("palette", default=PALETTES["light"])


def palette() -> Palette:
    """The colours of the theme that is being drawn."""
    return _current.get()


@contextmanager
def themed(theme: Theme = "light") -> Iterator[None]:
    """Draw and save inside this block. The caller's own matplotlib settings are left alone."""
    token = _current.set(PALETTES[theme])
    try:
        with matplotlib.rc_context():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_parameters(palette()))
            yield
    finally:
        _current.reset(token)


def new_figure(width_in: float = PAGE_WIDTH_IN, height_in: float = 4.2) -> Figure:
    """A figure that needs no window and no pyplot."""
    return Figure(figsize=(width_in, height_in), layout="constrained")


def encode(figure: Figure, file_format: str, dpi: float = 200) -> bytes:
    """The same figure always gives the same bytes."""
    undated: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi=dpi, metadata=undated.get(file_format))
    return buffer.getvalue()


def format_of(path: Path) -> str:
    file_format = path.suffix.lower().removeprefix(".")
    if file_format not in FORMATS:
        raise InputError(f"{path}: a figure's name must end in .svg, .pdf or .png")
    return file_format


def save(figure: Figure, path: Path, dpi: float = 200) -> None:
    """Write SVG, PDF or PNG, by the name's ending."""
    content = encode(figure, format_of(path), dpi)
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _parameters(colours: Palette) -> dict[Any, Any]:
    return {
        "font.size": 9,
        "text.color": colours.ink,
        "figure.facecolor": colours.paper,
        "figure.titlesize": 10,
        "figure.labelsize": 9,
        "axes.facecolor": colours.paper,
        "axes.edgecolor": colours.muted,
        "axes.labelcolor": colours.ink,
        "axes.linewidth": 0.7,
        "axes.titlesize": 9,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.prop_cycle": cycler(color=colours.series),
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-5, 8),
        "grid.color": colours.grid,
        "grid.linewidth": 0.6,
        "lines.linewidth": 1.4,
        "lines.markersize": 4,
        "legend.frameon": False,
        "legend.fontsize": 8,
        "legend.handlelength": 1.4,
        "legend.handletextpad": 0.5,
        "legend.columnspacing": 1.3,
        "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
        "svg.hashsalt": "levitune",
        **{f"{axis}tick.color": colours.muted for axis in "xy"},
        **{f"{axis}tick.labelcolor": colours.ink for axis in "xy"},
        **{f"{axis}tick.labelsize": 8 for axis in "xy"},
    }
