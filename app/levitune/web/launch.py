"""Start the live page beside a run, in a process of its own, and end it with the run."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from levitune.base.errors import InputError

LINGER_S = 10.0
"""The longest that a browser may take, once the run has ended, to fetch the last figures."""


def start_module(module: str, *arguments: object) -> "subprocess.Popen[bytes]":
    """A child that is spoken to through pipes, and so learns at once if its parent dies."""
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


@contextmanager
def live_page(directory: Path, port: int = 0) -> Iterator[str]:
    """Yields the page's address. That holds the token, so show it, and store it nowhere."""
    with start_module("levitune.web.serve", directory.absolute(), port) as process:
        assert process.stdout is not None
        try:
            answer = process.stdout.readline().decode().strip()
            if not answer.startswith("http://"):
                raise InputError(
                    f"the live page cannot listen on port {port} ({answer or 'it did not start'}): "
                    "choose another --port, or pass --no-page"
                )
            yield answer
        finally:
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(b"\n", timeout=LINGER_S + 1)
            finally:
                process.kill()
