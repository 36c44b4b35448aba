"""Any experiment's result on the terminal: progress lines, the final table or JSON."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from levitune.bayes.progress import Result
from levitune.figures.wording import estimate_row, progress_line, remarks

_PLAIN = str.maketrans(
    {"±": "+/-", "µ": "u", "³": "^3", "²": "^2", "−": "-", "–": "-", "×": "x", "σ": "sigma"}
)
_STYLES = {"plain": "", "good": "green", "warning": "yellow", "bad": "bold red"}


class Printer:
    """With `as_json`, standard output gets the result alone and all else goes to standard error."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self._err = Console(stderr=True, soft_wrap=True)
        self._out = self._err if as_json else Console(soft_wrap=True)
        self._shown = 0

    def say(self, text: str) -> None:
        """A line about the work, on standard error."""
        _write(self._err, text)

    def note(self, text: str) -> None:
        self.say(f"     Note: {text}")

    def write(self, text: str) -> None:
        """A line of the result."""
        _write(self._out, text)

    def progress(self, result: Result) -> None:
        """One line for each experiment not shown yet. The latest carries the estimate."""
        count = len(result.experiments)
        for n in range(self._shown + 1, count + 1):
            self.write(f"{n:3d}  {progress_line(result, n)}")
        self._shown = max(self._shown, count)

    def final(self, result: Result, extra: Mapping[str, Any] | None = None) -> None:
        if self.as_json:
            print(json.dumps({**result.model_dump(mode="json"), **(extra or {})}, indent=2))
            sys.stdout.flush()
            return
        if estimates := {**result.parameters, **result.derived}:
            self.write("")
            self.table(
                ["", "Median ± sd", "90% interval"],
                [estimate_row(name, value) for name, value in estimates.items()],
            )
        self.write("")
        for text, tone in remarks(result):
            _write(self._out, text, _STYLES[tone])

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        cells = [[_printable(self._out, str(c)) for c in row] for row in [headings, *rows]]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for n, row in enumerate(cells):
            line = "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
            _write(self._out, line.rstrip(), "" if n else "bold")


def _printable(console: Console, text: str) -> str:
    """No escape sequence reaches the terminal, and a legacy code page gets plain spellings."""
    if not console.encoding.startswith("utf"):
        text = text.translate(_PLAIN).encode(console.encoding, "replace").decode(console.encoding)
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def _write(console: Console, text: str, style: str = "") -> None:
    console.print(Text(_printable(console, text), style=style))
