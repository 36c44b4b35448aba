"""``levitune study``."""

from pathlib import Path
from typing import Annotated

import typer

from levitune.cli.options import Config, Json, Seed


def study(
    config: Config = None,
    cells: Annotated[
        int, typer.Option(min=5, max=10_000, metavar="N", help="Campaigns for each strategy.")
    ] = 30,
    experiments: Annotated[
        int | None, typer.Option(metavar="N", help="In each campaign. [default: from [stop]]")
    ] = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=N]",
            help="ours, published, sweep or random, optionally with its own number of "
            "experiments. Repeat it for several. [default: all]",
        ),
    ] = None,
    frames: Annotated[
        bool, typer.Option("--frames", help="Render and track frames, which is slower.")
    ] = False,
    seed: Seed = 0,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Keeps the results. A study resumes from it.")
    ] = Path("levitune-study"),
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes. [default: one for each core]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Compute on this Dask cluster.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare strategies on simulated cells, and learn how many experiments yours needs."""
    from levitune.cli.output import Printer
    from levitune.cli.study_output import print_summary, progress_bar
    from levitune.figures.study import save_figures
    from levitune.study.folder import opened, write_tables
    from levitune.study.plan import plan_study
    from levitune.study.runner import run_trials
    from levitune.study.summary import summarise
    from levitune.study.trial import cell_seeds, trials_for

    printer = Printer(as_json)
    plan = plan_study(config, strategy or (), experiments, frames)
    trials = trials_for(plan.case, plan.strategies, cell_seeds(seed or 0, cells))
    with opened(out) as campaigns:
        printer.say(f"{len(trials)} campaigns, kept in {out}. The same command resumes them.")
        with progress_bar(printer) as on_progress:
            outcomes = run_trials(
                trials, campaigns, workers=workers, scheduler=scheduler, on_progress=on_progress
            )
        summary = summarise(outcomes, plan.goals, plan.notes)
        write_tables(out, summary, outcomes)
        save_figures(summary, out)
    if as_json:
        print(summary.model_dump_json(indent=2))
    else:
        print_summary(printer, summary)
    printer.say(f"Tables and figures are in {out}.")
