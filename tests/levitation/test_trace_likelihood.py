"""From sizes to the table over (μ, σ), each step against brute force."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from tests.levitation.experiments import SCIENCE, observe, setting, with_columns

from levitune.base.errors import InputError
from levitune.bayes.contract import Observation, Unusable
from levitune.levitation import rates
from levitune.levitation.fit import fit_shared
from levitune.levitation.motion import Geometry, Timing
from levitune.levitation.population import LEVELS
from levitune.levitation.settings import CellSettings
from levitune.levitation.start import make_start
from levitune.levitation.statuses import GOOD, STUCK
from levitune.levitation.summary import summarise_fit
from levitune.levitation.surfaces import SPREADS, look_up
from levitune.levitation.traces import Traces
from levitune.levitation.whitening import Noise, whitened_products
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

GEOMETRY = Geometry.of(CellSettings())


@pytest.mark.parametrize("rate", [0.02, 2.0, 60.0])
def test_a_traces_likelihood_is_a_dense_multivariate_normal(rate):
    """With a long wavelength the motion is linear, and its Brownian covariance is known."""
    rng = np.random.default_rng(0)
    time_s = np.r_[np.linspace(-3, -0.1, 12), np.sort(rng.uniform(0, 1.5, 25))]
    size_px = rng.normal(0, 0.3, len(time_s))
    size_px[[3, 20]] = np.nan
    noise, wander, start, gain, gain_sd = 0.01, 0.004, 0.002, 0.3, 0.05

    on_s, off_s = np.maximum(time_s, 0), np.minimum(time_s, 0) + 3
    left = np.exp(-rate * on_s)
    depth = (0.1 + off_s) * left + (1 - left) / rate
    brownian = (start + wander * np.minimum.outer(off_s, off_s)) * np.outer(left, left)
    apart, together = np.abs(np.subtract.outer(on_s, on_s)), np.add.outer(on_s, on_s)
    brownian += wander / (2 * rate) * (np.exp(-rate * apart) - np.exp(-rate * together))
    covariance = (
        brownian + noise * (np.eye(len(time_s)) + 1e6) + gain_sd**2 * np.outer(depth, depth)
    )
    seen = np.isfinite(size_px)
    dense = stats.multivariate_normal(gain * depth[seen], covariance[np.ix_(seen, seen)])

    course = Timing(time_s, 3.0, 1e-5, GEOMETRY).course(np.log([rate]), 0.0, 0.1, 0.0)
    products = whitened_products(
        size_px[None], [course.size], course, Noise(np.full((1, len(time_s)), noise), wander, start)
    )
    found = rates.log_likelihoods(*products, np.ones(1), gain, gain_sd**2, False)
    assert found[0, 0] == pytest.approx(dense.logpdf(size_px[seen]), abs=1e-3)


@pytest.mark.parametrize("width", [0.002, 0.02, 0.3, 5.0])
@pytest.mark.parametrize("centre", [-2.013, 3.3125])
def test_the_integral_over_a_rate_is_exact_however_sharp_the_trace(centre, width):
    def log_likelihood(x):
        return -0.5 * (np.tanh(x - centre) / width) ** 2

    fine = np.linspace(-12, 12, 400_001)
    exact = logsumexp(log_likelihood(fine) + stats.norm.logpdf(fine, centre + 0.2, 0.25))
    means, scale = rates.bin_means(log_likelihood(rates.NODES)[None])
    found = np.log(means @ rates.normal_weights(np.array(centre + 0.2), 0.25)) + scale
    # The height of a very sharp peak is a constant factor, so its position matters more.
    assert found[0] == pytest.approx(exact + np.log(fine[1] - fine[0]), abs=2e-5 / width**2 + 5e-3)
    if width < 0.1:
        assert means[0] @ rates.BINS / means.sum() == pytest.approx(centre, abs=5e-4)


@pytest.mark.parametrize("half_widths", [0, 8])
def test_shared_unknowns_are_integrated_once_over_all_tracers(half_widths):
    (observation,) = observe([half_widths], tracers=8)
    fit = fit_shared(make_start(Traces.of(observation.table), observation.setting, GEOMETRY))
    summary, column = summarise_fit(observation, fit), 8
    covariance = np.linalg.inv(np.linalg.inv(fit.mode.root @ fit.mode.root.T)[:3, :3])
    # The shortfall comes first and has the finest steps, since μ moves ever faster along it.
    order, steps = [1, 0, 2], np.arange(-4.2, 5, 1.2)
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])[order]
    terms = []
    for step in product(np.arange(-5, 3.5, 0.2), steps, steps):
        shared = fit.mode.centre + np.r_[root @ step, 0]
        likelihood = fit.projection.tracers(shared).log_likelihood(SPREADS[column])[:, 0]
        terms.append(likelihood + fit.start.log_prior(shared)[:3].sum())
    exact = logsumexp(terms, axis=0) + np.log(abs(np.linalg.det(root)) * 0.2 * 1.2**2)
    found = summary.surface[:, column, 0].astype(float) + summary.log_scale
    # Laplace's method across the other two directions leaves a factor that no parameter feels.
    assert logsumexp(found) == pytest.approx(logsumexp(exact), abs=0.5)
    assert np.abs(softmax(found) - softmax(exact)).sum() / 2 < 0.03


def test_tables_are_interpolated_to_a_small_error():
    def exact(level, spread):
        return -20 * np.log(spread) - (1.2 + 20 * (level - 1.03) ** 2) / (2 * spread**2)

    surface = np.zeros((1, len(LEVELS), len(SPREADS), 3), np.float32)
    surface[0] = np.array([1, 0.1, -0.01]) * exact(LEVELS[:, None], np.array(SPREADS))[..., None]
    rng = np.random.default_rng(1)
    level, spread = rng.normal(1, 0.06, (200, 1)), rng.uniform(0.18, 0.35, 200)
    found = look_up(surface, level, spread, np.full((200, 1), 2.0))
    assert found[:, 0] == pytest.approx(1.16 * exact(level[:, 0], spread), abs=0.08)


@pytest.mark.parametrize("half_widths", [0, 3, 15])
def test_rate_noise_and_onset_are_learned(half_widths):
    cell = Simulation(noise_px=0.04, gain_px_per_um=-0.09, onset_delay_s=0.045, onset_jitter_s=0)
    rig = TraceRig(cell, 4)
    summary = SCIENCE.summarise(rig.measure(chosen := setting(cell, half_widths)))
    truth = rig.cell.rates_per_s(np.array([chosen["frequency_hz"]]))[0, rig.tracer_of_particle]
    tracers = summary.tracers
    assert np.mean((tracers["rate_q05"] < truth) & (truth < tracers["rate_q95"])) >= 0.7
    assert summary.level.mean == pytest.approx(np.log(truth).mean(), abs=0.04)
    assert summary.facts["noise_px"] == pytest.approx(0.04, rel=0.06)
    if half_widths == 0:
        assert summary.facts["onset_s"] == pytest.approx(0.045, abs=1e-3)


def test_the_answer_does_not_depend_on_units_offsets_or_row_order():
    (observation,) = observe([1])
    order = np.random.default_rng(0).permutation(len(observation.table["size_px"]))
    changed = with_columns(observation, size_px=500 - 37 * observation.table["size_px"])
    changed = with_columns(changed, **{name: x[order] for name, x in changed.table.items()})
    first, second = (SCIENCE.summarise(o).level for o in (observation, changed))
    assert (second.mean, second.sd) == pytest.approx((first.mean, first.sd), abs=2e-3)


def test_a_rise_faster_than_the_frames_gives_a_bound_and_no_peak():
    cell = Simulation(peak_rate_per_s=400)
    summary = SCIENCE.summarise(TraceRig(cell, 0).measure(setting(cell, 0, frame_rate_hz=10)))
    profile = summary.surface[:, 8, 0]
    assert not summary.level.resolved
    assert profile[np.log(300) < LEVELS].min() > -3
    assert profile[np.log(10) > LEVELS].max() < -20


def test_a_wild_frame_changes_nothing():
    (observation,) = observe([0])
    size_px = observation.table["size_px"].copy()
    size_px[[45, 700, 1500]] += 25
    clean, spiked = (
        SCIENCE.summarise(with_columns(observation, size_px=s))
        for s in (observation.table["size_px"], size_px)
    )
    assert spiked.facts["spikes"] == 3
    assert spiked.level.mean == pytest.approx(clean.level.mean, abs=0.01)


def test_experiments_with_nothing_to_learn_from_say_why():
    (observation,) = observe([0])
    with pytest.raises(Unusable, match="no tracer was followed"):
        SCIENCE.summarise(
            with_columns(observation, **{k: v[:0] for k, v in observation.table.items()})
        )
    with pytest.raises(Unusable, match="no tracer sank"):
        SCIENCE.summarise(observe([0], bad_share=1, bad_kinds=("stuck",))[0])
    with pytest.raises(Unusable, match="after the field came on"):
        SCIENCE.summarise(with_columns(observation, time_s=observation.table["time_s"] - 1))


def test_too_many_distinct_times_are_refused():
    rows = np.arange(30_000)
    table = {"particle": rows % 3, "time_s": rows / 100, "size_px": np.sin(rows)}
    with pytest.raises(InputError, match="limits"):
        SCIENCE.summarise(Observation({"frequency_hz": 3.7e6}, table))


def test_tracks_whose_size_is_exactly_constant_are_stuck():
    (observation,) = observe([1])
    size_px = np.where(observation.table["particle"] < 2, 5.0, observation.table["size_px"])
    clean, stuck = (
        SCIENCE.summarise(o) for o in (observation, with_columns(observation, size_px=size_px))
    )
    assert list(stuck.tracers["status"][:3]) == [STUCK, STUCK, GOOD]
    assert stuck.level.mean == pytest.approx(clean.level.mean, abs=0.06)
