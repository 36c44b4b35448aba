"""``levitune run``."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from levitune.cli.loop import Experiments, Out, Page, Port, new_directory, watch
from levitune.cli.options import Json, Seed


def run(
    config: Annotated[
        Path, typer.Option(metavar="FILE", help="The rig's settings; `levitune init` writes one.")
    ],
    experiments: Experiments = None,
    out: Out = None,
    seed: Seed = None,
    page: Page = True,
    port: Port = 0,
    as_json: Json = False,
) -> None:
    """Run the closed loop on real instruments."""
    from levitune.actors.session import conduct
    from levitune.experiments.registry import read_plan

    plan = read_plan(config, seed=seed, experiments=experiments)
    plan.kind.actors(plan.seed, None)  # missing settings are reported before anything is announced
    path = new_directory(out)
    heading = f"Running with seed {plan.seed}, into {path}. Ctrl-C stops it safely."
    watch(
        path, partial(conduct, plan, path), heading=heading, as_json=as_json, page=page, port=port
    )
