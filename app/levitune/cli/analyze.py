"""``levitune analyze``: the posterior and the next experiment, from data that already exist."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levitune.base.errors import InputError
from levitune.cli.options import Config, Json, Seed

if TYPE_CHECKING:
    from levitune.bayes.crosscheck import CrossCheck
    from levitune.cli.output import Printer


def analyze(
    source: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A tracks table, recordings table or run directory."),
    ],
    config: Config = None,
    seed: Seed = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the analysis here, for `levitune report`."),
    ] = None,
    figure: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the resonance figure as this PNG, SVG or PDF."),
    ] = None,
    cross_check: Annotated[
        bool,
        typer.Option("--cross-check", help="Check the sampler with emcee and nearest neighbours."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Find the resonance and the next experiment from existing data.

    A run directory is analysed with its own settings and seed, and is never changed. Without
    --out, --figure or --json, the figure is saved in the current folder as INPUT-summary.png.
    """
    from levitune.api import analysis
    from levitune.cli.output import Printer

    if not (out or figure or as_json):
        figure = Path(f"{source.resolve().stem}-summary.png")
    _require_room(out, figure)
    printer = Printer(as_json)
    done = analysis.analyze(source, config, seed=seed, cross_check=cross_check, say=printer.say)
    if not as_json:
        printer.progress(done.result)
    second = done.cross_check
    printer.final(done.result, {"cross_check": second.model_dump(mode="json")} if second else None)
    if second and not as_json:
        _print_cross_check(printer, second)
        if done.result.hypotheses:
            printer.write("The cross-check takes one hypothesis; the result weighs them all.")
    if out:
        done.save(out)
        printer.say(f"Saved in {out}; `levitune report` makes a page of it.")
    if figure:
        done.save_figure(figure)
        printer.say(f"Figure: {figure}")


def _require_room(out: Path | None, figure: Path | None) -> None:
    """Before the work, which may take minutes."""
    if out:
        from levitune.figures.saved import require_free

        require_free(out)
    if figure:
        from levitune.figures.style import format_of

        format_of(figure)
        if not figure.parent.is_dir() and figure.parent != out:
            raise InputError(f"cannot save {figure}: there is no folder {figure.parent}")


def _print_cross_check(printer: "Printer", second: "CrossCheck") -> None:
    from levitune.cli.output import estimate_row

    rows = [
        (*estimate_row(name, ours)[:2], estimate_row(name, second.emcee[name])[1], "")
        for name, ours in second.smc.items()
    ]
    smc, neighbours = (f"{e.log_evidence:.2f} ± {e.sd:.2f}" for e in second.evidence.values())
    printer.write("")
    printer.table(
        ["Cross-check", "SMC", "emcee", "Nearest neighbours"],
        [*rows, ("ln evidence", smc, "", neighbours)],
    )
    for check in second.checks:
        printer.write(f"{'Agreed' if check.passed else 'Disagreed'}: {check.message}")
