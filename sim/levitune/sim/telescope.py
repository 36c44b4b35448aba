"""A simulated telescope. It solves the orbit in its own way, so that it can test the analysis."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, PositiveFloat

from levitune.actors.base import Actor, handles
from levitune.base.values import Floats, Value
from levitune.bayes.contract import Observation, Setting
from levitune.bayes.seeds import stage_rng
from levitune.experiments.custom.messages import Measure, Measured

_BISECTIONS = 52
_YEAR_D = 365.25


class Planet(Value):
    """The defaults are the slides' planet."""

    period_d: PositiveFloat = 800.0
    eccentricity: float = Field(default=0.5, ge=0, lt=1)
    semi_amplitude_m_s: NonNegativeFloat = 50.0
    """Zero for no planet."""
    argument_rad: float = 1.0
    periastron_time_d: float = 300.0

    def true_anomaly(self, time_d: ArrayLike) -> Floats:
        """By bisection on the time since periastron, which rises with the angle."""
        e = self.eccentricity
        turns = (np.asarray(time_d) - self.periastron_time_d) / self.period_d
        wanted = 2 * np.pi * (turns - np.round(turns))
        angle, step = np.zeros(wanted.shape), np.pi / 2
        for _ in range(_BISECTIONS):
            swept = 2 * np.arctan(np.sqrt((1 - e) / (1 + e)) * np.tan(angle / 2))
            swept -= e * np.sqrt(1 - e**2) * np.sin(angle) / (1 + e * np.cos(angle))
            angle, step = angle + step * np.sign(wanted - swept), step / 2
        return angle

    def reflex_m_s(self, time_d: ArrayLike) -> Floats:
        from_node = self.true_anomaly(time_d) + self.argument_rad
        shape = np.cos(from_node) + self.eccentricity * np.cos(self.argument_rad)
        return np.asarray(self.semi_amplitude_m_s * shape)


class Star(Planet):
    """The ``[simulation]`` settings of an orbit: a star, with its first planet's elements."""

    more_planets: tuple[Planet, ...] = ()
    offset_m_s: float = 0.0
    trend_m_s_per_yr: float = 0.0
    jitter_m_s: NonNegativeFloat = 0.0
    jitter_time_d: NonNegativeFloat = 0.0
    """Within a table, the jitter's correlation falls by a factor of e in this time."""
    bad_point_share: float = Field(default=0.0, ge=0, le=1)
    bad_point_m_s: PositiveFloat = 100.0
    """A bad point is off by anything up to this."""

    def velocity_m_s(self, time_d: ArrayLike) -> Floats:
        drift = self.offset_m_s + self.trend_m_s_per_yr * np.asarray(time_d) / _YEAR_D
        return np.asarray(drift + sum(p.reflex_m_s(time_d) for p in (self, *self.more_planets)))

    def observe(self, setting: Setting, rng: np.random.Generator) -> Observation:
        return Observation(setting, self.table([setting["time_d"]], setting["noise_m_s"], rng))

    def table(
        self, time_d: ArrayLike, noise_m_s: ArrayLike, rng: np.random.Generator
    ) -> dict[str, Floats]:
        times = np.asarray(time_d, dtype=float)
        sd = np.full(times.shape, noise_m_s, dtype=float)
        if self.jitter_time_d:
            velocity = rng.normal(self.velocity_m_s(times) + self._activity(times, rng), sd)
        else:
            velocity = rng.normal(self.velocity_m_s(times), np.hypot(sd, self.jitter_m_s))
        if self.bad_point_share:
            bad = rng.random(times.shape) < self.bad_point_share
            velocity += bad * rng.uniform(-self.bad_point_m_s, self.bad_point_m_s, times.shape)
        return {"time_d": times, "velocity_m_s": velocity, "sd_m_s": sd}

    def _activity(self, times: Floats, rng: np.random.Generator) -> Floats:
        """An Ornstein–Uhlenbeck process."""
        values, latest, value = np.empty(len(times)), -np.inf, 0.0
        for row in np.argsort(times):
            kept = np.exp((latest - times[row]) / self.jitter_time_d)
            value = values[row] = rng.normal(kept * value, self.jitter_m_s * np.sqrt(1 - kept**2))
            latest = times[row]
        return values


class TelescopeConfig(Value):
    star: Star
    seed: int


class Telescope(Actor[TelescopeConfig]):
    @handles(Measure)
    async def measure(self, request: Measure) -> Measured:
        rng = stage_rng(self.config.seed, request.completed, "measure")
        return Measured(table=self.config.star.observe(request.setting, rng).table)
