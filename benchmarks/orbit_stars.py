"""Blind orbit searches on simulated stars: is the period found, and are the intervals honest?

python -m benchmarks.orbit_stars recovery      # 50 stars, 100 points over three orbits
python -m benchmarks.orbit_stars calibration   # 100 from a one-planet prior, half of them sparse
"""

import argparse

import numpy as np

from levitune.api import fit_velocities
from levitune.bayes.contract import Observation
from levitune.orbits.modes import period_modes
from levitune.orbits.science import OrbitScience
from levitune.orbits.settings import OrbitModel, OrbitSettings
from levitune.sim.telescope import Star

NAMES = ("period_d", "eccentricity", "semi_amplitude_m_s")
ONE_PLANET = {"max_planets": 1, "trend": False, "bad_point_share": 0}


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_star(rng, period_d, eccentricity, semi_amplitude_m_s, jitter_m_s=0.0):
    return Star(
        period_d=period_d,
        eccentricity=eccentricity,
        semi_amplitude_m_s=semi_amplitude_m_s,
        argument_rad=rng.uniform(0, 2 * np.pi),
        periastron_time_d=rng.uniform(0, period_d),
        offset_m_s=rng.normal(0, 1000),
        jitter_m_s=jitter_m_s,
    )


def nightly_table(star, points, span_d, rng):
    """Observed at night only, which gives each period its daily aliases."""
    times = np.sort(rng.integers(span_d, size=points) + rng.uniform(0, 0.25, points))
    return star.table(times, rng.uniform(2, 4, points), rng)


def infer(model, table, rng):
    science = OrbitScience(OrbitSettings(orbit=model))
    return science.infer([science.summarise(Observation({}, table))], rng)


def recovery(count, seed):
    inside = narrow = 0
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        # Every fifth star is the hardest case: the highest eccentricity and the lowest amplitude.
        hard = index % 5 == 0
        shape = (0.95, 3.0) if hard else (rng.uniform(0, 0.95), log_uniform(rng, 3, 30))
        star = random_star(rng, log_uniform(rng, 2, 2000), *shape)
        table = star.table(rng.uniform(0, 3 * star.period_d, 100), 1.0, rng)
        period = fit_velocities(list(table.values()), seed=index).samples["period_d"]
        low, high = np.quantile(period, [0.005, 0.995])
        inside += low <= star.period_d <= high
        narrow += low <= star.period_d <= high < 1.2 * low
    print(f"True period in the 99% interval: {inside} of {count} (target: 45 of 50)")
    print(f"... and that interval spans under 20%: {narrow} of {count}")


def calibration(count, seed):
    model = OrbitModel(period_d=(1.0, 2000.0), semi_amplitude_m_s=(3.0, 100.0), **ONE_PLANET)
    ranks, multimodal = [], []
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        # The prior, written out: the length of two normal amplitudes with a log-uniform scale.
        amplitude = log_uniform(rng, *model.semi_amplitude_m_s) * rng.rayleigh()
        jitter = rng.lognormal(np.log(model.jitter_m_s.median), model.jitter_m_s.log_sd)
        period = log_uniform(rng, *model.period_d)
        star = random_star(rng, period, rng.uniform(0, 0.99), amplitude, jitter)
        points = rng.integers(5, 13) if index % 2 else rng.integers(20, 80)
        samples = infer(model, nightly_table(star, points, 600, rng), rng).samples
        ranks.append([np.mean(samples[n] < getattr(star, n)) for n in (*NAMES, "jitter_m_s")])
        multimodal.append(period_modes(samples["period_d"], 600)[0].probability < 0.95)
    distance, multimodal = np.abs(np.array(ranks) - 0.5), np.array(multimodal)
    groups = {"all": multimodal | True, "several modes": multimodal, "one mode": ~multimodal}
    print(f"{'Share holding the truth':32}{'P':>6}{'e':>6}{'K':>6}{'jitter':>8}")
    for name, rows in groups.items():
        for level in (0.5, 0.9):
            shares = "".join(f"{x:6.0%}" for x in (distance[rows] < level / 2).mean(axis=0))
            print(f"{f'{level:.0%} interval, {name} ({rows.sum()})':32}{shares}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["recovery", "calibration"])
    parser.add_argument("--stars", type=int)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    study = {"recovery": recovery, "calibration": calibration}[options.study]
    study(options.stars or (50 if study is recovery else 100), options.seed)
