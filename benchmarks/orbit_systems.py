"""Blind searches of simulated stars with several planets: the count, false ones, and intervals.

python -m benchmarks.orbit_systems --stars 100               # of none to three planets
python -m benchmarks.orbit_systems --stars 20 --planets 5

The stars do not come from the prior. They have seasons, nights with several exposures, jitter that
decays over hours and, in some, a trend, a second instrument or bad points of even spread.
"""

import argparse
import time

import numpy as np
from benchmarks.orbit_stars import NAMES, log_uniform

from levitune.api import fit_velocities
from levitune.orbits.elements import prefix
from levitune.sim.telescope import Planet, Star

CLEAR = 10  # K √(nights / 2) over the noise, jitter included
CLOSEST_RATIO = 1.3


def random_planets(rng, count, span_d):
    while True:
        periods = [log_uniform(rng, 0.4, span_d) for _ in range(count)]
        if np.all(np.diff(np.log(sorted(periods))) > np.log(CLOSEST_RATIO)):
            break
    return [
        Planet(
            period_d=period_d,
            eccentricity=min(rng.beta(0.87, 3.0), 0.9),
            semi_amplitude_m_s=log_uniform(rng, 3, 100),
            argument_rad=rng.uniform(0, 2 * np.pi),
            periastron_time_d=rng.uniform(0, period_d),
        )
        for period_d in periods
    ]


def random_system(rng, count):
    """The planets, the table's columns, and whether every planet is clearly detectable."""
    span_d, nights = log_uniform(rng, 400, 3000), int(rng.integers(40, 121))
    days = np.arange(int(span_d))
    days = rng.choice(days[days % 365.25 < 250], nights, replace=False)
    times = days + rng.uniform(0, 0.3, nights)
    times = np.sort(np.concatenate([times, times[rng.random(nights) < 0.15] + 0.01]))
    planets = random_planets(rng, count, span_d)
    first = dict(planets[0]) if planets else {"semi_amplitude_m_s": 0}
    star = Star(
        **first,
        more_planets=planets[1:],
        offset_m_s=rng.normal(0, 1000),
        trend_m_s_per_yr=rng.normal(0, 5) * (rng.random() < 0.25),
        jitter_m_s=log_uniform(rng, 1, 4),
        jitter_time_d=0.1,
        bad_point_share=0.03 * (rng.random() < 0.25),
    )
    table = star.table(times, rng.uniform(1, 3, len(times)), rng)
    newer = (times > np.median(times)) & (rng.random() < 0.25)
    table["velocity_m_s"] += 40 * newer
    noise = np.sqrt(np.mean(table["sd_m_s"] ** 2) + star.jitter_m_s**2)
    clear = all(p.semi_amplitude_m_s * np.sqrt(nights / 2) / noise >= CLEAR for p in planets)
    return planets, [*table.values(), np.where(newer, "new", "old")], clear


def pairs(planets, found, span_d):
    """Each listed planet with the true one within half a cycle of over 5% of its draws."""
    left = list(planets)
    for k in range(len(found.result.planets)):
        cycles = span_d / found.posterior.samples[f"{prefix(k)}period_d"]
        near = [np.mean(np.abs(cycles - span_d / p.period_d) < 0.5) for p in left]
        if near and max(near) > 0.05:
            yield found.result.planets[k], left.pop(int(np.argmax(near)))


def main(stars, counts, seed):
    rows, covered = [], []
    for index in range(stars):
        rng = np.random.default_rng([seed, index])
        planets, columns, clear = random_system(rng, counts[index % len(counts)])
        began = time.process_time()
        found = fit_velocities(columns, seed=index)
        seconds, listed = time.process_time() - began, len(found.result.planets)
        matched = list(pairs(planets, found, np.ptp(columns[0])))
        right, false = listed == len(matched) == len(planets), listed > len(matched)
        covered += [[e[n].q05 <= getattr(p, n) <= e[n].q95 for n in NAMES] for e, p in matched]
        rows.append((len(planets), clear, right, false, seconds))
        if false or (clear and not right):
            print(f"Star {index}: {len(planets)} planets, {listed} listed, {len(matched)} true")
    count, clear, right, false, seconds = map(np.array, zip(*rows, strict=True))
    print(f"Right count: {right[clear].sum()} of {clear.sum()} clear stars (target: 90%)")
    for n in np.unique(count):
        own, typical_s = clear & (count == n), np.median(seconds[count == n])
        print(f"  {n} planets: {right[own].sum()} of {own.sum()}; {typical_s:.1f} s each")
    print(f"Right count among the others: {right[~clear].sum()} of {np.sum(~clear)}")
    print(f"Stars with a false planet: {false.sum()} of {stars} (target: at most 2%)")
    shares = ", ".join(f"{n} {x:.0%}" for n, x in zip(NAMES, np.mean(covered, axis=0), strict=True))
    print(f"90% intervals of {len(covered)} planets: {shares} (target: 82 to 97%)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--stars", type=int, default=100)
    parser.add_argument("--planets", dest="counts", type=int, nargs="+", default=[0, 1, 2, 3])
    parser.add_argument("--seed", type=int, default=2027)
    main(**vars(parser.parse_args()))
