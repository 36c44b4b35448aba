"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON and nothing else.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
Seed = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="The seed of all random numbers."),
]
