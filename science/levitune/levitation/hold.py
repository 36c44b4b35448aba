"""How to lift the tracers before an experiment, given what is known of the cell."""

import math

import numpy as np

from levitune.base.values import Arrays
from levitune.bayes.contract import Setting
from levitune.levitation.lineshape import rate
from levitune.levitation.motion import Geometry
from levitune.levitation.pace import HOLD_STEP_S
from levitune.levitation.settings import CellSettings

_DRAWS = 1000
_STEPS = (2, 3, 5, 9, 17, 33)
_TAILS = (0.0, 0.02, 0.15)
_TIME_CONSTANTS = 6.0
_SHORTEST_S, _LONGEST_S, _OPERATORS_S = 1.0, 6.0, 3.0
_KNOWN_SHORTFALL_S = 0.3
_HOPELESS = 0.3
_SAFE_LIFT, _PRICE_OF_THE_FLOOR_S = 1.5, 100.0


def plan_hold(settings: CellSettings, values: Arrays, informed: bool) -> Setting:
    """The one frequency, or the steps across several, that should leave tracers nearest the node.

    A field of mean rate λ holds a tracer 1/λ seconds of fall below the node. The plan also carries
    that expected shortfall, as the prior for the analysis of the experiment.
    """
    values = {name: column[:_DRAWS] for name, column in values.items()}
    geometry = Geometry.of(settings)
    resonance_hz = values["resonance_hz"]
    plans = [(f, f, 1) for f in np.quantile(resonance_hz, [0.5, 0.25, 0.75])]
    for tail in _TAILS:
        low, high = np.quantile(resonance_hz, [tail, 1 - tail])
        plans += [(low, high, steps) for steps in _STEPS]
    mean_rates = np.array([rate(values, np.linspace(*plan)).mean(axis=1) for plan in plans])
    # Between visits to the resonance the tracers sink.
    ripple_s = np.array([HOLD_STEP_S * steps / 3 if steps > 1 else 0.0 for *_, steps in plans])
    # Tracers that reach the floor are hard to lift again, which may cost the whole run.
    lost = mean_rates < _SAFE_LIFT * geometry.kappa_per_hz * resonance_hz
    loss_s = np.where(lost, _PRICE_OF_THE_FLOOR_S, 1 / mean_rates).mean(axis=1) + ripple_s
    best = int(loss_s.argmin())
    hopeless = lost[best].mean() > _HOPELESS
    if hopeless:  # no gamble on one place beats visiting them all
        best = plans.index((resonance_hz.min(), resonance_hz.max(), _STEPS[-1]))
    low, high, steps = plans[best]

    operators = settings.search.hold_frequency_hz
    if operators and not (informed and steps == 1 and loss_s[best] < _KNOWN_SHORTFALL_S):
        return _setting(operators, operators, 1, _OPERATORS_S)
    if hopeless:  # a long hold that fails only lets the tracers sink further
        unknown = {"shortfall_s": geometry.reference_release_s / 3, "shortfall_log_sd": 1.5}
        return _setting(low, high, steps, _OPERATORS_S) | unknown
    slow = float(np.quantile(mean_rates[best], 0.1))
    hold_s = round(min(max(_TIME_CONSTANTS / slow, _SHORTEST_S), _LONGEST_S), 1)
    unfinished_s = geometry.usable_depth_s / 2 * np.exp(-mean_rates[best] * hold_s)
    log_shortfall = np.log(1 / mean_rates[best] + ripple_s[best] + unfinished_s)
    lower, middle, upper = np.quantile(log_shortfall, [0.05, 0.5, 0.95])
    return _setting(low, high, steps, hold_s) | {
        "shortfall_s": float(f"{min(math.exp(middle), geometry.reference_release_s):.3g}"),
        "shortfall_log_sd": round(
            math.hypot(min((upper - lower) / 3.3, 1.3), 0.3 if steps == 1 else 0.6), 2
        ),
    }


def _setting(low_hz: float, high_hz: float, steps: int, hold_s: float) -> Setting:
    if steps > 1:  # whole hertz, rounded inwards so that the ends stay inside the band
        low_hz, high_hz = math.ceil(low_hz), max(math.floor(high_hz), math.ceil(low_hz))
    return {
        "hold_frequency_hz": float(low_hz + high_hz) / 2,
        "hold_span_hz": float(high_hz - low_hz),
        "hold_steps": float(steps),
        "hold_s": hold_s,
    }
