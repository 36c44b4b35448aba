"""The ``[orbit]`` and ``[schedule]`` settings."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from levitune.base.values import Value
from levitune.bayes.priors import LogNormal

MAX_NIGHTS = 10_000
_KNOWN_GEOMETRY_PERIOD_RATIO = 10


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError(f"the first value ({pair[0]:.10g}) must be below the second")
    return pair


Interval = Annotated[tuple[float, float], AfterValidator(_rising)]
PositiveInterval = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_rising)]


class Geometry(Value):
    """What the slides take as known. The offset and the jitter are then zero."""

    periastron_time_d: float
    argument_rad: float
    max_eccentricity: float = Field(default=0.9, gt=0, le=0.99)


class OrbitModel(Value):
    """The priors. Ranges are log-uniform; with a known geometry they are flat, as in the slides."""

    period_d: PositiveInterval = (1.0, 10_000.0)
    semi_amplitude_m_s: PositiveInterval = (0.5, 100_000.0)
    jitter_m_s: LogNormal = LogNormal(median=3.0, log_sd=1.5)
    planet_probability: float = Field(default=0.5, gt=0, le=1)
    star_mass_msun: PositiveFloat | None = None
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
    """By default one and a half periods, from a month to ten years."""
    exposures: tuple[Exposure, ...] = Field(
        default=(Exposure(noise_m_s=8.0),), min_length=1, max_length=20
    )
    cost_per_day: NonNegativeFloat = 0.0
    """Of waiting, in the unit of the exposures' costs."""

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
