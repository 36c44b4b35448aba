"""Every figure and table as a file of its own, for a paper."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from levitune.base.errors import InputError
from levitune.figures import catalogue, hold_wording
from levitune.figures.hold import render_field
from levitune.figures.scene import Scene
from levitune.figures.style import FORMATS
from levitune.inputs.csv_file import csv_text
from levitune.records.files import Damaged
from levitune.records.outputs import remove_written, replacing, require_replaceable
from levitune.web.tables import Table, tables

_CAPTIONS = "levitune-captions.txt"
_PRINT_DPI = 300


def export(
    scene: Scene | None,
    directory: Path,
    formats: Sequence[str] = ("pdf",),
    say: Callable[[str], None] = lambda text: None,
    hold: pd.DataFrame | None = None,
) -> list[Path]:
    """Replaces the whole of an earlier export, and nothing else. `say` hears what is left out."""
    for unknown in set(formats) - set(FORMATS):
        raise InputError(f"figures cannot be exported as '{unknown}'; choose svg, pdf or png")
    figures: list[tuple[str, str, str, Callable[..., bytes]]] = []
    found: dict[str, Table] = {}
    if scene is not None:
        plots, found = catalogue.plots(scene), tables(scene)
        figures = [(p.name, p.title, p.caption, partial(catalogue.render, p, scene)) for p in plots]
    if hold is not None:
        figures.append(
            ("hold", hold_wording.TITLE, hold_wording.CAPTION, partial(render_field, hold))
        )
        found["hold"] = lambda: hold
    makers = {
        f"{name}.{ending}": partial(render, ending, dpi=_PRINT_DPI)
        for name, _, _, render in figures
        for ending in formats
    } | {f"{name}.csv": partial(_encoded, table) for name, table in found.items()}
    for name in (*makers, _CAPTIONS):
        require_replaceable(directory / name)

    contents = {}
    for name, make in makers.items():
        try:
            contents[name] = make()
        except Damaged as damage:
            say(f"{name} is left out. {damage}")
    captions = "\n".join(f"{name}: {title}. {caption}\n" for name, title, caption, _ in figures)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        remove_written(directory, ["export"])
    except OSError as error:
        raise InputError(f"cannot write {error.filename or directory}: {error.strerror}") from error
    for name, content in {**contents, _CAPTIONS: captions.encode()}.items():
        with replacing(directory / name, "export"):
            (directory / name).write_bytes(content)
    return [directory / name for name in contents]


def _encoded(table: Table) -> bytes:
    return csv_text(table()).encode()
