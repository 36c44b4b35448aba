"""``levitune orbit``: the planets and the best next times, from a table of radial velocities."""

from pathlib import Path
from typing import Annotated

import typer

from levitune.cli.options import Figure, Json, Out, Seed, default_figure, keep, require_room


def orbit(
    file: Annotated[Path, typer.Argument(help="Times in days, velocities and uncertainties.")],
    period: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="MIN MAX", help="Days to search; by default 0.2 to 4 time spans."),
    ] = None,
    window: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="START END", help="When you can observe, on the file's time scale."),
    ] = None,
    nights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your nights: times, or start, end and perhaps cost."),
    ] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="m/s|km/s", help="The unit of the file's velocities.")
    ] = None,
    noise: Annotated[
        float | None,
        typer.Option(metavar="M_S", help="The next uncertainty; by default, like the latest."),
    ] = None,
    cost_per_day: Annotated[
        float, typer.Option(metavar="X", help="What a day of waiting costs; an exposure costs 1.")
    ] = 0.0,
    star_mass: Annotated[
        float | None,
        typer.Option(metavar="SUNS", help="Gives each planet's minimum mass and distance."),
    ] = None,
    star_mass_sd: Annotated[
        float | None,
        typer.Option(metavar="SUNS", help="The uncertainty of that mass; by default 5% of it."),
    ] = None,
    max_planets: Annotated[
        int | None, typer.Option(metavar="N", help="The most to look for: 6, or from 1 to 8.")
    ] = None,
    no_trend: Annotated[
        bool, typer.Option("--no-trend", help="Allow no slope or curvature beside the planets.")
    ] = False,
    aim: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Choose the next time for planet N alone; 1 is the strongest."
        ),
    ] = None,
    seed: Seed = None,
    out: Out = None,
    figure: Figure = None,
    as_json: Json = False,
) -> None:
    """Find a star's planets and the best times to observe next.

    Without --out, --figure or --json, the plot is saved in the current folder as FILE-orbit.png.
    """
    from levitune.api.orbits import fit_velocities
    from levitune.cli.output import Printer
    from levitune.orbits.schedule import best_times

    if not (out or figure or as_json):
        figure = default_figure(f"{file.stem}-orbit")
    require_room(out, figure)
    done = fit_velocities(
        file,
        unit=unit,
        period_d=period,
        window_d=window,
        nights=nights,
        noise_m_s=noise,
        cost_per_day=cost_per_day,
        star_mass_msun=star_mass,
        star_mass_sd_msun=star_mass_sd,
        max_planets=max_planets,
        trend=not no_trend,
        aim_planet=aim,
        seed=seed or 0,
    )
    printer, times = Printer(as_json), best_times(done.scene.proposal.utility)
    searched = done.scene.settings["orbit"]["period_d"]
    if not as_json:
        read = done.result.experiments[0]
        printer.write(
            f"{file.name}: {read['points']} velocities over {read['span_d']:.1f} d; "
            f"periods searched from {searched[0]:g} to {searched[1]:.0f} d"
        )
    printer.final(done.result, {"best_times": times, "periods_searched_d": searched})
    if not as_json:
        printer.write("")
        aimed = ["Of those, on the aim"] * ("aimed_bits" in times[0])
        headings = ["Best times (d)", "Expected bits", *aimed, "Velocity expected (90%)"]
        printer.table(headings, map(_row, times))
    keep(done, out, figure, printer)


def _row(time: dict[str, float]) -> tuple[str, ...]:
    band = f"{time['predicted_q05']:.1f} to {time['predicted_q95']:.1f} m/s"
    bits = [f"{time[name]:.2g}" for name in ("expected_bits", "aimed_bits") if name in time]
    return f"{time['time_d']:.3f}", *bits, band
