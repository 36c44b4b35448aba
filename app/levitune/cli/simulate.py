"""``levitune simulate``."""

from functools import partial
from typing import Annotated

import typer

from levitune.cli.loop import Experiments, From, Out, Page, Port, Showing
from levitune.cli.options import Config, Json, Seed


def simulate(
    config: Config = None,
    seed: Seed = None,
    experiments: Experiments = None,
    out: Out = None,
    earlier: From = None,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Take as long as a real rig would, for watching.")
    ] = False,
    page: Page = True,
    port: Port = 0,
    as_json: Json = False,
) -> None:
    """Run the closed loop on a simulated rig."""
    from levitune.experiments.registry import read_plan

    read = partial(
        read_plan, config, simulated=True, seed=seed, experiments=experiments, real_time=real_time
    )
    Showing(as_json, page, port).begin(read, out, earlier)
