"""Any experiment's result on the terminal: progress lines, the final table or JSON."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from levitune.bayes.contract import Estimate
from levitune.bayes.progress import Result
from levitune.figures.quantities import number, quantity, rounded

_PLAIN = str.maketrans(
    {"±": "+/-", "µ": "u", "³": "^3", "²": "^2", "−": "-", "–": "-", "×": "x", "σ": "sigma"}
)
# How a tracer is lifted matters to whoever runs the next experiment, not to whoever watches.
_DETAILS = ("hold_", "shortfall_", "curvature", "frames", "expected_bits")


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

    def write(self, text: str) -> None:
        """A line of the result."""
        _write(self._out, text)

    def progress(self, result: Result) -> None:
        """One line for each experiment not shown yet. The latest carries the estimate."""
        count = len(result.experiments)
        for n in range(self._shown + 1, count + 1):
            parts = _experiment(result, n)
            if n == count and result.parameters:
                name = _headline(result)
                title, value, _ = estimate_row(name, result.parameters[name])
                parts.append(f"{_in_a_sentence(title)} {value}")
                parts += [f"check failed: {c.name}" for c in result.checks if not c.passed]
            self.write(f"{n:3d}  " + "  ".join(parts))
        self._shown = max(self._shown, count)

    def final(self, result: Result, extra: Mapping[str, Any] | None = None) -> None:
        if self.as_json:
            print(json.dumps({**result.model_dump(mode="json"), **(extra or {})}, indent=2))
            sys.stdout.flush()
            return
        estimates = {**result.parameters, **result.derived}
        self.write("")
        self.table(
            ["", "Median ± sd", "90% interval"],
            [estimate_row(name, value) for name, value in estimates.items()],
        )
        self.write("")
        for text, style in _remarks(result):
            _write(self._out, text, style)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        cells = [[_printable(self._out, str(c)) for c in row] for row in [headings, *rows]]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for n, row in enumerate(cells):
            line = "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
            _write(self._out, line.rstrip(), "" if n else "bold")


def _headline(result: Result) -> str:
    return "resonance_hz" if "resonance_hz" in result.parameters else next(iter(result.parameters))


def _experiment(result: Result, n: int) -> list[str]:
    record = result.experiments[n - 1]
    values = {name: value for name, value in record.items() if isinstance(value, int | float)}
    chosen = [name for name in result.next if name in values and not name.startswith(_DETAILS)]
    parts = [_named(name, values[name]) for name in chosen[:3]]
    if "particles" in values:
        parts.append(f"{values['particles']:3.0f} tracers")
    if "realised_bits" in values:
        gain = f"{values['realised_bits']:4.1f} bits"
        expected = values.get("expected_bits")
        parts.append(gain if expected is None else f"{gain} ({expected:.1f} expected)")
    return parts


def estimate_row(name: str, estimate: Estimate) -> tuple[str, str, str]:
    r = rounded(name, estimate)
    unit = f" {r.unit}".rstrip()
    return r.title, f"{r.median} ± {r.sd}{unit}", f"{r.q05} to {r.q95}{unit}"


def _value(name: str, value: float) -> str:
    if name == "frame_rate_hz":
        return f"{number(value, 3):>4} frames/s"
    shown = quantity(name, value)
    # Frequencies and dates differ only in their last digits.
    places = {"MHz": 4, "kHz": 2, "d": 3}.get(shown.unit)
    digits = f"{value / shown.scale:.{places}f}" if places else number(value / shown.scale)
    return f"{digits} {shown.unit}".rstrip()


def _named(name: str, value: float) -> str:
    bare = name in ("frequency_hz", "frame_rate_hz")
    return ("" if bare else f"{_in_a_sentence(quantity(name).title)} ") + _value(name, value)


def _in_a_sentence(title: str) -> str:
    return title[0].lower() + title[1:] if len(title) > 2 else title


def _remarks(result: Result) -> Iterable[tuple[str, str]]:
    if result.hypotheses:
        ranked = sorted(result.hypotheses.items(), key=lambda item: -item[1])
        odds = (f"{name.replace('_', ' ')} {_percent(chance)}" for name, chance in ranked)
        yield f"Hypotheses: {', '.join(odds)}", ""
    failed = [check for check in result.checks if not check.passed]
    if result.checks and not failed:
        yield f"Checks: all {len(result.checks)} passed", ""
    for check in failed:
        yield f"Check failed ({check.name.replace('_', ' ')}): {check.message}", "bold red"
    for note in result.notes:
        yield f"Note: {note}", ""
    for reason, count in result.left_out.items():
        what = re.sub(r"^(track|row|frame|experiment)s\b", r"\1", reason) if count == 1 else reason
        yield f"Left out: {count} {what}", "yellow"
    if result.next:
        yield f"Next: {_next(result.next)}", ""
    verdict = result.stopping
    if verdict.stop:
        yield f"Stopped: {verdict.reason}", "green" if verdict.converged else ""
    if verdict.experiments_needed:
        yield f"Experiments still needed for that precision: about {verdict.experiments_needed}", ""


def _next(setting: Mapping[str, float]) -> str:
    parts = [
        " ".join(_named(k, v).split()) for k, v in setting.items() if not k.startswith(_DETAILS)
    ]
    if "hold_frequency_hz" in setting:
        hold = f"after a hold at {_value('hold_frequency_hz', setting['hold_frequency_hz'])}"
        if setting.get("hold_steps", 1) > 1:
            hold += f" (stepping across {_value('hold_span_hz', setting['hold_span_hz'])})"
        parts.append(hold)
    return f"{', '.join(parts)}; {setting.get('expected_bits', 0):.2g} bits expected"


def _percent(probability: float) -> str:
    if probability > 0.999:
        return ">99.9%"
    return "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def _printable(console: Console, text: str) -> str:
    """No escape sequence reaches the terminal, and a legacy code page gets plain spellings."""
    if not console.encoding.startswith("utf"):
        text = text.translate(_PLAIN).encode(console.encoding, "replace").decode(console.encoding)
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def _write(console: Console, text: str, style: str = "") -> None:
    console.print(Text(_printable(console, text), style=style))
