"""What choosing the times is worth.

python -m benchmarks.orbit_design slides   # three chosen observations against three random ones
python -m benchmarks.orbit_design setup    # a designed set-up against an even and a random one
"""

import argparse
from pathlib import Path

import numpy as np
from benchmarks.orbit_stars import NAMES, ONE_PLANET, log_uniform, random_star

from levitune.bayes.campaign import Campaign
from levitune.experiments.registry import read_plan
from levitune.orbits.science import OrbitScience
from levitune.orbits.settings import OrbitModel, OrbitSettings, Schedule
from levitune.sim.telescope import Star

SLIDES = Path(__file__).parents[1] / "examples" / "slides.toml"


def volume(campaign):
    """The root determinant of the posterior covariance."""
    samples = campaign.posterior().samples
    return np.sqrt(np.linalg.det(np.cov([samples[name] for name in NAMES])))


def observe(campaign, star, times, rng):
    for time_d in times:
        campaign.tell(star.observe({"time_d": time_d, "noise_m_s": 8.0}, rng))
    return campaign


def shrinkage(plan, seed):
    """After one, two and three more observations: chosen, and at random in the same window."""
    science, star = plan.kind.science(), Star(**plan.simulation.truth)
    window_d, found = plan.kind.settings.schedule.window_d, []
    for chosen in (True, False):
        rng = np.random.default_rng(seed)
        campaign = observe(Campaign(science, seed=seed), star, science.setup_d, rng)
        before, random_d, row = volume(campaign), rng.uniform(*window_d, 3), []
        for time_d in random_d:
            observe(campaign, star, [campaign.ask().setting["time_d"] if chosen else time_d], rng)
            row.append(before / volume(campaign))
        found.append(row)
    return found


def slides(count, seed):
    plan = read_plan(SLIDES, simulated=True)
    found = np.array([shrinkage(plan, seed + index) for index in range(count)])
    for name, row in zip(("chosen", "random"), np.median(found, axis=0), strict=True):
        print(f"Median shrinkage after 1, 2, 3 {name} observations: {np.round(row, 1)}")
    again = np.random.default_rng(0).integers(count, size=(2000, count))
    ratios = np.divide(*np.median(found[again, :, 2], axis=1).T)
    ratio, (low, high) = np.divide(*np.median(found[:, :, 2], 0)), np.quantile(ratios, [0.05, 0.95])
    print(f"Ratio after three: {ratio:.1f} (90%: {low:.1f} to {high:.1f}; target: 4)")


def setup(count, seed):
    """The probability that ten observations give to the true period, give or take half a cycle."""
    model = OrbitModel(period_d=(10.0, 1000.0), semi_amplitude_m_s=(10.0, 300.0), **ONE_PLANET)
    for name in ("designed", "even", "random"):
        schedule = Schedule(setup="designed" if name == "designed" else "even")
        science, shares = OrbitScience(OrbitSettings(orbit=model, schedule=schedule)), []
        for index in range(count):
            rng = np.random.default_rng([seed, index])
            period_d, amplitude = log_uniform(rng, 10, 1000), log_uniform(rng, 30, 300)
            star, times = random_star(rng, period_d, rng.uniform(0, 0.6), amplitude), rng.random(10)
            times = 730 * times if name == "random" else science.setup_d
            summaries = observe(Campaign(science), star, times, rng).summaries
            found = science.infer(summaries, rng).samples["period_d"]
            shares.append(np.mean(np.abs(730 / found - 730 / period_d) < 0.5))
        error = np.std(shares) / np.sqrt(count)
        print(f"{name:9} mean probability of the true period {np.mean(shares):.2f} ± {error:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["slides", "setup"])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    {"slides": slides, "setup": setup}[options.study](options.count, options.seed)
