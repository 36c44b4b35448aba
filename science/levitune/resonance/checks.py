"""Criticism of the model after every experiment.

When the model is right, a run ends with a failed check about 1% of the time: each check has its
share of that rate, however many experiments there are.
"""

import numpy as np
from scipy.special import chdtrc, ndtr

from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Check
from levitune.resonance.belief import NO_PEAK, Belief
from levitune.resonance.hypotheses import Fitted, probabilities
from levitune.resonance.measurements import AT_MOST, Measurements
from levitune.resonance.tracers.random_effects import alone

_FALSE_ALARMS = {"line_shape": 0.003, "spread": 0.002}
_FALSE_DRIFT = 0.011
_FASTEST_STEP = 0.5  # in half widths
_SPREADS = np.geomspace(0.02, 2.0, 50)
_SEARCH_EXPERIMENTS = 5  # after which numbers for a peak that was never met would mislead
_NEAR_HALF_WIDTHS = 3.0
_EDGE_SD = 1.5  # a normal that is cut off at its middle has its median 1.1 sd from the cut


def verdict(name: str, passed: bool | np.bool_, message: str) -> Check:
    return Check(name=name, passed=bool(passed), message="" if passed else message)


def resonance_seen(data: Measurements, belief: Belief, band_hz: tuple[float, float]) -> Check:
    """Fails if there is nothing to report: no rate at all, or only tails after a whole search."""
    curves = belief.cells.curves
    # A weak peak that was met counts, although a stronger one may hide where no probe has been.
    centres_hz = np.array([curves.centre_hz, curves.second_centre_hz])
    detuning_hz = np.abs(np.subtract.outer(centres_hz, data.frequency_hz)).min(axis=-1)
    near = detuning_hz < _NEAR_HALF_WIDTHS * np.array([curves.width_hz, curves.second_width_hz])
    met = near.any(axis=0) & (belief.hypothesis != NO_PEAK)
    searching = len(data) < _SEARCH_EXPERIMENTS and belief.chances["no_peak"] < 0.9
    any_rate = (data.kind != AT_MOST).any()
    reason = "no experiment came near a peak" if any_rate else "no experiment measured a rate"
    return verdict(
        "resonance_seen",
        any_rate and (searching or belief.weight @ met > 0.5),
        f"No resonance was seen between {band_hz[0] / 1e6:.4g} and {band_hz[1] / 1e6:.4g} MHz: "
        f"{reason}. Move or narrow search.band_hz to where the cell is half a wavelength deep, "
        "raise the amplitude, or allow more experiments.",
    )


def line_shape(data: Measurements, best: Fitted) -> Check:
    return verdict(
        "line_shape",
        best.misfit_chance >= _FALSE_ALARMS["line_shape"],
        f"The rates do not lie on one or two resonance peaks, least of all in "
        f"{data.name(best.worst)}. The cell may have more modes, or the "
        "amplitude may have changed. Narrow band_hz to one peak and check the drive.",
    )


def spread(data: Measurements) -> Check:
    measured = [i for i, tracers in enumerate(data.deviations) if tracers.informative]
    if len(measured) < 2:
        return Check(name="spread", passed=True)
    profiles = np.array([alone(data.deviations[i], _SPREADS)[-1] for i in measured])
    deviance = 2 * (profiles.max(axis=1) - profiles[:, profiles.sum(axis=0).argmax()])
    count, best = len(measured), profiles.argmax(axis=1)
    chance = 2 * min(chdtrc(count - 1, deviance.sum()), count * chdtrc(1, deviance.max()))
    worst = measured[np.abs(best - np.median(best)).argmax()]
    return verdict(
        "spread",
        chance >= _FALSE_ALARMS["spread"],
        f"The spread between tracers is not the same in every experiment; "
        f"{data.name(worst)} differs most. The field's pattern may "
        "change with frequency, or tracers may be clumping. Look at the field map, narrow the "
        "field of view, or load fresh tracers.",
    )


def moving_model(fits: list[Fitted]) -> int | None:
    """If the resonance has moved, the model to report."""
    chance = probabilities(fits) * [each.model.drifting for each in fits]
    best = int(chance.argmax())
    # A drift that only mimics another line shape is left to that line shape.
    if chance[best] < 0.1:
        return None
    population = fits[best].population
    speed = population.z[:, list(population.values).index("speed_hz_s")]
    middle = np.median(speed)
    tail = 2 * max(ndtr(-abs(middle) / speed.std()), np.mean(speed * middle < 0) / 2)
    return best if tail < _FALSE_DRIFT or chance[best] > 0.5 else None


def drift(step_hz: Floats, half_width_hz: Floats) -> Check:
    """A drift that is followed is a result. This one outruns the experiments."""
    usual_hz = float(np.median(np.abs(step_hz)))
    return verdict(
        "drift",
        usual_hz < _FASTEST_STEP * np.median(half_width_hz),
        f"The resonance moves by about {usual_hz / 1e3:.2g} kHz from one experiment to the next, "
        "which is too fast to follow. Let the cell settle, lower the amplitude, or leave less "
        "time between experiments.",
    )


def band_edge(band_hz: tuple[float, float], samples: Arrays) -> Check:
    """A posterior that leans on an end of the band is cut off there, and too narrow."""
    low, high = band_hz
    below, middle, above = np.quantile(samples["resonance_hz"], [0.05, 0.5, 0.95])
    sd = (above - below) / 3.29  # a few distant draws must not hide the cut
    located = sd < 0.5 * np.median(samples["half_width_hz"])
    end = "below" if middle - low < high - middle else "above"
    return verdict(
        "band_edge",
        not located or min(middle - low, high - middle) >= _EDGE_SD * sd,
        f"The resonance seems to lie just {end} the band. Widen band_hz on that side.",
    )
