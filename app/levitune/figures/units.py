"""The unit at the end of a name. One that is understood only in part is not shown at all."""

import re

_SYMBOLS = (
    "s ms µs ns ps fs m km cm mm µm nm pm Hz kHz GHz THz Pa hPa kPa GPa mbar Torr V kV mV µV nV "
    "Vpp mA µA K mK µK nK kW µW nW pW kJ µJ nJ eV keV mN µN pN mT µT kg mg µg "
    "ml µl nl mol rad mrad µrad mas px au d yr dB dBm ppm bits"
)
# In lower case these could be milli or mega, or something else, as in `objective_na`.
_CASED = "MHz mHz MPa mPa MW mW MJ mJ MeV meV MV nA pA nN nT"
_UNITS = {symbol.replace("µ", "u").lower(): symbol for symbol in _SYMBOLS.split()}
_UNITS |= {symbol.replace("µ", "u"): symbol for symbol in f"{_SYMBOLS} {_CASED}".split()}
_UNITS |= {"deg": "°", "degc": "°C", "ohm": "Ω", "kohm": "kΩ"}
_UNITS |= {"mjup": "Jupiter masses", "mearth": "Earth masses"}
_UNITS |= {
    "m2": "m²",
    "m3": "m³",
    "cm2": "cm²",
    "cm3": "cm³",
    "um2": "µm²",
    "s2": "s²",
    "yr2": "yr²",
}
# Alone, these are more often labels, as in `height_a` and `delay_min`.
_BESIDE_PER = {word: letter for letter in "NAWJT" for word in (letter, letter.lower())}
_BESIDE_PER |= {word: word for word in ("g", "l", "min", "h")}

# Without "per", two units may be a product, as in `torque_n_m`. These can only be a quotient.
_QUOTIENT = re.compile(r"([kcmunp]?m|m2|um2|rad|deg|mas|px)_(s|s2|ms|yr)|(j|w|kg|g)_c?m[23]")
_LIKE_A_UNIT = re.compile(
    r"[fpnumckg]?(s|m|g|l|hz|pa|v|a|k|w|j|n|t|f|h|c|ev|ohm|mol)\d?|per|"
    r"sqrt|rt|root|inv|sq|square|cubic|bar|"
    r"ft|feet|inch|mile|lbf?|psi|rev|counts?|cycles?|photons?|steps?|newtons?|volts?|met(er|re)s?"
)
# Before "per", any other word might be a unit.
_NOT_UNITS = re.compile(
    r"rate|slope|constant|coefficient|density|gradient|decay|damping|loss|frequency|on|off|\d+"
)


def split_unit(name: str) -> tuple[str, str]:
    """The rest of the name, and the unit: ``stiffness_n_per_m`` gives ``stiffness`` and ``N/m``."""
    words = name.split("_")
    below: list[str] = []
    while len(words) > 2 and words[-2] == "per" and (unit := _beside_per(words[-1])):
        below, words = [unit, *below], words[:-2]
    above = (_beside_per if below else _UNITS.get)(words[-1]) if len(words) > 1 else None
    if len(words) > 2 and _QUOTIENT.fullmatch("_".join(words[-2:]).lower()):
        above, below = _beside_per(words[-2]), [_beside_per(words[-1]) or "", *below]
        words = words[:-1]
    if above:
        words = words[:-1]
        if len(words) > 1 and (words[-1] in _UNITS or _LIKE_A_UNIT.fullmatch(words[-1].lower())):
            return name, ""
    elif not below or not (len(words) == 1 or _NOT_UNITS.fullmatch(words[-1])):
        return name, ""
    if not any(words) or not all(below):
        return name, ""
    under = f"({' '.join(below)})" if len(below) > 1 else "".join(below)
    return "_".join(words), f"{above or 1}/{under}" if below else above or ""


def _beside_per(word: str) -> str | None:
    return _UNITS.get(word) or _BESIDE_PER.get(word)
