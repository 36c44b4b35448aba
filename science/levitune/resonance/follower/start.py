"""The follower's first belief, from a calibration."""

import math
from dataclasses import dataclass, replace

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.resonance import measurements
from levitune.resonance.belief import NO_PEAK, Belief
from levitune.resonance.follower import motion
from levitune.resonance.follower.curve import SHIFT_PER_KELVIN, Origin, departures
from levitune.resonance.follower.mixture import (
    BEND,
    BY_THERMOMETER,
    ENERGY_SLOPE,
    EXPONENT,
    MOBILITY_SLOPE,
    OFFSET,
    SHIFT,
    SIZE,
    TILT,
    TOP,
    WIDTH,
    WIDTH_SLOPE,
    Mixture,
)
from levitune.resonance.materials import Fluid, Tracer, water
from levitune.resonance.units import contrast_factor

_DRAWS = 500
# Means and sds. The slopes are those of computed stacks.
_PRIORS = {
    ENERGY_SLOPE: (0.0, 0.009),
    WIDTH_SLOPE: (0.004, 0.004),
    EXPONENT: (measurements.EXPONENT.mean, measurements.EXPONENT.sd),
    TILT: (0.0, 0.08),
    BEND: (0.01, 0.015),
    OFFSET: (0.0, 0.04),
}
_SHAPE_AT = np.array([-3.0, -2.0, 2.0, 3.0])  # half widths
_WARMING_K = 8.0  # over which the slopes of water's properties are taken
_WATER_SD = 0.25  # of those, for the share of the shift that the water's sound speed makes
_OTHER_FLUID_SD = 0.015
_DAY_S = 86400.0
_IN_A_DAY = {SHIFT: 4.0, TOP: 0.15, WIDTH: 0.1, TILT: 0.03}
_LEAST_DAYS, _MOST_DAYS = 0.06, 4.0
_ANOTHER_CELL, _ANOTHER_SHAPE = 0.1, {TOP: 0.7, WIDTH: 0.4, TILT: 0.08}


@dataclass(frozen=True)
class Warmed:
    """What a unit of shift adds to the logarithms of the sinking speed and the rate per energy."""

    speed: float
    mobility: float

    @classmethod
    def of(cls, tracer: Tracer, fluid: Fluid) -> "Warmed":
        if not _is_water(fluid):
            return cls(0.0, 0.0)
        ends = []
        for temperature_k in (fluid.temperature_k, fluid.temperature_k + _WARMING_K):
            then = fluid.model_copy(update=water(temperature_k))
            contrast = contrast_factor(tracer.density_kg_m3, tracer.compressibility_per_pa, then)
            force = abs(float(contrast)) / then.sound_speed_m_s**2
            ends.append([1 / then.viscosity_pa_s, force / then.viscosity_pa_s])
        speed, mobility = np.diff(np.log(ends), axis=0)[0] / _WARMING_K
        return cls(float(speed), float(mobility) + 2 * SHIFT_PER_KELVIN)


def first_belief(
    origin: Origin, samples: Arrays, belief: Belief | None, tracer: Tracer, fluid: Fluid
) -> Mixture:
    """Without `belief`, the curve's shape and the tracers' offset keep their priors."""
    known = _of_samples(samples) if belief is None else _of_belief(belief, samples)
    known[SHIFT] = (known[SHIFT] - origin.frequency_hz) / origin.hz_per_shift
    priors = _PRIORS | {BY_THERMOMETER: (0.0, 1.5), MOBILITY_SLOPE: (0.0, _OTHER_FLUID_SD)}
    if _is_water(fluid):
        mobility = Warmed.of(tracer, fluid).mobility
        priors[MOBILITY_SLOPE] = mobility, _WATER_SD * abs(mobility)
        priors[BY_THERMOMETER] = 1.0, 0.4
    if (exponent := samples.get("voltage_exponent")) is not None:
        priors[EXPONENT] = float(exponent.mean()), float(exponent.std())

    count = len(known[SHIFT])
    mean = np.zeros((count, SIZE))
    for unknown in priors.keys() | known.keys():
        mean[:, unknown] = known[unknown] if unknown in known else priors[unknown][0]
    draws = Mixture(
        np.full(count, 1 / count), np.zeros(count, np.intp), mean, np.zeros((count, SIZE, SIZE))
    )
    mixture = draws.reduced(origin.half_width(draws))
    mixture = mixture.widened({u: sd for u, (_, sd) in priors.items() if u not in known})
    return motion.in_every_regime(mixture)


def aged(mixture: Mixture, origin: Origin, age_s: float, band_hz: tuple[float, float]) -> Mixture:
    """For a cell that has been left for so long, and may have been filled again or exchanged."""
    scale = math.sqrt(min(max(age_s / _DAY_S, _LEAST_DAYS), _MOST_DAYS))
    mean, covariance = mixture.mean.copy(), mixture.covariance.copy()
    mean[:, OFFSET] = covariance[:, OFFSET] = covariance[:, :, OFFSET] = 0.0  # other tracers
    same = replace(mixture, mean=mean, covariance=covariance).widened(
        {OFFSET: _PRIORS[OFFSET][1], **{unknown: scale * sd for unknown, sd in _IN_A_DAY.items()}}
    )
    other = same.merged(np.zeros(len(same), np.intp))
    other = other.widened({SHIFT: (band_hz[1] - band_hz[0]) / 3 / origin.hz_per_shift})
    other = replace(other.widened(_ANOTHER_SHAPE), regime=np.array([motion.REGIMES // 2]))
    return Mixture.join(same.times(1 - _ANOTHER_CELL), other.times(_ANOTHER_CELL))


def _is_water(fluid: Fluid) -> bool:
    return fluid.material.lower() == "water"


def _of_samples(samples: Arrays) -> dict[int, Floats]:
    return {
        SHIFT: samples["resonance_hz"],
        TOP: np.log(samples["peak_rate_per_s"]),
        WIDTH: np.log(samples["half_width_hz"]),
    }


def _of_belief(belief: Belief, samples: Arrays) -> dict[int, Floats]:
    """Of the peak that the samples describe."""
    low_hz, high_hz = samples["resonance_hz"].min(), samples["resonance_hz"].max()
    among = (belief.resonance_hz >= low_hz) & (belief.resonance_hz <= high_hz)
    among &= belief.hypothesis != NO_PEAK
    index = belief.pick(_DRAWS, np.random.default_rng(0), among.astype(float))
    cells = belief.cells[index]
    place_hz, width_hz = belief.resonance_hz[index], belief.half_width_hz[index]
    top = np.log(belief.peak_rate_per_s[index])
    log_rates = [
        cells.curves[n : n + 1].log_rate(place_hz[n] + width_hz[n] * _SHAPE_AT)[:, 0]
        for n in range(_DRAWS)
    ]
    excess = np.array(log_rates) - top[:, None] + np.log1p(_SHAPE_AT**2)
    tilt, bend = np.linalg.lstsq(np.column_stack(departures(_SHAPE_AT)), excess.T)[0]
    shape = {TILT: tilt, BEND: bend, OFFSET: cells.offset}
    return {SHIFT: place_hz, TOP: top, WIDTH: np.log(width_hz)} | shape
