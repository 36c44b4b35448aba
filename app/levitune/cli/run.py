"""``levitune run``."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from levitune.cli.loop import Experiments, From, Out, Page, Port, Showing
from levitune.cli.options import Json, Seed


def run(
    config: Annotated[
        Path, typer.Option(metavar="FILE", help="The rig's settings; `levitune init` writes one.")
    ],
    experiments: Experiments = None,
    out: Out = None,
    earlier: From = None,
    seed: Seed = None,
    page: Page = True,
    port: Port = 0,
    as_json: Json = False,
) -> None:
    """Run the closed loop on real instruments."""
    from levitune.experiments.registry import read_plan

    read = partial(read_plan, config, seed=seed, experiments=experiments)
    Showing(as_json, page, port).begin(read, out, earlier)
