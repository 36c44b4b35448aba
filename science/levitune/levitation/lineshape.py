"""The mean rate against frequency under each hypothesis, and the priors on its parameters."""

import numpy as np

from levitune.base.values import Arrays, Floats, Mask
from levitune.bayes.priors import LogUniform, Normal, Prior, Uniform
from levitune.levitation.settings import CellSettings

PARAMETERS = ("peak_rate_per_s", "resonance_hz", "half_width_hz", "spread")

HYPOTHESES = {"one_peak": 0.75, "two_peaks": 0.15, "no_peak": 0.1}
"""Prior probabilities."""

_SECOND_HEIGHT = LogUniform(low=0.1, high=1.0)
_FLAT_RATE_PER_S = LogUniform(low=1e-5, high=0.1)
_DRIFT_IN_HALF_WIDTHS = 0.4

ABSENT = {
    "peak_rate_per_s": 0.0,
    "second_height": 0.0,
    "second_resonance_hz": 0.0,
    "second_half_width_hz": 1.0,
    "flat_rate_per_s": 0.0,
    "flat_pivot_hz": 0.0,
    "flat_slope_per_hz": 0.0,
    "drift_hz": 0.0,
}
"""Values that take a term out of the line shape."""


def cell_priors(
    settings: CellSettings, hypothesis: str = "one_peak", drifting: bool = False
) -> dict[str, Prior]:
    prior = settings.prior
    band = Uniform(low=settings.search.band_hz[0], high=settings.search.band_hz[1])
    if hypothesis == "no_peak":
        # The tail of a resonance beyond the band slopes.
        return {
            "flat_rate_per_s": _FLAT_RATE_PER_S,
            "flat_pivot_hz": band,
            "flat_slope_per_hz": Normal(mean=0, sd=1 / (band.high - band.low)),
            "spread": prior.spread,
        }
    priors: dict[str, Prior] = {
        "peak_rate_per_s": prior.peak_rate_per_s,
        "resonance_hz": band,
        "half_width_hz": prior.half_width_hz,
        "spread": prior.spread,
    }
    if hypothesis == "two_peaks":
        # The second peak is the lower one, so the two cannot swap names.
        priors["second_height"] = _SECOND_HEIGHT
        priors["second_resonance_hz"] = band
        priors["second_half_width_hz"] = prior.half_width_hz
    if drifting:
        priors["drift_hz"] = Normal(mean=0, sd=_DRIFT_IN_HALF_WIDTHS * prior.half_width_hz.median)
    return priors


def rate(values: Arrays, frequency_hz: Floats, age: Floats | None = None) -> Floats:
    """The tracers' geometric mean rate for n draws at F frequencies, of shape (n, F).

    Resonances are the present ones. `age` (F,) is 0 for the latest experiment and 1 for the first,
    and `drift_hz` is how far they have moved between the two.
    """
    column = {name: value[:, None] for name, value in values.items()}
    flat: float | Floats = 0.0
    if "flat_rate_per_s" in column:
        tilt = column["flat_slope_per_hz"] * (frequency_hz - column["flat_pivot_hz"])
        flat = column["flat_rate_per_s"] * np.exp(tilt)
    if "resonance_hz" not in column:
        return np.asarray(flat)
    if age is not None and "drift_hz" in column:
        frequency_hz = frequency_hz + column["drift_hz"] * age

    def lorentzian(prefix: str) -> Floats:
        detuning = (frequency_hz - column[f"{prefix}resonance_hz"]) / column[
            f"{prefix}half_width_hz"
        ]
        return np.asarray(1 / (1 + detuning * detuning))

    shape = lorentzian("")
    if "second_height" in column:
        shape += column["second_height"] * lorentzian("second_")
    return np.asarray(shape * column["peak_rate_per_s"] + flat)


def log_rate(values: Arrays, frequency_hz: Floats, age: Floats | None = None) -> Floats:
    """μ(f), of shape (n, F)."""
    return np.log(rate(values, frequency_hz, age))


def distinct(values: Arrays) -> Mask:
    """Two peaks count as two when they are more than the wider one's half width apart."""
    apart_hz = np.abs(values["second_resonance_hz"] - values["resonance_hz"])
    return np.asarray(
        apart_hz > np.maximum(values["half_width_hz"], values["second_half_width_hz"])
    )


def strongest_frequency_hz(values: Arrays) -> Floats:
    """Where each draw's rate is highest. A close second peak pulls it off the resonance."""
    first = best = values["resonance_hz"]
    if "second_height" not in values:
        return first
    second = values["second_resonance_hz"]
    width2, second_width2 = values["half_width_hz"] ** 2, values["second_half_width_hz"] ** 2
    for _ in range(30):
        # At a maximum the frequency is the mean of the two resonances under these weights.
        own = width2 / (width2 + (best - first) ** 2) ** 2
        other = (
            values["second_height"] * second_width2 / (second_width2 + (best - second) ** 2) ** 2
        )
        best = first + (second - first) * other / (own + other)
    return best
