"""Headless Chromium, and a run whose page it can open."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
LAPTOP = {"width": 1366, "height": 768}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@contextmanager
def serving(*python_arguments):
    """Yields a Python process and the address that it printed. Nothing of it is left afterwards."""
    command = [sys.executable, *map(str, python_arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with psutil.Popen(command, encoding="utf-8", errors="replace", **pipes) as process:
        try:
            said = ""
            while not (found := re.search(r"http://\S+", said)):
                line = process.stderr.readline()
                assert line, f"no address was printed:\n{said}"
                said += line
            yield process, found[0]
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in [*process.children(recursive=True), process]:
                    member.kill()


def descendant(process, module):
    (found,) = (p for p in process.children(recursive=True) if module in p.cmdline())
    return found
