from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from levitune.bayes.campaign import Campaign
from levitune.bayes.information import normal_information
from levitune.experiments.registry import read_plan
from levitune.orbits.forecast import Forecast
from levitune.orbits.science import OrbitScience
from levitune.orbits.settings import Exposure, Night, OrbitModel, OrbitSettings, Schedule
from levitune.sim.telescope import Star

SLIDES = read_plan(Path(__file__).parents[2] / "examples" / "slides.toml").kind.settings


def scheduled(**changes):
    schedule = Schedule(**{**dict(SLIDES.schedule), **changes})
    return OrbitScience(OrbitSettings(orbit=SLIDES.orbit, schedule=schedule))


def after_setup(star, science=None):
    science, rng = science or scheduled(), np.random.default_rng(0)
    campaign = Campaign(science)
    for time_d in science.setup_d:
        campaign.tell(star.observe({"time_d": time_d, "noise_m_s": 8.0}, rng))
    return campaign


def velocities(samples, times, count):
    """By the simulator's solver: (draws, times)."""
    rows = ({name: column[i] for name, column in samples.items()} for i in range(count))
    return np.array([Star(**row).velocity_m_s(times) for row in rows])


@pytest.fixture(scope="module")
def slides():
    return after_setup(Star())


def proposal(campaign, **changes):
    return scheduled(**changes).design(campaign.posterior(), np.random.default_rng(0))


def test_the_slides_posterior_and_evidence_match_a_grid(slides):
    time, velocity = np.array([each[:2] for each in slides.summaries])[..., 0].T
    period, e, amplitude = (
        np.linspace(low, high, 2 * count + 1)[1::2]
        for low, high, count in ((500, 1300, 60), (0, 0.9, 30), (0.1, 200, 100))
    )
    stretched = 300 + (time - 300) * 800 / period[:, None]
    shapes = [Star(eccentricity=x, semi_amplitude_m_s=1).velocity_m_s(stretched) for x in e]
    residual = velocity - amplitude[:, None, None, None] * np.array(shapes)
    fit = np.sum(-0.5 * (residual / 8) ** 2 - np.log(8 * np.sqrt(2 * np.pi)), axis=-1)
    grid = np.meshgrid(amplitude, e, period, indexing="ij")[::-1]
    weights, findings = special.softmax(fit), slides.posterior().findings
    for axis, draws in zip(grid, slides.posterior().samples.values(), strict=True):
        mean = np.average(axis, weights=weights)
        sd = np.sqrt(np.average((axis - mean) ** 2, weights=weights))
        assert draws.mean() == pytest.approx(mean, abs=0.1 * sd)
        assert draws.std() == pytest.approx(sd, rel=0.1)
    evidence = special.logsumexp(fit) - np.log(fit.size)
    assert findings.log_evidence == pytest.approx(evidence + np.log(0.5), abs=0.1)


def test_the_chosen_time_is_worth_what_nested_monte_carlo_says(slides):
    chosen = slides.ask()
    times = np.array([chosen.setting["time_d"], 800, 1500, 2300])
    predicted = velocities(slides.posterior().samples, times, 600)
    z = np.random.default_rng(1).normal(size=(600, 1))
    nested = [normal_information(each[:, None], 8 + 0 * z, z) for each in predicted.T]
    ours = np.interp(times, chosen.utility["time_d"], chosen.utility["expected_bits"]) * np.log(2)
    for mine, check in zip(ours, nested, strict=True):
        assert mine == pytest.approx(check.nats, abs=3.5 * check.sd_nats)
    assert chosen.expected_bits == chosen.utility["expected_bits"].max()


def test_three_chosen_observations_shrink_the_posterior_tenfold():
    campaign, rng = after_setup(Star()), np.random.default_rng(1)

    def volume():
        return np.sqrt(np.linalg.det(np.cov(list(campaign.posterior().samples.values()))))

    before = volume()
    for _ in range(3):
        campaign.tell(Star().observe(campaign.ask().setting, rng))
    assert volume() < before / 10


def test_the_design_moves_from_detection_to_estimation(slides):
    faint = after_setup(Star(semi_amplitude_m_s=20))
    posterior, times = faint.posterior(), np.linspace(730, 2500, 50)
    doubtful = posterior.findings.model_copy(update={"hypotheses": {"planet": 0.5}})
    forecast = Forecast(replace(posterior, findings=doubtful), SLIDES.schedule).weigh(times)
    best = np.argmax(forecast["detection_bits"])

    predicted = velocities(posterior.samples, times[best], 1000)
    grid = np.linspace(-150, 150, 601)
    planet = np.exp(-0.5 * ((grid[:, None] - predicted) / 8) ** 2).mean(axis=1)
    both = [each / each.sum() for each in (planet, np.exp(-0.5 * (grid / 8) ** 2))]
    exact = sum(special.rel_entr(each, sum(both) / 2).sum() for each in both) / 2 / np.log(2)
    assert exact > 0.05
    assert forecast["detection_bits"][best] == pytest.approx(exact, abs=0.015)
    assert slides.ask().utility["detection_bits"].max() == 0


def test_a_dear_night_or_a_long_wait_is_passed_over(slides):
    free = slides.ask().setting["time_d"]
    assert proposal(slides, cost_per_day=1.0).setting["time_d"] < free - 100
    for cost, expected in ((0, free), (50, 800)):
        nights = [Night(start_d=t, end_d=t, cost=c) for t, c in ((0, 0), (800, 0), (free, cost))]
        assert proposal(slides, nights=nights).setting["time_d"] == expected


@pytest.mark.parametrize(("cost", "noise_m_s"), [(1.1, 2.0), (16, 8.0)])
def test_a_longer_exposure_is_taken_when_it_pays(slides, cost, noise_m_s):
    exposures = (Exposure(noise_m_s=8), Exposure(noise_m_s=2, cost=cost))
    assert proposal(slides, exposures=exposures).setting["noise_m_s"] == noise_m_s


def test_times_in_order_stay_after_the_data_and_within_the_horizon(slides):
    offered = proposal(slides, in_order=True, window_d=(0, 5000), horizon_d=40).utility["time_d"]
    assert 730 < offered.min() < offered.max() < 770.1
    assert proposal(slides, in_order=True, window_d=(0, 700)).setting["time_d"] == 730


def test_a_designed_setup_teaches_more_than_an_even_one():
    designed, even = scheduled(setup="designed", setup_observations=4), np.linspace(0, 730, 4)
    rng = np.random.default_rng(5)
    prior = designed.infer([], rng)
    assert designed.design(prior, rng).setting["time_d"] == designed.setup_d[0]
    predicted = velocities(prior.samples, np.concatenate([designed.setup_d, even]), 1000)
    z = rng.normal(size=(1000, 4))
    ours, plain = (normal_information(p, 8 + 0 * p, z).nats for p in np.hsplit(predicted, 2))
    assert ours > plain + 0.3


def test_a_designed_setup_keeps_to_the_nights():
    nights = [Night(start_d=day, end_d=day + 0.3) for day in range(0, 700, 9)]
    schedule = Schedule(setup_observations=5, nights=nights)
    times = OrbitScience(OrbitSettings(orbit=OrbitModel(), schedule=schedule)).setup_d
    assert len(set(times)) == 5
    assert np.all(times % 9 <= 0.3)
