"""The process that draws the page's figures, at the lowest priority.

It reads one JSON request a line, and answers with a line ``ok|error LENGTH`` and that many bytes.
"""

import json
import signal
import sys
from functools import lru_cache
from pathlib import Path

import psutil

HOLD = -1
"""In place of a step, for the record of a hold."""
_NICENESS = 10


def main(directory: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _give_way()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr

    from levitune.figures import catalogue
    from levitune.figures.hold import field_table, render_field
    from levitune.figures.recorded import scene_of
    from levitune.figures.scene import Plot, Scene
    from levitune.records.reader import Run

    run = Run(directory)

    @lru_cache(2)
    def prepared(step: int, revision: int) -> tuple[Scene, dict[str, Plot]]:
        run.refresh()
        scene = scene_of(run, step)
        return scene, {plot.name: plot for plot in catalogue.plots(scene, live=True)}

    def answer(line: str) -> bytes:
        step, revision, name, *how = json.loads(line)
        if step == HOLD:
            return render_field(field_table(directory), *how)
        scene, plots = prepared(step, revision)
        if name:
            return catalogue.render(plots[name], scene, *how)
        listed = [{"name": p.name, "title": p.title, "caption": p.caption} for p in plots.values()]
        return json.dumps(listed).encode()

    for line in sys.stdin:
        try:
            outcome, content = b"ok", answer(line)
        except Exception as error:  # One figure's fault must not take the others off the page.
            outcome, content = b"error", f"{type(error).__name__}: {error}".encode()
        answers.write(b"%s %d\n%s" % (outcome, len(content), content))
        answers.flush()


def _give_way() -> None:
    process = psutil.Process()
    if sys.platform == "win32":
        process.nice(psutil.IDLE_PRIORITY_CLASS)
    else:
        process.nice(min(process.nice() + _NICENESS, 19))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
