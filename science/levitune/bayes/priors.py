"""Priors on one parameter, each a monotone map from a standard normal variable.

Samplers work on those normal variables, where no proposal is out of bounds.
"""

from typing import Protocol, Self

import numpy as np
from pydantic import PositiveFloat, model_validator
from scipy.special import ndtr, ndtri

from levitune.base.values import Floats, Value


class Prior(Protocol):
    def from_normal(self, z: Floats) -> Floats: ...

    def to_normal(self, x: Floats) -> Floats: ...


class Normal(Value):
    mean: float
    sd: PositiveFloat

    def from_normal(self, z: Floats) -> Floats:
        return self.mean + self.sd * z

    def to_normal(self, x: Floats) -> Floats:
        return (x - self.mean) / self.sd


class LogNormal(Value):
    median: PositiveFloat
    log_sd: PositiveFloat

    def from_normal(self, z: Floats) -> Floats:
        return self.median * np.exp(self.log_sd * z)

    def to_normal(self, x: Floats) -> Floats:
        return np.log(x / self.median) / self.log_sd


class Uniform(Value):
    low: float
    high: float

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")
        return self

    def from_normal(self, z: Floats) -> Floats:
        return np.asarray(self.low + (self.high - self.low) * ndtr(z))

    def to_normal(self, x: Floats) -> Floats:
        return np.asarray(ndtri((x - self.low) / (self.high - self.low)))


class LogUniform(Uniform):
    low: PositiveFloat
    high: PositiveFloat

    def from_normal(self, z: Floats) -> Floats:
        return np.asarray(self.low * (self.high / self.low) ** ndtr(z))

    def to_normal(self, x: Floats) -> Floats:
        return np.asarray(ndtri(np.log(x / self.low) / np.log(self.high / self.low)))
