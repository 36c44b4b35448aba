"""Labels, units and rounding, from names such as ``resonance_hz``."""

import math
import re
from dataclasses import dataclass

from levitune.bayes.contract import Estimate
from levitune.figures.units import split_unit

_PREFIXED = {"Hz", "Pa"}
_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
_SYMBOL_LETTERS = 2
# An instrument may be called k or j, which would pass for part of the unit.
_PER_INSTRUMENT = re.compile(r"((?:offset|jitter)_.+)_m_s")
_GAINS = ("expected_bits", "realised_bits", "aimed_bits")


@dataclass(frozen=True)
class Quantity:
    """How to show a named number: divide it by `scale` and it is in `unit`."""

    title: str
    unit: str = ""
    scale: float = 1.0

    @property
    def suffix(self) -> str:
        """The unit as it reads after a number."""
        return self.unit.replace("1/", "/")

    @property
    def label(self) -> str:
        """For an axis."""
        return literal(f"{self.title} ({self.unit})" if self.unit else self.title)


def literal(text: str) -> str:
    """A user's text for a figure, where a dollar sign would otherwise start a formula."""
    return text.replace("$", r"\$")


def quantity(name: str, typical: float = 1.0) -> Quantity:
    """`typical` chooses the prefix: ``quantity("resonance_hz", 3.7e6)`` is in MHz."""
    stem, unit = split_unit(name)
    if per_instrument := _PER_INSTRUMENT.fullmatch(name):
        stem, unit = per_instrument[1], "m/s"
    words = stem.replace("_", " ").replace("semi ", "semi-")
    if name in _GAINS:
        words += " gain"
    # A symbol keeps its case: a model may have both k and K.
    title = words if len(words) <= _SYMBOL_LETTERS else words[0].upper() + words[1:]
    if unit in _PREFIXED:
        for scale, prefix in _PREFIXES:
            if abs(typical) >= scale:
                return Quantity(title, prefix + unit, scale)
    return Quantity(title, unit)


def label(name: str) -> str:
    """An axis label in the name's own unit."""
    return quantity(name).label


@dataclass(frozen=True)
class Rounded:
    """An estimate as text, to the second digit of its standard deviation."""

    title: str
    unit: str
    median: str
    sd: str
    q05: str
    q95: str


def rounded(name: str, estimate: Estimate) -> Rounded:
    shown = quantity(name, estimate.median)
    return Rounded(shown.title, shown.suffix, *digits_of(estimate, shown.scale))


def digits_of(estimate: Estimate, scale: float = 1.0) -> list[str]:
    """The median, sd and interval, to the second digit of the sd."""
    values = [v / scale for v in (estimate.median, estimate.sd, estimate.q05, estimate.q95)]
    # A heavy tail inflates the standard deviation, and the interval must keep its digits.
    width = min(values[1], (values[3] - values[2]) / 2) or abs(values[0]) * 1e-4 or 1.0
    place = math.floor(math.log10(width)) - 1
    # A positive interval over several decades, as of an unknown period, does not start at zero.
    least = 10.0**place if values[2] > 0 else 0
    return [number(v, 2) if 0 < v < least else _to_place(v, place) for v in values]


def number(value: float, digits: int = 4, *, zeros: bool = False) -> str:
    """To `digits` significant figures, but never rounding the whole part."""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return _minus(f"{value:.0f}")
    return _minus(f"{value:{'#' * zeros}.{digits}g}".removesuffix("."))


def exact(value: float, digits: int) -> str:
    """To `digits` significant figures, for a setting that someone may have to type."""
    return _minus(f"{value:z.{max(digits, len(f'{abs(value):.0f}') * (abs(value) < 1e12))}g}")


def _to_place(value: float, place: int) -> str:
    if -8 <= place <= 5 or not value:
        return _minus(f"{round(value, -place):z.{min(max(-place, 0), 8)}f}")
    return _minus(f"{value:.{max(math.floor(math.log10(abs(value))) - place, 0)}e}")


def _minus(text: str) -> str:
    return "−" + text[1:] if text.startswith("-") else text
