"""The command line and the runner that the statistical benchmarks of levitation share."""

import argparse
import secrets
from collections.abc import Iterable
from pathlib import Path

from levitune.study.runner import run_trials
from levitune.study.trial import Outcome, Trial


def parse(description: str | None, cases: Iterable[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)}; by default all")
    parser.add_argument("--cells", type=int, help="by default as many as each case's target names")
    parser.add_argument("--seed", type=int, help="by default a fresh one, which is printed")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--keep", type=Path, help="a folder to resume from, with the same --seed")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"there is no case called {', '.join(unknown)}")
    arguments.cases = arguments.cases or list(cases)
    if arguments.seed is None:
        arguments.seed = secrets.randbelow(10**6)
    print(f"seed {arguments.seed}", flush=True)
    return arguments


def run(trials: list[Trial], arguments: argparse.Namespace) -> list[Outcome]:
    return run_trials(trials, arguments.keep, workers=arguments.workers)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
