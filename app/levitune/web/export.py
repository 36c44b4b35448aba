"""Every figure and table as a file of its own, for a paper."""

from collections.abc import Sequence
from pathlib import Path

from levitune.base.errors import InputError
from levitune.figures import catalogue
from levitune.figures.scene import Scene
from levitune.figures.style import FORMATS
from levitune.inputs.csv_file import write_csv
from levitune.web.tables import tables

_CAPTIONS = "levitune-captions.txt"
_PRINT_DPI = 300


def export(scene: Scene, directory: Path, formats: Sequence[str] = ("pdf",)) -> list[Path]:
    """Replaces an earlier export, and never a file of the user's that has the same name."""
    for unknown in set(formats) - set(FORMATS):
        raise InputError(f"figures cannot be exported as '{unknown}'; choose svg, pdf or png")
    plots = catalogue.plots(scene)
    figures = {directory / f"{p.name}.{ending}": (p, ending) for p in plots for ending in formats}
    sheets = {directory / f"{name}.csv": table for name, table in tables(scene).items()}
    written = [*figures, *sheets]
    if not (directory / _CAPTIONS).is_file():
        for path in filter(Path.exists, written):
            raise InputError(f"{path} exists and is not from an export; name another folder")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        captions = "\n".join(f"{plot.name}: {plot.title}. {plot.caption}\n" for plot in plots)
        (directory / _CAPTIONS).write_text(captions, encoding="utf-8")
        for path, (plot, ending) in figures.items():
            path.write_bytes(catalogue.render(plot, scene, ending, dpi=_PRINT_DPI))
        for path, table in sheets.items():
            write_csv(path, table())
    except OSError as error:
        raise InputError(f"cannot write {error.filename or directory}: {error.strerror}") from error
    return written
