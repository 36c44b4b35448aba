"""From a probe's tracks to one rate, by the same reduction as an experiment's."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from levitune.bayes.contract import Observation, Unusable
from levitune.levitation.geometry import Geometry
from levitune.levitation.pooling import pool
from levitune.levitation.reduce.statuses import BOUND
from levitune.levitation.reduce.summary import Summary, summarise
from levitune.levitation.settings import CellSettings
from levitune.resonance.follower.update import Reading
from levitune.resonance.tracers.random_effects import alone


def summarise_probe(observation: Observation, settings: CellSettings, min_tracers: int) -> Summary:
    summary = summarise(observation, Geometry.of(settings))
    if (tracers := tracers_in(summary)) < min_tracers:
        raise Unusable(f"it measured {tracers} tracers, and hold.min_tracers is {min_tracers}")
    return summary


def tracers_in(summary: Summary) -> int:
    return int((summary.tracks.status <= BOUND).sum())


def read_latest(recent: Sequence[Summary], settings: CellSettings, fresh_spread: float) -> Reading:
    """The earlier ones tell the size response, the node's slope and how the focus moves."""
    centred = []
    for summary in recent:
        # The node's line moves with the resonance, which is where each probe's hold was.
        detuning_hz = summary.setting["frequency_hz"] - summary.setting["hold_frequency_hz"]
        moved = {"frequency_hz": fmean(settings.search.band_hz) + detuning_hz}
        centred.append(replace(summary, setting=summary.setting | moved))
    data, latest = pool(centred, settings, Geometry.of(settings)).measurements, recent[-1]
    log_rate, variance = data.log_rate[-1], data.variance[-1] + (data.loadings[-1] ** 2).sum()
    if latest.deviations.informative:
        _, weight, average, _ = alone(latest.deviations, np.array(fresh_spread))
        log_rate, variance = log_rate + average, variance + 1 / weight
    elif latest.deviations.averaged:
        variance += fresh_spread**2 / latest.deviations.averaged
    drive = latest.setting["frequency_hz"], latest.setting["amplitude_vpp"]
    return Reading(*drive, int(data.kind[-1]), float(log_rate), float(variance))


def warmed(settings: CellSettings, speed_factor: float) -> CellSettings:
    """The settings for tracers that sink so much faster, in a thinner fluid."""
    fluid, tracer, response = settings.fluid, settings.tracer, settings.response
    fluid = fluid.model_copy(update={"viscosity_pa_s": fluid.viscosity_pa_s / speed_factor})
    if speed_um_s := tracer.sinking_speed_um_s:
        tracer = tracer.model_copy(update={"sinking_speed_um_s": speed_um_s * speed_factor})
    if response:
        fall_s = tuple(time_s / speed_factor for time_s in response.fall_s)
        response = response.model_copy(update={"fall_s": fall_s})
    return settings.model_copy(update={"fluid": fluid, "tracer": tracer, "response": response})
