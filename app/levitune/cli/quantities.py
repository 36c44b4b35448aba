"""Quantities for people to read. A name's suffix gives its unit."""

import math

from levitune.bayes.contract import Estimate

# Longer suffixes come before those that they end with.
_UNITS = {
    "_hz_per_experiment": "Hz per experiment",
    "_hz_per_s": "Hz/s",
    "_mas_per_yr": "mas/yr",
    "_per_s": "/s",
    "_j_m3": "J/m³",
    "_um_s": "µm/s",
    "_m_s": "m/s",
    "_bits": "bits",
    "_vpp": "Vpp",
    "_rad": "rad",
    "_deg": "deg",
    "_mas": "mas",
    "_hz": "Hz",
    "_pa": "Pa",
    "_px": "px",
    "_um": "µm",
    "_au": "au",
    "_s": "s",
    "_d": "d",
}
_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


def label(name: str) -> str:
    words = _split(name)[0].replace("_", " ")
    return words[:1].upper() + words[1:] if len(words) > 2 else words


def quantity(name: str, value: float) -> str:
    scale, unit = _scaled(name, value)
    if unit == "d":
        number = f"{value:.3f}"
    elif unit == "bits":
        number = f"{value:.2f}"
    elif isinstance(value, int) and scale == 1:
        number = str(value)
    elif unit.endswith("Hz") and scale > 1:
        number = f"{value / scale:.{4 if scale > 1e3 else 2}f}"
    else:
        number = f"{value / scale:.{3 if unit and abs(value / scale) < 999 else 6}g}"
    return f"{number} {unit}".strip()


def estimate(name: str, value: Estimate) -> tuple[str, str]:
    """Median ± standard deviation, and the 90% interval, to two digits of the uncertainty."""
    scale, unit = _scaled(name, value.median)
    # A long tail can make the standard deviation far larger than the interval.
    error = min(value.sd, value.q95 - value.q05) or abs(value.median) * 1e-4 or 1.0
    places = 1 - math.floor(math.log10(error / scale))
    size = max(abs(value.q05), abs(value.q95), error) / scale

    def digits(number: float) -> str:
        if 1e-4 <= size < 1e9:
            return f"{round(number / scale, places) + 0.0:.{max(places, 0)}f}"
        power = math.floor(math.log10(size))
        return f"{number / scale / 10.0**power:.{max(places + power, 0)}f}e{power}"

    return (
        f"{digits(value.median)} ± {digits(value.sd)} {unit}".strip(),
        f"{digits(value.q05)} to {digits(value.q95)} {unit}".strip(),
    )


def _split(name: str) -> tuple[str, str]:
    if name == "frame_rate_hz":
        return "frame_rate", "frames/s"
    suffix = next((suffix for suffix in _UNITS if name.endswith(suffix)), "")
    return name.removesuffix(suffix), _UNITS.get(suffix, "")


def _scaled(name: str, value: float) -> tuple[float, str]:
    unit = _split(name)[1]
    prefixes = _PREFIXES if unit in ("Hz", "Pa") else ()
    return next(((s, prefix + unit) for s, prefix in prefixes if abs(value) >= s), (1.0, unit))
