"""``levitune hold`` and ``adjust``."""

import sys
import time
from contextlib import redirect_stdout
from typing import Annotated

import typer

from levitune.base.errors import InputError
from levitune.cli.control import Which, ask, find_run, show
from levitune.cli.loop import From, Out, Page, Port, Showing
from levitune.cli.options import Config, Json, Seed

Energy = Annotated[
    float | None, typer.Option("--energy", metavar="J_M3", help="The energy density to keep.")
]
Amplitude = Annotated[
    float | None, typer.Option("--amplitude", metavar="VPP", help="The amplitude to keep.")
]


def hold(
    config: Config = None,
    earlier: From = None,
    energy_j_m3: Energy = None,
    amplitude_vpp: Amplitude = None,
    duration_s: Annotated[
        float | None,
        typer.Option("--duration", metavar="S", help="How long. Without it, until it is stopped."),
    ] = None,
    frequency_hz: Annotated[
        float | None,
        typer.Option("--frequency", metavar="HZ", help="Just drive this, with video for focusing."),
    ] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Use the simulated rig.")] = False,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Simulate a --duration at a real rig's pace.")
    ] = False,
    out: Out = None,
    seed: Seed = None,
    page: Page = True,
    port: Port = 0,
    as_json: Json = False,
) -> None:
    """Drive the cell and keep it on resonance.

    It calibrates first, unless --from names an earlier run. Without --energy or --amplitude it
    keeps generator.amplitude_vpp. The settings are levitune.toml unless --config names others.
    """
    from levitune.api.hold_request import HoldRequest
    from levitune.cli.hold_output import watch_hold

    if real_time and not simulate:
        raise InputError("--real-time is for --simulate")
    with redirect_stdout(sys.stderr):  # a user's module may print as it is imported
        request = HoldRequest.of(
            config,
            energy_j_m3=energy_j_m3,
            amplitude_vpp=amplitude_vpp,
            frequency_hz=frequency_hz,
            duration_s=duration_s,
            earlier=earlier,
            simulate=simulate,
            real_time=real_time or duration_s is None,
            seed=seed,
            out=out,
        )
    verb = "Simulating a hold" if simulate else "Holding"
    heading = f"{verb} with seed {request.plan.seed}, into {request.path}. Ctrl-C stops it safely."
    watch_hold(Showing(as_json, page, port), request.path, request.carry_out, heading)


def adjust(
    directory: Which = None,
    energy_j_m3: Energy = None,
    amplitude_vpp: Amplitude = None,
    no_probes_s: Annotated[
        float | None,
        typer.Option("--no-probes", metavar="S", help="Make no probe for so long; 0 allows them."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Change a hold's target, or put off its probes. It returns once that has taken effect."""
    from levitune.supervision.holding.adjusting import change_of

    change = change_of(energy_j_m3, amplitude_vpp, no_probes_s)
    state = ask(path := directory or find_run(), "adjust", change)
    while state.live and state.hold and state.hold["adjusting"]:
        time.sleep(0.1)
        state = ask(path, "status")
    show(path, state, as_json)
