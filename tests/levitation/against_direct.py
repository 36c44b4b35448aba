"""The product's posterior beside that of the direct model, on the same small run."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from scipy import stats
from tests.levitation.direct import Direct, Scales, peaks_of, weigh_peaks
from tests.levitation.experiments import SCIENCE, setting, with_columns

from levitune.bayes.smc import Target, sample
from levitune.levitation import pooling
from levitune.levitation.geometry import Geometry
from levitune.levitation.reduce import fit, priors, traces
from levitune.levitation.reduce.linear import OwnFit
from levitune.levitation.reduce.statuses import GOOD, Population
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

GIVEN = {
    "spread": 0.25,
    "lasting_share": 0.5,
    "floor_share": 0.01,
    "neighbour_share": 0.12,
    "discrepancy": 0.01,
}
TRACERS, NOISE_PX = 4, 0.03
_NODES, _BATCHES, _THINNING = 20_000, 15, 4


def small_run(peak_rate_per_s, seed, frames):
    cell = Simulation(
        peak_rate_per_s=peak_rate_per_s,
        tracers=TRACERS,
        clumping=False,
        debris=False,
        noise_px=NOISE_PX,
        focus_shake_um=0.3,
        focus_wander_um=0.3,
    )
    rig, observations, tracers = TraceRig(cell, seed), [], []
    for x in (-1.5, -0.5, 0.5, 1.5):
        rate_hz = frames / 3.5 * peak_rate_per_s / (1 + x * x)
        whole = rig.measure(setting(cell, x, frames=frames, frame_rate_hz=rate_hz))
        time_s = whole.table["time_s"]
        kept = (time_s >= 0) | (np.round(10 * time_s) % 3 == 0)
        observations.append(with_columns(whole, **{k: v[kept] for k, v in whole.table.items()}))
        tracers.append(rig.tracer_of_particle)
    return observations, tracers


@contextmanager
def given_scales():
    """The product, told what the direct model is told. Otherwise the two models would differ."""

    def noise(size_px):
        return np.full(size_px.shape, NOISE_PX**2), np.zeros(size_px.shape, bool)

    all_good = Population(np.full(TRACERS, GOOD), GIVEN["spread"], 0.12)
    with (
        mock.patch.object(traces, "_noise_and_spikes", noise),
        mock.patch.object(fit, "classify", return_value=all_good),
        mock.patch.object(OwnFit, "better_scale", return_value=1.0),
        mock.patch.object(priors, "student_widening", np.ones_like),
        mock.patch.object(pooling, "_BEND_SCALES", np.ones((3, 2))),
    ):
        yield


def compare(peak_rate_per_s, seed, draws, frames=14):
    """For ln α, β and ln γ: the difference of the medians, its Monte Carlo error, and the ratio of
    the standard deviations. The first two are in the direct posterior's standard deviations."""
    observations, tracers = small_run(peak_rate_per_s, seed, frames)
    rng = np.random.default_rng(seed)
    with given_scales():
        summaries = [SCIENCE.summarise(o) for o in observations]
        full = SCIENCE.target(summaries)
        wander_um = pooling.pool(
            summaries, SCIENCE.settings, Geometry.of(SCIENCE.settings)
        ).wander_um
    free = {name: prior for name, prior in full.priors.items() if name not in GIVEN}

    def given(values):
        return full.log_likelihood(
            values | {k: 0 * values["resonance_hz"] + GIVEN[k] for k in GIVEN}
        )

    population = sample(Target(free, given), rng, draws=4000)
    scales = Scales(
        **GIVEN,
        noise_px=NOISE_PX,
        shortfall_s=min(4 / max(s.rate_per_s for s in summaries), 1.6),
        shakes=[(s.focus.shake_um, s.focus.shake_hz) for s in summaries],
        wander_um=wander_um,
    )
    rough = np.log([s.rate_per_s for s in summaries])
    offsets = Direct(observations, tracers, scales, rough).sample_offsets(draws, rng)
    frequency_hz = np.array([o.setting["frequency_hz"] for o in observations])

    # The fast posterior only says where to put the nodes, which reach far beyond it.
    nodes = stats.multivariate_t(population.z.mean(axis=0), 2 * np.cov(population.z.T), df=4)
    z = nodes.rvs(_NODES, rng).clip(-7, 7)
    batches = [batch[::_THINNING] for batch in np.array_split(offsets, _BATCHES)]
    weights = np.array([weigh_peaks(z, b, rough + b, scales, frequency_hz) for b in batches])
    weights /= nodes.pdf(z)

    def quartiles(values, weight=None):
        return np.quantile(values, [0.25, 0.5, 0.75], 0, method="inverted_cdf", weights=weight)

    logs = np.log(peaks_of(z))
    fast, direct = (
        quartiles(np.log(list(population.values.values())).T),
        quartiles(logs, sum(weights)),
    )
    sd, fast_sd = ((each[2] - each[0]) / 1.349 for each in (direct, fast))
    without_one = [quartiles(logs, sum(weights) - weight)[1] for weight in weights]
    error = np.std(without_one, axis=0) * np.sqrt(_BATCHES - 1)  # the jackknife
    return (fast[1] - direct[1]) / sd, error / sd, fast_sd / sd
