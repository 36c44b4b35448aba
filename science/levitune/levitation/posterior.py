"""What a posterior carries besides its samples, for the designer and the figures."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from statistics import median
from typing import Self

import numpy as np

from levitune.base.flatten import flatten, unflatten
from levitune.base.values import Arrays, Floats
from levitune.levitation.geometry import Geometry
from levitune.levitation.pooling import Pooled
from levitune.levitation.reduce.focus import Focus
from levitune.levitation.reduce.statuses import BOUND
from levitune.levitation.reduce.summary import Summary
from levitune.resonance.belief import Belief
from levitune.resonance.measurements import Measurements

_RECENT = 5
# Until the rig has been seen, the designer assumes one like the published rig.
_ASSUMED_TRACERS, _ASSUMED_NOISE_IN_FALLS = 20, 0.1


@dataclass(frozen=True)
class Rig:
    """What is believed of how well the rig measures."""

    experiments: int
    tracers: int
    noise_s: float
    """Of one size, in seconds of fall."""
    focus: Focus
    node_sd_s: float
    bends: Floats
    bends_covariance: Floats

    @classmethod
    def of(cls, summaries: Sequence[Summary], pooled: Pooled, geometry: Geometry) -> Self:
        tracers, noise_s = _ASSUMED_TRACERS, _ASSUMED_NOISE_IN_FALLS * geometry.usual_fall_s
        motion = Focus()
        if summaries:
            tracers = max(int((summaries[-1].tracks.status <= BOUND).sum()), 1)
        if recent := [s for s in summaries if s.guess.falls][-_RECENT:]:
            noise_s = median(s.noise_px / abs(s.gain_px_s) for s in recent)
            # The fastest frames tell the shake's frequency best.
            shake_hz = min(recent, key=lambda s: s.frame_interval_s).focus.shake_hz
            motion = Focus(median(s.focus.shake_um for s in recent), shake_hz, pooled.wander_um)
        bends = pooled.bends, pooled.bends_covariance
        return cls(len(summaries), tracers, noise_s, motion, pooled.node_sd_s, *bends)


@dataclass(frozen=True)
class Tracks:
    """One row for each track of each experiment."""

    experiment: Floats
    frequency_hz: Floats
    particle: Floats
    label: Floats
    """The same wherever the same tracer was seen."""
    status: Floats
    rate_q05: Floats
    rate_per_s: Floats
    rate_q95: Floats
    x_px: Floats
    y_px: Floats
    deviation: Floats
    """Of ln λ from the experiment's mean."""
    precision: Floats
    since_hz: Floats
    """How far the resonance has moved since."""
    by_amplitude: Floats
    """The part of ln λ that is due to another amplitude than that of the results."""

    @classmethod
    def of(
        cls, summaries: Sequence[Summary], data: Measurements, since_hz: Floats, exponent: float
    ) -> Self:
        columns = [np.empty((len(fields(cls)), 0))]
        for index, (summary, label) in enumerate(zip(summaries, data.labels, strict=True)):
            tracks, deviations = summary.tracks, summary.deviations
            rows = np.broadcast_arrays(
                index + 1,
                data.frequency_hz[index],
                tracks.particle,
                label,
                tracks.status,
                *tracks.quantiles_per_s,
                *np.nan_to_num(deviations.sightings.ends_px.mean(axis=1)).T,
                deviations.value,
                1 / deviations.variance,
                since_hz[index],
                exponent * data.log_drive[index],
            )
            columns.append(np.array(rows))
        return cls(*np.hstack(columns))

    def arrays(self) -> Arrays:
        return flatten(self, "tracks")

    @classmethod
    def read(cls, arrays: Arrays) -> Self:
        return unflatten(cls, arrays, "tracks")


@dataclass(frozen=True)
class Detail:
    belief: Belief
    rig: Rig
    tracks: Tracks

    def arrays(self) -> Arrays:
        return flatten(self.belief, "belief") | flatten(self.rig, "rig") | self.tracks.arrays()

    @classmethod
    def read(cls, arrays: Arrays) -> Self:
        belief, rig = unflatten(Belief, arrays, "belief"), unflatten(Rig, arrays, "rig")
        return cls(belief, rig, Tracks.read(arrays))
