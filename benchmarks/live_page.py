"""How much an open page slows a simulated run. The target is under 5%.

Runs with no page and with the page open in Chromium take turns, on one seed. The browser shares the
machine, as it does on a lab PC. By default the rig is as fast as the machine allows, which is the
hard case: a real rig leaves the processor idle while tracers fall.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.web.browser import LAPTOP, chromium, serving

from levitune.records.reader import Run

TARGET = 1.05


def run_time_s(path):
    """From the run's creation to its end, when the output is off and the result is saved."""
    run = Run(path)
    assert run.ending.outcome == "finished", run.ending.reason
    return run.ending.at - run.started


def unwatched(command, path):
    begun = time.perf_counter()
    whole = [sys.executable, *command, "--out", path, "--no-page"]
    subprocess.run(whole, check=True, capture_output=True)
    return run_time_s(path), time.perf_counter() - begun


def watched(command, path, browser):
    page, pictures = browser.new_page(viewport=LAPTOP), []
    page.on("requestfinished", lambda request: pictures.append(request.url.endswith(".png")))
    begun = time.perf_counter()
    with serving(*command, "--out", path) as (process, address):
        page.goto(address, timeout=0)
        assert process.wait() == 0
        command_s = time.perf_counter() - begun
    assert page.inner_text("#headline") == "Finished"
    assert sum(pictures), "the page drew no figure, so it was not measured at work"
    page.close()
    return run_time_s(path), command_s, sum(pictures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--experiments", type=int, default=9)
    parser.add_argument("--real-time", action="store_true", help="at the pace of a real rig")
    options = parser.parse_args()
    command = ["-m", "levitune.cli", "simulate", "--seed", "1"]
    command += ["--experiments", str(options.experiments), *["--real-time"] * options.real_time]
    ratios, tails = [], []
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        unwatched([*command[:5], "--experiments", "1"], Path(scratch, "fills the caches"))
        for pair in range(options.pairs):
            alone_s, alone_command_s = unwatched(command, Path(scratch, f"alone {pair}"))
            open_s, open_command_s, figures = watched(command, Path(scratch, f"{pair}"), browser)
            ratios.append(open_s / alone_s)
            tails.append((open_command_s - open_s) - (alone_command_s - alone_s))
            print(f"no page {alone_s:.2f} s, open page {open_s:.2f} s with {figures} figures")
    ratio = statistics.median(ratios)
    print(
        f"An open page changes the run's time by {ratio - 1:+.1%} "
        f"({min(ratios) - 1:+.1%} to {max(ratios) - 1:+.1%}): "
        f"{'meets' if ratio < TARGET else 'MISSES'} the target of 5%."
    )
    print(f"After the run, the command waits {statistics.median(tails):.1f} s for the figures.")


if __name__ == "__main__":
    main()
