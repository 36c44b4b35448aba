"""``levitune init``"""

from pathlib import Path
from typing import Annotated

import typer

from levitune.base.errors import InputError


def init(
    path: Annotated[Path, typer.Argument(metavar="[FILE]", help="The file to write.")] = Path(
        "levitune.toml"
    ),
) -> None:
    """Write a commented settings file for a real rig."""
    from importlib.resources import files

    template = files("levitune.cli").joinpath("init.toml").read_text("utf-8")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template)
    except FileExistsError:
        raise InputError(f"{path} exists already, and is left as it is; name another") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    print(f"Wrote {path}. Fill in [generator], [camera] and search.band_hz, then run:")
    print(f"  levitune doctor --config {path}")
