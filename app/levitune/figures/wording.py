"""A result put into words and rounded numbers, for the terminal, the page and the report alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from levitune.bayes.contract import Check, Estimate
from levitune.bayes.progress import Result
from levitune.figures.quantities import exact, number, quantity, rounded

Tone = Literal["plain", "good", "warning", "bad"]

_KINDS = {"levitation": "Levitation cell", "orbit": "Orbit"}
_CELL = (
    "frequency_hz",
    "frame_rate_hz",
    "release_s",
    "amplitude_vpp",
    "particles",
    "bad_tracks",
    "rate_per_s",
    "noise_px",
)
_SHOWN = {"levitation": _CELL}
_GAINS = ("expected_bits", "realised_bits")
_TITLES = {"particles": "Tracers", "bad_tracks": "Set aside"}
_FRAME_RATE = "frames/s"
_MAX_COLUMNS = 8
_PRECISE = ("frequency_hz", "time_d")
_PLACES = {"MHz": 4, "kHz": 2, "d": 3}
"""Frequencies and dates differ only in their last digits."""
_DETAILS = ("hold_", "shortfall_", "curvature", "frames", "expected_bits")
"""How a tracer is lifted matters to whoever runs the next experiment, not to whoever watches."""
_ABSENT = {"no_peak": "resonance in the band", "no_planet": "planet"}


@dataclass(frozen=True)
class Column:
    title: str
    unit: str
    cells: list[str]


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def words(name: str) -> str:
    return name.replace("_", " ")


def kind_title(kind: str) -> str:
    return _KINDS.get(kind, "Your model")


def percent(probability: float) -> str:
    """A finite number of experiments proves nothing, so neither end is shown as certain."""
    if probability < 0.001:
        return "<0.1%"
    return ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def estimate_row(name: str, estimate: Estimate) -> tuple[str, str, str]:
    r = rounded(name, estimate)
    unit = f" {r.unit}".rstrip()
    return r.title, f"{r.median} ± {r.sd}{unit}", f"{r.q05} to {r.q95}{unit}"


def doubt(result: Result) -> str:
    """Why there are no estimates to take at face value, apart from failed checks."""
    if not result.experiments:
        return "There are no data yet." + " These numbers are the prior." * bool(result.parameters)
    for hypothesis, thing in _ABSENT.items():
        if (probability := result.hypotheses.get(hypothesis, 0.0)) > 0.5:
            text = f"There is probably no {thing} ({percent(probability)})"
            if not result.parameters:
                return f"{text}, so there is nothing to estimate."
            return f"{text}. These numbers hold only if there is one after all."
    return "" if result.parameters else "The data so far give no estimates."


def rivals(result: Result) -> dict[str, float]:
    """The hypotheses that exclude one another. Beside counts of planets, ``planet`` is a sum."""
    counted = "one_planet" in result.hypotheses
    return {name: p for name, p in result.hypotheses.items() if not (counted and name == "planet")}


def failed_check(check: Check) -> str:
    return f"Check failed ({words(check.name)}):"


def check_count(result: Result) -> str:
    if failed := sum(not check.passed for check in result.checks):
        return f"Checks: {failed} of {len(result.checks)} failed"
    return f"Checks: all {len(result.checks)} passed"


def left_out(result: Result) -> list[str]:
    return [
        re.sub(r"^1 (track|row|frame|experiment)s\b", r"1 \1", f"{count} {reason}")
        for reason, count in result.left_out.items()
    ]


def forecast(result: Result) -> str:
    needed = result.stopping.experiments_needed
    return f"Experiments still needed for that precision: about {needed}" if needed else ""


def next_experiment(result: Result) -> str:
    setting, digits = result.next, result.setting_digits
    parts = [" ".join(_named(k, setting[k], digits).split()) for k in _shown_settings(result)]
    if "hold_frequency_hz" in setting and not digits:
        hold = f"after a hold at {_value('hold_frequency_hz', setting['hold_frequency_hz'])}"
        if setting.get("hold_steps", 1) > 1:
            hold += f" (stepping across {_value('hold_span_hz', setting['hold_span_hz'])})"
        parts.append(hold)
    return f"{', '.join(parts)}; {setting.get('expected_bits', 0):.2g} bits expected"


def _shown_settings(result: Result) -> list[str]:
    """All of a user's own."""
    return list(result.setting_digits) or [k for k in result.next if not k.startswith(_DETAILS)]


def remarks(result: Result) -> Iterator[tuple[str, Tone]]:
    """All that a result says besides its estimates, a line at a time."""
    if doubted := doubt(result):
        yield doubted, "warning"
    if result.hypotheses:
        ranked = sorted(rivals(result).items(), key=lambda item: -item[1])
        odds = (f"{words(name)} {percent(chance)}" for name, chance in ranked)
        yield f"Hypotheses: {', '.join(odds)}", "plain"
    failed = [check for check in result.checks if not check.passed]
    if result.checks and not failed:
        yield check_count(result), "plain"
    for check in failed:
        yield f"{failed_check(check)} {check.message}", "bad"
    for note in result.notes:
        yield f"Note: {note}", "plain"
    for what in left_out(result):
        yield f"Left out: {what}", "warning"
    if result.next:
        yield f"Next: {next_experiment(result)}", "plain"
    if result.stopping.stop:
        yield f"Stopped: {result.stopping.reason}", "good" if result.stopping.converged else "plain"
    if needed := forecast(result):
        yield needed, "plain"


def progress_line(result: Result, experiment: int) -> str:
    """What one experiment was and gave. The latest carries the estimate."""
    record = result.experiments[experiment - 1]
    values = {name: value for name, value in record.items() if isinstance(value, int | float)}
    chosen, digits = [k for k in _shown_settings(result) if k in values], result.setting_digits
    parts = [_named(name, values[name], digits) for name in (chosen if digits else chosen[:4])]
    if "particles" in values and not digits:
        parts.append(f"{values['particles']:3.0f} tracers")
    if "realised_bits" in values:
        gain = f"{values['realised_bits']:4.1f} bits"
        expected = values.get("expected_bits")
        parts.append(gain if expected is None else f"{gain} ({expected:.1f} expected)")
    if experiment == len(result.experiments):
        parts.append(_headline(result.parameters))
        parts += [f"check failed: {c.name}" for c in result.checks if not c.passed]
    return "  ".join(parts)


def _headline(parameters: Mapping[str, Estimate]) -> str:
    if not parameters:
        return "no estimate"
    name = "resonance_hz" if "resonance_hz" in parameters else next(iter(parameters))
    title, value, _ = estimate_row(name, parameters[name])
    return f"{_in_a_sentence(title)} {value}"


def _named(name: str, value: float, digits: Mapping[str, int]) -> str:
    if name in digits:
        shown = quantity(name, value)
        text = f"{exact(value / shown.scale, digits[name])} {shown.suffix}".rstrip()
        return f"{_in_a_sentence(shown.title)} {text}"
    bare = name in ("frequency_hz", "frame_rate_hz")
    return ("" if bare else f"{_in_a_sentence(quantity(name).title)} ") + _value(name, value)


def _value(name: str, value: float) -> str:
    if name == "frame_rate_hz":
        return f"{number(value, 3):>4} {_FRAME_RATE}"
    shown = quantity(name, value)
    places = _PLACES.get(shown.unit)
    digits = f"{value / shown.scale:.{places}f}" if places else number(value / shown.scale)
    return f"{digits} {shown.unit}".rstrip()


def _in_a_sentence(title: str) -> str:
    return title[0].lower() + title[1:] if len(title) > 2 else title


def columns(
    kind: str, records: Sequence[Mapping[str, Any]], digits: Mapping[str, int]
) -> list[Column]:
    """The numbers worth a look. Exported tables have all of them, unrounded."""
    present = dict.fromkeys(key for r in records for key in r if isinstance(r[key], int | float))
    chosen = [key for key in _SHOWN.get(kind, present) if key not in (*_GAINS, "elapsed_s")]
    if kind == "levitation" and len({record.get("amplitude_vpp") for record in records}) < 2:
        chosen.remove("amplitude_vpp")
    keys = [
        key for key in (*chosen[: max(_MAX_COLUMNS, len(digits) + 1)], *_GAINS) if key in present
    ]
    cells = {key: [record.get(key) for record in records] for key in keys}
    return [
        _setting_column(key, cells[key], digits[key]) if key in digits else _column(key, cells[key])
        for key in keys
    ]


def _setting_column(key: str, values: list[Any], digits: int) -> Column:
    unit = quantity(key, max(map(abs, values)))
    return Column(unit.title, unit.suffix, [exact(value / unit.scale, digits) for value in values])


def _column(key: str, values: list[Any]) -> Column:
    sizes = [abs(value) for value in values if isinstance(value, int | float)]
    unit = quantity(key, max(sizes) if key in _PRECISE else 1.0)
    short = all(size == round(size, 1) for size in sizes)

    def cell(value: Any) -> str:
        if not isinstance(value, int | float):
            return "–"
        if key in _PRECISE:
            return f"{value / unit.scale:.{_PLACES.get(unit.unit, 2)}f}"
        if unit.unit == "bits":
            return f"{value:.2f}"
        return (
            number(value, 10)
            if short or not value or abs(value) >= 1e5
            else number(value, 3, zeros=True)
        )

    suffix = _FRAME_RATE if key == "frame_rate_hz" else unit.suffix
    return Column(_TITLES.get(key, unit.title), suffix, [cell(value) for value in values])
