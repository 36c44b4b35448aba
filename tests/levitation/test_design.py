import numpy as np
import pytest
from scipy import stats
from tests.levitation.experiments import SCIENCE, infer, observe

from levitune.bayes.campaign import Campaign
from levitune.bayes.stopping import Stop
from levitune.levitation.science import CellScience
from levitune.levitation.settings import CellSettings
from levitune.resonance.design import information
from levitune.sim.cell import Cell
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

RNG = np.random.default_rng(0)
NORMAL = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)


def science_with(**search):
    return CellScience(CellSettings(search=search))


@pytest.fixture(scope="module")
def located():
    return infer(observe([4, -6, 0, 1, -1]))


@pytest.mark.parametrize("sd_z", [0.02, 0.2, 1.0, 5.0])
def test_expected_information_agrees_with_the_closed_form(sd_z):
    """Equation S21, for the chain x → y → z with σx = 1 and σy = 0.2."""
    exact = -0.5 * np.log(1 - 1 / (1 + 0.2**2 + sd_z**2))
    weight = np.full(len(NORMAL), 1 / len(NORMAL))
    columns = np.stack([weight, weight * NORMAL, weight * NORMAL**2], axis=1)
    sums = information.outcomes(NORMAL / np.hypot(0.2, sd_z), columns)
    assert information.total_nats(sums[0]) == pytest.approx(exact, abs=0.01)
    assert information.marginal_nats(*sums) == pytest.approx(exact, abs=0.01)


def test_the_first_experiment_comes_from_the_prior_and_the_hold_steps_across_the_band():
    science = science_with(band_hz=(1.9e6, 2.1e6), frame_rate_hz=(30, 80))
    proposal = science.design(science.infer([], RNG), RNG)
    setting = proposal.setting
    assert 1.9e6 < setting["frequency_hz"] < 2.1e6
    assert 30 <= setting["frame_rate_hz"] <= 80
    assert 1.9e6 <= setting["hold_frequency_hz"] - setting["hold_span_hz"] / 2 < 1.92e6
    assert 2.08e6 < setting["hold_frequency_hz"] + setting["hold_span_hz"] / 2 <= 2.1e6
    assert proposal.expected_bits > 2


def test_the_operators_hold_serves_until_the_resonance_is_known(located):
    science = science_with(hold_frequency_hz=3.7e6, release_s=2.0)
    before, after = (science.design(p, RNG).setting for p in (science.infer([], RNG), located))
    assert (before["hold_frequency_hz"], before["hold_steps"]) == (3.7e6, 1)
    assert (after["hold_frequency_hz"], after["hold_steps"]) == (pytest.approx(3.72e6, abs=3e3), 1)
    assert before["release_s"] == after["release_s"] == 2.0


def test_the_frame_rate_follows_the_rate_and_keeps_tracers_in_the_usable_depth(located):
    science = CellScience(CellSettings(response={"fall_s": (0, 5), "size_px": (0, 1)}))
    fast, slow = (science.design(located, RNG, f).setting for f in (3.72e6, 4e6))
    assert fast["frame_rate_hz"] >= 180
    assert slow["frame_rate_hz"] <= 63
    slowest_per_s = Cell(Simulation(), 0).rates_per_s(np.array([4e6])).min()
    speed = 1 - slowest_per_s * slow["release_s"]
    assert slow["release_s"] + speed * slow["frames"] / slow["frame_rate_hz"] < 5


def test_the_aim_decides_where_to_measure(located):
    def half_widths(aim):
        chosen = science_with(aim=[aim]).design(located, RNG).setting["frequency_hz"]
        return abs(chosen - 3.72e6) / 2e4

    assert 0.4 < half_widths("resonance_hz") < 2.5
    assert half_widths("peak_rate_per_s") < 0.7


def test_a_far_tail_is_worth_less_than_a_flank():
    located = infer(observe([4, -6, 0, 1, -1, 9, 14, -10, -3]))
    flank, tail = (SCIENCE.design(located, RNG, f).utility["aimed_bits"] for f in (3.735e6, 4e6))
    assert tail < flank / 2


def test_information_per_second_prefers_shorter_experiments(located):
    usual, hurried = (
        s.design(located, RNG).setting for s in (SCIENCE, science_with(per_second=True))
    )
    assert hurried["release_s"] < usual["release_s"]


def test_the_loop_reaches_a_precision_and_gains_what_it_expected():
    cell = Simulation(resonance_hz=2.03e6, half_width_hz=9e3, peak_rate_per_s=12, cell="textbook")
    campaign = Campaign(science_with(band_hz=(1.85e6, 2.15e6)), stop=Stop(resonance_sd_hz=300))
    result = campaign.run(TraceRig(cell, 0).measure)
    resonance = result.parameters["resonance_hz"]
    assert result.stopping.converged
    assert len(result.experiments) <= 10
    assert abs(resonance.median - 2.03e6) < 3.5 * resonance.sd < 3.5 * 300
    expected, realised = (
        sum(e[k] for e in result.experiments) for k in ("expected_bits", "realised_bits")
    )
    assert realised == pytest.approx(expected, rel=0.35)
