"""What any device's experiments say about its rates: all that this package knows of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from levitune.base.values import Floats, Indices
from levitune.bayes.priors import Normal
from levitune.resonance.tracers.following import Sightings, follow

AT_MOST, MEASURED, AT_LEAST = -1, 0, 1
EXPONENT = Normal(mean=2.0, sd=0.2)
"""The power of the amplitude that the rate follows."""
USUAL_INTERVAL_S = 10.0
_SAME_DRIVE = 0.01


@dataclass(frozen=True)
class Deviations:
    """One experiment's tracers: each one's ln λ less their mean, as a normal likelihood."""

    sightings: Sightings
    value: Floats
    variance: Floats
    """Infinite for a track that says nothing of it."""
    averaged: int = 0
    """If only their mean was measured, over how many tracers."""
    size_sd: float = 0.0
    size_effect: float = 0.0
    """The values assume that the tracers' sizes give ln λ this sd, and were corrected for what size
    does besides: so much for each unit of that."""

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
    time_s: Floats
    """From the first experiment."""
    log_drive: Floats
    """The logarithm of the amplitude over the one at which the curve is described."""

    def __len__(self) -> int:
        return len(self.frequency_hz)

    @property
    def now_s(self) -> float:
        return float(self.time_s.max(initial=0))

    @property
    def interval_s(self) -> float:
        """The usual one between experiments."""
        return float(np.median(np.diff(self.time_s))) if len(self) > 1 else USUAL_INTERVAL_S

    @property
    def off_reference(self) -> bool:
        return bool((np.abs(self.log_drive) > _SAME_DRIVE).any())

    @property
    def amplitudes_differ(self) -> bool:
        return len(self) > 1 and bool(np.ptp(self.log_drive) > 2 * _SAME_DRIVE)

    @cached_property
    def labels(self) -> list[Indices]:
        """For each track, a number that is the same wherever the same tracer was seen."""
        return follow([each.sightings for each in self.deviations])

    def name(self, index: int | np.intp) -> str:
        return f"experiment {index + 1} ({self.frequency_hz[index] / 1e3:.1f} kHz)"
