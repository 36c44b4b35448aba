"""Priors as a user writes them: the four built in, and any of scipy's continuous distributions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError
from scipy.special import ndtr, ndtri

from levitune.base.errors import InputError
from levitune.base.values import Floats, Value
from levitune.bayes import priors


class _Written(Value):
    """Takes its numbers in order or by name, and refuses bad ones in one line."""

    def __init__(self, *numbers: float, **named: float) -> None:
        kind, fields = type(self).__name__, list(type(self).model_fields)
        given = dict(zip(fields, numbers, strict=False)) | named
        if given.keys() != set(fields) or len(numbers) + len(named) != len(fields):
            raise InputError(f"{kind} takes two numbers, {' and '.join(fields)}")
        try:
            super().__init__(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            problem = fault["msg"].removeprefix("Value error, ")
            problem = problem.replace("Input", "".join(map(str, fault["loc"])))
            shown = ", ".join(f"{name}={value!r:.40}" for name, value in given.items())
            raise InputError(f"{kind}({shown}): {problem}") from None


class Normal(_Written, priors.Normal):
    """``Normal(mean, sd)``"""


class LogNormal(_Written, priors.LogNormal):
    """``LogNormal(median, log_sd)``"""


class Uniform(_Written, priors.Uniform):
    """``Uniform(low, high)``"""


class LogUniform(_Written, priors.LogUniform):
    """``LogUniform(low, high)``"""


@dataclass(frozen=True)
class Distribution:
    """For example ``Distribution(scipy.stats.beta(2, 5))``."""

    frozen: Any

    def __post_init__(self) -> None:
        if not hasattr(self.frozen, "cdf") or not callable(self._quantile):
            raise InputError(
                "Distribution takes a frozen scipy distribution, such as stats.beta(2, 5), not a "
                f"{type(self.frozen).__name__}; for draws from a prior, use Samples"
            )
        try:
            quartiles = self.from_normal(np.array([[-0.7], [0], [0.7]]))
            discrete = hasattr(self.frozen, "pmf") and np.any(self.frozen.pmf(quartiles) > 0)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Distribution needs one distribution with its numbers: {error}"
            ) from None
        if discrete:
            raise InputError("Distribution takes a continuous distribution, and this is discrete")
        if quartiles.shape != (3, 1):
            raise InputError("Distribution takes one distribution, and this is an array of them")
        if not (np.diff(quartiles[:, 0]) > 0).all():
            raise InputError(
                f"Distribution was given invalid numbers; its quartiles are {quartiles[:, 0]}"
            )

    @property
    def _quantile(self) -> Any:
        """scipy's newer classes, such as ``stats.Normal``, have another name for it."""
        return getattr(self.frozen, "ppf", None) or getattr(self.frozen, "icdf", None)

    def from_normal(self, z: Floats) -> Floats:
        return np.asarray(self._quantile(ndtr(z)))

    def to_normal(self, x: Floats) -> Floats:
        return np.asarray(ndtri(self.frozen.cdf(x)))
