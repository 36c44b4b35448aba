"""The product's posterior beside that of the direct model, on the same small run."""

from unittest import mock

import numpy as np
from scipy import stats
from tests.levitation.direct import Direct, Scales
from tests.levitation.experiments import SCIENCE, setting, with_columns

from levitune.bayes.smc import Target, sample
from levitune.levitation import pooling
from levitune.levitation.geometry import Geometry
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

GIVEN = {
    "spread": 0.25,
    "lasting_share": 0.5,
    "floor_share": 0.01,
    "neighbour_share": 0.12,
    "discrepancy": 0.01,
}
NOISE_PX = 0.03


def small_run(peak_rate_per_s, seed):
    cell = Simulation(
        peak_rate_per_s=peak_rate_per_s,
        tracers=4,
        clumping=False,
        debris=False,
        noise_px=NOISE_PX,
        focus_shake_um=0.3,
        focus_wander_um=0.3,
    )
    rig, observations, tracers = TraceRig(cell, seed), [], []
    for x in (-1.5, -0.5, 0.5, 1.5):
        rate_hz = 4 * peak_rate_per_s / (1 + x * x)
        whole = rig.measure(setting(cell, x, frames=14, frame_rate_hz=rate_hz))
        time_s = whole.table["time_s"]
        kept = (time_s >= 0) | (np.round(10 * time_s) % 3 == 0)
        observations.append(with_columns(whole, **{k: v[kept] for k, v in whole.table.items()}))
        tracers.append(rig.tracer_of_particle)
    return observations, tracers


def compare(peak_rate_per_s, seed, draws):
    """For ln α, β and ln γ: the difference of the medians, its Monte Carlo error, and the ratio of
    the standard deviations. The first two are in the direct posterior's standard deviations."""
    observations, tracers = small_run(peak_rate_per_s, seed)
    summaries, rng = [SCIENCE.summarise(o) for o in observations], np.random.default_rng(seed)
    with mock.patch.object(
        pooling, "_BEND_SCALES", np.ones((3, 2))
    ):  # the direct model has one scale
        full = SCIENCE.target(summaries)
        wander_um = pooling.pool(
            summaries, SCIENCE.settings, Geometry.of(SCIENCE.settings)
        ).wander_um
    priors = {name: prior for name, prior in full.priors.items() if name not in GIVEN}

    def given(values):
        return full.log_likelihood(
            values | {k: 0 * values["resonance_hz"] + GIVEN[k] for k in GIVEN}
        )

    population = sample(Target(priors, given), rng, draws=4000)
    scales = Scales(
        **GIVEN,
        noise_px=NOISE_PX,
        shortfall_s=min(4 / max(s.rate_per_s for s in summaries), 1.6),
        shakes=[(s.focus.shake_um, s.focus.shake_hz) for s in summaries],
        wander_um=wander_um,
    )
    direct = Direct(observations, tracers, scales).sample_peaks(population.z.mean(0), draws, rng)
    fast, direct = np.log(list(population.values.values())).T, np.log(direct)
    batches = np.array([np.median(batch, axis=0) for batch in np.array_split(direct, 15)])
    sd, fast_sd = (stats.iqr(each, axis=0, scale="normal") for each in (direct, fast))
    error = batches.std(axis=0, ddof=1) / np.sqrt(len(batches)) / sd
    return (np.median(fast, axis=0) - np.median(direct, axis=0)) / sd, error, fast_sd / sd
