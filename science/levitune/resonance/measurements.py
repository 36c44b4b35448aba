"""What any device's experiments say about its rates: all that this package knows of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from levitune.base.values import Floats, Indices
from levitune.resonance.tracers.following import Sightings, follow

AT_MOST, MEASURED, AT_LEAST = -1, 0, 1


@dataclass(frozen=True)
class Deviations:
    """One experiment's tracers: each one's ln λ less their mean, as a normal likelihood."""

    sightings: Sightings
    value: Floats
    variance: Floats
    """Infinite for a track that says nothing of it."""
    averaged: int = 0
    """If only their mean was measured, over how many tracers."""

    @property
    def informative(self) -> bool:
        return bool(np.isfinite(self.variance).any())


@dataclass(frozen=True)
class Measurements:
    """The mean ln λ of the tracers in each of E experiments, in order."""

    frequency_hz: Floats
    kind: Indices
    """`MEASURED`, or which way the value is a limit."""
    log_rate: Floats
    variance: Floats
    """Of each experiment's own error, or how soft its limit is. It leaves out the spread and,
    where the deviations are informative, their own error."""
    loadings: Floats
    """(E, K): how the errors follow K standard normal variables that all experiments share."""
    deviations: tuple[Deviations, ...]

    def __len__(self) -> int:
        return len(self.frequency_hz)

    @cached_property
    def labels(self) -> list[Indices]:
        """For each track, a number that is the same wherever the same tracer was seen."""
        return follow([each.sightings for each in self.deviations])

    def name(self, index: int | np.intp) -> str:
        return f"experiment {index + 1} ({self.frequency_hz[index] / 1e3:.1f} kHz)"
