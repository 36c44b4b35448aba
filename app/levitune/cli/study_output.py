"""A study on the terminal: its progress, and its result as tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from levitune.cli.output import Printer
from levitune.figures.quantities import number, quantity
from levitune.study.strategies import TITLES
from levitune.study.summary import Curves, Effort, Summary

_LOG_LINES = 10
_MOST_ROWS = 12


@contextmanager
def progress_bar(printer: Printer) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and a few lines in a log."""
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:

        def update(done: int, total: int) -> None:
            if bar.task_ids:
                bar.update(bar.task_ids[0], completed=done)
                if bar.disable and done * _LOG_LINES % total < _LOG_LINES:
                    printer.say(f"{done} of {total} campaigns")
            else:
                if done:
                    printer.say(f"{done} were done before.")
                bar.add_task("", total=total, completed=done)

        yield update


def print_summary(printer: Printer, summary: Summary) -> None:
    drawn = ", ".join(_name(name) for name in summary.drawn) or "nothing"
    printer.write(
        f"\n{summary.cells} simulated campaigns for each strategy; drawn from the prior: {drawn}."
    )
    _print_errors(printer, summary)
    _print_coverage(printer, summary)
    _print_precision(printer, summary)
    if summary.goals:
        _print_needs(printer, summary)
    printer.write("")
    for strategy, curves in summary.strategies.items():
        if curves.ended_early:
            printer.write(
                f"Note: {TITLES[strategy]} ran out of usable data in {curves.ended_early} of "
                f"{summary.cells} campaigns, which count with their last answer."
            )
    for note in summary.notes:
        printer.write(f"Note: {note}")


def _print_errors(printer: Printer, summary: Summary) -> None:
    first, reference = next(iter(summary.strategies.items()))
    printer.write(
        f"\nMedian errors. The overall error is relative to {TITLES[first]} after "
        f"{reference.experiments} experiments, with a 90% bootstrap interval."
    )
    clock = [quantity(summary.clock).title] if summary.clock else []
    printer.table(
        ["", "Experiments", *clock, "Overall", *(quantity(name).title for name in reference.error)],
        [
            [
                TITLES[strategy],
                n,
                *([_amount(summary.clock, curves.elapsed_s[n])] if summary.clock else []),
                curves.relative_error[n],
                *(
                    f"{number(100 * errors[n], 2)}%"
                    if name in summary.logarithmic
                    else _amount(name, errors[n])
                    for name, errors in curves.error.items()
                ),
            ]
            for strategy, curves in summary.strategies.items()
            for n in sorted({min(reference.experiments, curves.experiments), curves.experiments})
        ],
    )


def _print_coverage(printer: Printer, summary: Summary) -> None:
    names = next(iter(summary.strategies.values())).coverage
    printer.write(
        "\nCampaigns whose final 90% interval holds the truth, and that end with an alarm."
    )
    printer.table(
        ["", *(quantity(name).title for name in names), "Alarm"],
        [
            [TITLES[s], *(f"{c.coverage[name][-1]:.0%}" for name in names), f"{c.alarms:.0%}"]
            for s, c in summary.strategies.items()
        ],
    )


def _print_precision(printer: Printer, summary: Summary) -> None:
    strategy, curves = next(iter(summary.strategies.items()))
    printer.write(f"\nThe standard deviation to expect from {TITLES[strategy]}.")
    stride = -(-curves.experiments // _MOST_ROWS)
    printer.table(
        ["Experiments", *(quantity(name).title for name in curves.sd)],
        [
            [n, *(_amount(name, sds[n]) for name, sds in curves.sd.items())]
            for n in range(curves.experiments, 0, -stride)[::-1]
        ],
    )


def _print_needs(printer: Printer, summary: Summary) -> None:
    def effort(needed: Effort | None, curves: Curves) -> str:
        if needed is None:
            return f"over {curves.experiments}"
        spent = f" ({_amount(summary.clock, needed.elapsed_s)})" if summary.clock else ""
        return f"{'about ' * needed.forecast}{needed.experiments}{spent}"

    goals = " and ".join(f"{_amount(n, sd)} in {_name(n)}" for n, sd in summary.goals.items())
    printer.write(f"\nExperiments needed for a standard deviation of {goals} (set in [stop]).")
    printer.table(
        ["", "In half of campaigns", "In nine of ten", "Intervals then hold"],
        [
            [
                TITLES[strategy],
                effort(need.half, curves),
                effort(need.nine_in_ten, curves),
                "" if need.coverage is None else f"{need.coverage:.0%}",
            ]
            for strategy, curves in summary.strategies.items()
            if (need := curves.need)
        ],
    )


def _name(name: str) -> str:
    title = quantity(name).title
    return title if title == name else title.lower()


def _amount(name: str, value: float) -> str:
    shown = quantity(name, value)
    return f"{number(value / shown.scale, 2)} {shown.unit.removeprefix('1')}".rstrip()
