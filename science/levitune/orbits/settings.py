"""The ``[orbit]`` and ``[schedule]`` settings."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from levitune.base.values import Value
from levitune.bayes.priors import LogNormal

MAX_NIGHTS = 10_000
SHORTEST_PERIOD_D = 0.2
ASSUMED_MASS_SD = 0.05
"""Of a star's mass that is given with no uncertainty, as a share of it."""
COUNT_NAMES = (
    "no_planet",
    "one_planet",
    *(f"{word}_planets" for word in ("two", "three", "four", "five", "six", "seven", "eight")),
)
_MOST_PLANETS = len(COUNT_NAMES) - 1
_KNOWN_GEOMETRY_PERIOD_RATIO = 10


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError(f"the first value ({pair[0]:.10g}) must be below the second")
    return pair


Interval = Annotated[tuple[float, float], AfterValidator(_rising)]
PositiveInterval = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_rising)]


class Geometry(Value):
    """What the slides take as known. There is then one planet at most, and only stated noise."""

    periastron_time_d: float
    argument_rad: float
    max_eccentricity: float = Field(default=0.9, gt=0, le=0.99)


class OrbitModel(Value):
    """The priors. Ranges are log-uniform; with a known geometry they are flat, as in the slides."""

    period_d: PositiveInterval = (SHORTEST_PERIOD_D, 10_000.0)
    semi_amplitude_m_s: PositiveInterval = (0.5, 100_000.0)
    jitter_m_s: LogNormal = LogNormal(median=3.0, log_sd=1.5)
    planet_probability: float = Field(default=0.5, gt=0, le=1)
    """Of at least one."""
    max_planets: int = Field(default=6, ge=1, le=_MOST_PLANETS)
    trend: bool = True
    """Whether the velocities may have a slope or a curvature of their own."""
    bad_point_share: float = Field(default=0.01, ge=0, le=0.2)
    """As expected before any data. With zero, every point is trusted."""
    star_mass_msun: PositiveFloat | None = None
    star_mass_sd_msun: NonNegativeFloat | None = None
    instruments: tuple[str, ...] = ()
    """Names for the numbers in the data's ``instrument`` column."""
    geometry: Geometry | None = None

    @model_validator(mode="after")
    def _few_modes_for_a_known_geometry(self) -> Self:
        if self.geometry and self.period_d[1] > _KNOWN_GEOMETRY_PERIOD_RATIO * self.period_d[0]:
            raise ValueError(
                f"a known geometry needs period_d within a factor of {_KNOWN_GEOMETRY_PERIOD_RATIO}"
            )
        return self

    @model_validator(mode="after")
    def _mass_before_its_uncertainty(self) -> Self:
        if self.star_mass_sd_msun is not None and self.star_mass_msun is None:
            raise ValueError("the uncertainty of the star's mass needs the mass itself")
        if self.star_mass_relative_sd >= 1:
            raise ValueError("the uncertainty of the star's mass is in suns, and must be below it")
        return self

    @property
    def star_mass_relative_sd(self) -> float:
        if self.star_mass_sd_msun is None or self.star_mass_msun is None:
            return ASSUMED_MASS_SD
        return self.star_mass_sd_msun / self.star_mass_msun


class Night(Value):
    start_d: float
    end_d: float
    cost: NonNegativeFloat = 0.0
    """Added to the cost of an exposure."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end_d < self.start_d:
            raise ValueError(f"a night ends ({self.end_d:.10g}) before it starts")
        return self


class Exposure(Value):
    noise_m_s: PositiveFloat
    cost: PositiveFloat = 1.0


class Schedule(Value):
    setup: Literal["even", "designed"] = "designed"
    setup_observations: int = Field(default=10, ge=0, le=200)
    setup_d: Interval = (0.0, 730.0)
    window_d: Interval | None = None
    nights: tuple[Night, ...] = Field(default=(), max_length=MAX_NIGHTS)
    in_order: bool = True
    """Each time follows the latest, by at most `horizon_d`. Only a plan can do without that."""
    horizon_d: PositiveFloat | None = None
    """By default one and a half of the longest period, from a month to ten years."""
    exposures: tuple[Exposure, ...] = Field(
        default=(Exposure(noise_m_s=8.0),), min_length=1, max_length=20
    )
    cost_per_day: NonNegativeFloat = 0.0
    """Of waiting, in the unit of the exposures' costs."""
    aim_planet: int | None = Field(default=None, ge=1, le=_MOST_PLANETS)
    """Its place in ``planets``, from 1. Beyond the last, the aim is whether there is another."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not (self.in_order or self.window_d or self.nights):
            raise ValueError("in_order = false needs window_d or nights")
        if self.window_d and self.nights and not self.available:
            raise ValueError("none of the nights lies in the window")
        if self.setup_observations and self.nights and not self.setup_nights:
            raise ValueError("none of the nights lies in setup_d")
        return self

    @property
    def setup_nights(self) -> list[Night]:
        low, high = self.setup_d
        return [night for night in self.nights if night.start_d <= high and night.end_d >= low]

    @property
    def available(self) -> list[Night]:
        """The nights within the window, or whichever of the two is given."""
        if self.window_d is None:
            return list(self.nights)
        low, high = self.window_d
        return [
            Night(start_d=max(night.start_d, low), end_d=min(night.end_d, high), cost=night.cost)
            for night in self.nights or [Night(start_d=low, end_d=high)]
            if night.start_d <= high and night.end_d >= low
        ]


class OrbitSettings(Value):
    orbit: OrbitModel = OrbitModel()
    schedule: Schedule = Schedule()

    @model_validator(mode="after")
    def _aim_within_reach(self) -> Self:
        most = 1 if self.orbit.geometry else self.orbit.max_planets
        if (aim := self.schedule.aim_planet or 0) > most:
            raise ValueError(f"the aim is planet {aim}, but the fit allows only {most}")
        return self
