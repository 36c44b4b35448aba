import numpy as np
import pytest
from scipy import stats
from tests.sim.settings_of import still

from levitune.bayes.priors import LogNormal
from levitune.sim.cell import Cell
from levitune.sim.response import truth
from levitune.sim.settings import Peak, Simulation, draw_cell

ON_RESONANCE = np.array([3.72e6])


def log_rates(simulation, cells):
    """(experiments, tracers of all the cells), for two experiments."""
    both = []
    for seed in range(cells):
        cell, rates = Cell(simulation, seed), []
        for _ in range(2):
            cell.begin_experiment()
            rates.append(cell.rates_per_s(ON_RESONANCE)[0, : simulation.tracers])
        both.append(np.log(rates))
    return np.hstack(both)


@pytest.mark.parametrize(
    ("spread", "lasting_share"), [(0.25, 0), (0.25, 0.5), (0.25, 0.9), (0.25, 1), (0.04, 0.5)]
)
def test_spread_is_the_total_and_the_lasting_share_is_what_repeats(spread, lasting_share):
    first, second = log_rates(Simulation(spread=spread, lasting_share=lasting_share), cells=150)
    # Each tolerance is about 3.5 standard errors for 3,000 tracers.
    assert first.mean() == pytest.approx(np.log(30), abs=0.07 * spread)
    assert first.std() == pytest.approx(spread, rel=0.05)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(lasting_share, abs=0.065)


def test_the_uneven_field_is_smooth_and_averages_to_nothing_over_the_view():
    across_um = (np.arange(64) + 0.5) * 8 * 2.14
    grid_um = np.stack(np.meshgrid(across_um, across_um), axis=-1)
    field = Cell(Simulation(), 3).log_field(grid_um)
    assert field.mean() == pytest.approx(0, abs=1e-3)
    assert field.var() == pytest.approx(0.25**2 / 2 - 0.06**2, rel=0.02)
    assert np.abs(np.diff(field)).max() < 0.4 * field.std()
    assert not Cell(Simulation(lasting_share=0), 3).log_field(grid_um).any()


def test_two_peaks_add_their_rates_and_the_stronger_is_the_truth():
    second = Peak(peak_rate_per_s=60, resonance_hz=3.8e6, half_width_hz=40e3)
    simulation = still(second_peak=second)
    rates = Cell(simulation, 0).rates_per_s(np.array([3.72e6, 3.8e6, 0]))[:, 0]
    assert rates == pytest.approx([30 + 60 / 5, 60 + 30 / 17, 0])
    frequency_hz = np.arange(3.79e6, 3.81e6)
    curve = Cell(simulation, 0).rates_per_s(frequency_hz)[:, 0]
    found = truth(simulation)
    assert found["peak_rate_per_s"] == pytest.approx(curve.max())
    assert found["resonance_hz"] == pytest.approx(frequency_hz[curve.argmax()], abs=2)


def test_a_drifting_resonance_is_where_the_truth_says():
    simulation = still(drift_hz_per_experiment=5e3)
    cell = Cell(simulation, 0)
    for _ in range(5):
        cell.begin_experiment()
    assert cell.truth()["resonance_hz"] == 3.74e6
    assert cell.rates_per_s(np.array([3.74e6, 3.72e6]))[:, 0] == pytest.approx([30, 15])


def test_the_onset_is_late_by_the_stated_mean_and_jitter():
    cell, onsets_s = Cell(Simulation(tracers=1), 0), []
    for _ in range(1000):
        cell.begin_experiment()
        onsets_s.append(cell.draw_onset_s())
    assert min(onsets_s) > 0
    assert (np.mean(onsets_s), np.std(onsets_s)) == pytest.approx((0.012, 0.004), rel=0.08)


@pytest.mark.parametrize(("clumping", "left"), [(True, 0.5), (False, 1)])
def test_half_of_the_tracers_clump_in_a_half_life(clumping, left):
    counts = []
    for seed in range(40):
        cell = Cell(still(clumping=clumping, clumping_half_life_s=100), seed)
        assert len(cell.isolated()) == 20
        cell.drift(np.array([100.0]))
        cell.begin_experiment()
        counts.append(len(cell.isolated()))
    assert np.mean(counts) / 20 == pytest.approx(left, abs=0.07)


def test_tracers_drift_sideways_but_most_stay_in_view_for_hours():
    cell = Cell(Simulation(clumping=False), 0)
    start_um = cell.position_um.copy()
    moved_um = np.linalg.norm(cell.drift(np.array([30.0]))[0] - start_um, axis=1)
    assert moved_um.mean() == pytest.approx(0.3 * 30, rel=0.2)
    cell.drift(np.array([3600.0]))
    assert len(cell.isolated()) >= 15


def test_drawn_cells_follow_the_priors_and_keep_the_other_options():
    rng, base = np.random.default_rng(0), Simulation(bad_share=0.1)
    medians = {"peak_rate_per_s": 20, "half_width_hz": 9e3, "spread": 0.3}
    priors = {name: LogNormal(median=median, log_sd=0.5) for name, median in medians.items()}
    cells = [draw_cell(rng, (1e6, 3e6), priors, base) for _ in range(500)]
    laws = {name: stats.lognorm(0.5, scale=median) for name, median in medians.items()}
    for name, law in {**laws, "resonance_hz": stats.uniform(1e6, 2e6)}.items():
        assert stats.kstest([getattr(cell, name) for cell in cells], law.cdf).pvalue > 1e-3
    assert {cell.bad_share for cell in cells} == {0.1}
