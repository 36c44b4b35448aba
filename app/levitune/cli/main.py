"""The ``levitune`` command. Its modules import nothing heavy until their command runs."""

import importlib
import io
import os
import sys
from typing import Annotated, NoReturn

import typer

from levitune.base.errors import InputError, RunError

_COMMANDS = {
    "simulate": "simulate",
    "analyze": "analyze",
    "track": "track",
    "orbit": "orbit",
    "report": "report",
    "compare": "compare",
    "init": "init",
    "doctor": "doctor",
    "calibrate": "calibrate",
    "run": "run",
    "hold": "hold",
    "adjust": "hold",
    "resume": "resume",
    "status": "control",
    "pause": "control",
    "stop": "control",
    "worker": "worker",
    "study": "study",
}
_THREAD_LIMITS = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"levitune {version('levitune')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Calibrate an acoustic levitation cell with as few experiments as possible.

    Start with `levitune simulate`, which needs no hardware.
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, module in _COMMANDS.items():
        command = getattr(importlib.import_module(f"levitune.cli.{module}"), name)
        app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)
    app.add_typer(importlib.import_module("levitune.cli.keys").app, name="keys")
    return app


def main() -> None:
    # Threads change the order of sums, and an analysis must match the run's to the last digit.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="levitune")
    except InputError as error:
        _fail(str(error), 2)
    except (RunError, OSError) as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("the computer ran out of memory", 1)


def _fail(message: str, status: int) -> NoReturn:
    line = "".join(c if c.isprintable() else " " for c in message)
    print(f"Error: {line}", file=sys.stderr)
    sys.exit(status)
