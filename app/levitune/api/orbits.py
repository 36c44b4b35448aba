"""Orbits from data that already exist, and the best times to observe next."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levitune.api.results import AnyPath, Exports, Results, scene_of
from levitune.base.errors import InputError
from levitune.base.values import Floats
from levitune.bayes.campaign import Campaign
from levitune.bayes.contract import Posterior
from levitune.bayes.priors import LogUniform
from levitune.bayes.stopping import MAX_EXPERIMENTS, Stop
from levitune.inputs.settings_file import validate
from levitune.orbits.astrometry import Positions, infer_astrometry, parallax_factors
from levitune.orbits.nights import read_nights
from levitune.orbits.reader import MAX_POINTS, Reading, read_velocities
from levitune.orbits.science import OrbitScience
from levitune.orbits.search.periodogram import shortest_period_d
from levitune.orbits.settings import OrbitSettings, Schedule

_SPANS_SEARCHED = 4
_RECENT_POINTS = 20
_FURTHEST_D = 20_000
_FEWEST_POSITIONS = 7


def fit_velocities(
    source: AnyPath | Sequence[ArrayLike],
    *,
    unit: str | None = None,
    period_d: tuple[float, float] | None = None,
    window_d: tuple[float, float] | None = None,
    nights: AnyPath | Sequence[float] | None = None,
    noise_m_s: float | None = None,
    cost_per_day: float = 0.0,
    star_mass_msun: float | None = None,
    star_mass_sd_msun: float | None = None,
    max_planets: int | None = None,
    trend: bool = True,
    aim_planet: int | None = None,
    seed: int = 0,
) -> Results:
    """What ``levitune orbit`` does.

    `source` is a file, or the columns (time_d, velocity_m_s, sd_m_s) with perhaps the instruments'
    names as a fourth. `nights` is a file or a list of times.
    """
    is_file = isinstance(source, str | os.PathLike)
    reading = read_velocities(Path(source), unit) if is_file else _from_columns(source, unit)  # type: ignore[arg-type]
    table = reading.observation.table
    time_d = table["time_d"]
    recent = table["sd_m_s"][table["instrument"] == table["instrument"][-1]][-_RECENT_POINTS:]
    orbit = {
        "period_d": period_d or _blind_range(time_d, velocity=True),
        "instruments": reading.instruments,
        "star_mass_msun": star_mass_msun,
        "star_mass_sd_msun": star_mass_sd_msun,
        "trend": trend,
        **({} if max_planets is None else {"max_planets": max_planets}),
    }
    schedule = {
        "setup_observations": 0,
        "window_d": window_d,
        "nights": _nights(nights),
        "in_order": window_d is None and nights is None,
        "exposures": [{"noise_m_s": float(np.median(recent)) if noise_m_s is None else noise_m_s}],
        "cost_per_day": cost_per_day,
        "aim_planet": aim_planet,
    }
    settings = validate(OrbitSettings, {"orbit": orbit, "schedule": schedule}, "the options")
    _require_same_scale(settings.schedule, time_d)
    science = OrbitScience(settings)
    campaign = Campaign(science, seed=seed, stop=Stop(max_experiments=MAX_EXPERIMENTS))
    campaign.tell(reading.observation)
    scene = scene_of("orbit", settings.model_dump(mode="json"), campaign, [reading.observation])
    notes = [*scene.result.notes, *reading.notes]
    if settings.schedule.in_order:
        first, last = scene.proposal.utility["time_d"][[0, -1]]
        notes.append(
            f"The next time was sought from {first:.1f} to {last:.1f} d, just after the data. "
            "Give --window or --nights for the times that you have."
        )
    result = scene.result.model_copy(update={"notes": notes})
    return Results(replace(scene, result=result, about={"Input": Path(reading.source).name}))


@dataclass(frozen=True, repr=False)
class AstrometricOrbit(Exports):
    _posterior: Posterior

    @property
    def posterior(self) -> Posterior:
        return self._posterior


def fit_astrometry(
    time_d: ArrayLike,
    east_mas: ArrayLike,
    north_mas: ArrayLike,
    sd_mas: ArrayLike,
    *,
    ra_dec_deg: tuple[float, float] | None = None,
    parallax_factor: ArrayLike | None = None,
    period_d: tuple[float, float] | None = None,
    seed: int = 0,
) -> AstrometricOrbit:
    """An orbit, parallax and proper motion from offsets on the sky.

    `sd_mas` is one number, one for each time, or a pair of those for east and north. Give either
    the star's coordinates, with times as Julian dates, or the parallax factors as (east, north).
    """
    time, east, north = _numbers([time_d, east_mas, north_mas], "times and the two offsets")
    if not _FEWEST_POSITIONS <= len(time) <= MAX_POINTS or not np.ptp(time):
        raise InputError(f"astrometry needs from {_FEWEST_POSITIONS} to {MAX_POINTS:,} epochs")
    if (ra_dec_deg is None) == (parallax_factor is None):
        raise InputError("give either ra_dec_deg or parallax_factor")
    factors = parallax_factors(time, *ra_dec_deg) if ra_dec_deg else np.asarray(parallax_factor)
    sd = np.asarray(sd_mas, dtype=float)
    sd = sd[:, None] if sd.shape == (2,) else sd
    if factors.shape != (2, len(time)) or sd.shape not in ((), (2, 1), time.shape, factors.shape):
        raise InputError(f"the uncertainties and parallax factors must suit {len(time)} epochs")
    data = Positions(time, np.array([east, north]), np.broadcast_to(sd, factors.shape), factors)
    sound = np.isfinite([time, *np.vstack(data[1:])]).all(axis=0) & (data.sd_mas > 0).all(axis=0)
    if not sound.all():
        raise InputError(f"epoch {np.argmin(sound)} has a NaN, or an uncertainty of zero or less")
    low, high = period_d or _blind_range(time, velocity=False)
    prior = validate(LogUniform, {"low": low, "high": high}, "period_d")
    return AstrometricOrbit(infer_astrometry(data, prior, np.random.default_rng(seed)))


def _blind_range(time_d: Floats, *, velocity: bool) -> tuple[float, float]:
    span_d = float(np.ptp(time_d))
    return shortest_period_d(span_d, velocity=velocity), _SPANS_SEARCHED * max(span_d, 1.0)


def _numbers(columns: Sequence[ArrayLike], what: str) -> Floats:
    try:
        numbers = np.array(columns, dtype=float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 2 or len(numbers) != 3:
        raise InputError(f"the {what} must be three columns of numbers, of equal length")
    return numbers


def _from_columns(columns: Sequence[ArrayLike], unit: str | None) -> Reading:
    if unit is not None:
        raise InputError("unit is for files; give columns in m/s")
    time, value, sd = _numbers(list(columns)[:3], "times, velocities and uncertainties")
    labels = np.asarray(columns[3], dtype=str).tolist() if len(columns) > 3 else [""] * len(time)
    if len(labels) != len(time):
        raise InputError("there must be one instrument's name for each time")
    reading = Reading("the table", np.arange(len(time)), place="row")
    reading.accept(time, value, sd, labels)
    return reading


def _nights(nights: AnyPath | Sequence[float] | None) -> Sequence[Any]:
    if isinstance(nights, str | os.PathLike):
        return read_nights(Path(nights))
    return [] if nights is None else [{"start_d": float(t), "end_d": float(t)} for t in nights]


def _require_same_scale(schedule: Schedule, time_d: Floats) -> None:
    for night in schedule.available:
        for time in (night.start_d, night.end_d):
            if not time_d[0] - _FURTHEST_D < time < time_d[-1] + _FURTHEST_D:
                raise InputError(
                    f"the time {time:.10g} is on another scale than the data, which run from "
                    f"{time_d[0]:.10g} to {time_d[-1]:.10g}; give it with the same date offset"
                )
