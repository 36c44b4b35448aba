"""A user's model through ask and tell, beside NIST's optbayesexpt.

python -m benchmarks.model_pace FOLDER [--campaigns N] [--seed S]

FOLDER holds the package optbayesexpt, which runs with 50,000 particles and its compiled likelihood:
with its defaults, and with its quickest utility. All meet the same truths and the same noise. Times
are CPU time, without the first cycle, which sets up.
"""

import argparse
import resource
import secrets
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from levitune.api import Explorer, Model, Uniform

MEASUREMENTS, PARTICLES = 100, 50_000


@dataclass
class Case:
    curve: Callable
    ranges: dict
    candidates: dict
    noise_sd: float


def dip(x, centre, depth, width):
    return 1 - depth / (1 + ((x - centre) / width) ** 2)


def chevron(pulse, drive, rabi, centre, contrast):
    squared = rabi**2 + (drive - centre) ** 2
    return 1 - contrast * rabi**2 / squared * np.sin(np.pi * np.sqrt(squared) * pulse) ** 2


CASES = {
    "dip": Case(
        dip,
        {"centre": (2, 4), "depth": (0.1, 0.5), "width": (0.05, 0.3)},
        {"x": np.linspace(1.5, 4.5, 200)},
        0.05,
    ),
    "grid": Case(
        chevron,
        {"rabi": (1, 5), "centre": (-7, 7), "contrast": (0.1, 0.5)},
        {"pulse": np.linspace(0.01, 1, 100), "drive": np.linspace(-10, 10, 100)},
        0.05,
    ),
}


def priors_of(case):
    return {name: Uniform(low=low, high=high) for name, (low, high) in case.ranges.items()}


def ours(case, truth, noise, seed):
    """The estimates, their sds, and the time at the end of each cycle."""
    outcome = {"predict": case.curve, "noise_sd": case.noise_sd}
    model = Model(priors=priors_of(case), candidates=case.candidates, **outcome)
    explorer, clock = Explorer(model, seed=seed), []
    for error in noise:
        setting = explorer.ask()
        explorer.tell(setting, case.curve(**setting, **truth) + error)
        clock.append(time.process_time())
    draws = explorer.results.samples.to_numpy()
    return draws.mean(axis=0), draws.std(axis=0), clock


def theirs(case, truth, noise, seed, **options):
    from optbayesexpt import OptBayesExpt

    rng, clock = np.random.default_rng(seed), []
    prior = [rng.uniform(low, high, PARTICLES) for low, high in case.ranges.values()]
    peer = OptBayesExpt(
        lambda setting, parameters, _: case.curve(*setting, *parameters),
        tuple(case.candidates.values()),
        prior,
        (),
        **options,
    )
    peer.rng = rng
    for error in noise:
        setting = peer.opt_setting()
        peer.pdf_update((setting, case.curve(*setting, **truth) + error, case.noise_sd))
        clock.append(time.process_time())
    return peer.mean(), peer.std(), clock


SIDES = {
    "levitune": ours,
    "optbayesexpt": theirs,
    "its quickest": partial(theirs, utility_method="max_min", n_draws=2),
}


def drawn(case, count, rng):
    truth = {name: rng.uniform(low, high) for name, (low, high) in case.ranges.items()}
    return truth, rng.normal(0, case.noise_sd, count), int(rng.integers(2**31))


def compare(name, case, campaigns, rng):
    ms = np.empty((len(SIDES), campaigns))
    errors, sds = np.empty((2, len(SIDES), campaigns, len(case.ranges)))
    for n in range(campaigns):
        truth, noise, seed = drawn(case, MEASUREMENTS, rng)
        for side, run in enumerate(SIDES.values()):
            mean, sds[side, n], clock = run(case, truth, noise, seed)
            ms[side, n] = 1e3 * np.diff(clock).mean()
            errors[side, n] = np.abs(mean - list(truth.values()))
    print(name)
    for side, who in enumerate(SIDES):
        scores = errors[side] / sds[side]
        print(
            f"  {who}: {ms[side].mean():.2f} ms a cycle ({np.median(ms[side]):.2f} in the median "
            f"campaign); {np.mean(scores < 1.645):.0%} within 1.645 sd; "
            f"{np.sum(scores.max(axis=1) > 5)} of {campaigns} campaigns over 5 sd off"
        )
        if not side:
            continue
        print(f"    levitune is {ms[side].mean() / ms[0].mean():.2f} times as fast")
        for what, each in (("error", errors), ("posterior sd", sds)):
            logs = np.log(each[0] / each[side]).mean(axis=1)
            low, ratio, high = np.exp(logs.mean() + np.array([-1.645, 0, 1.645]) * stats.sem(logs))
            print(f"    its {what} over the peer's: {ratio:.2f} ({low:.2f} to {high:.2f})")


def variants(case, rng):
    """The dip in the slower ways that it may be used."""

    def counted(**given):
        return (1 / case.noise_sd**2) * case.curve(**given)

    normal = {"predict": case.curve, "noise_sd": case.noise_sd}
    ways = {
        "with the checks and the table of candidates, as in a run": normal,
        "one setting at a time": normal | {"predict": lambda x, **b: case.curve(float(x), **b)},
        "with scipy's Poisson likelihood": {
            "log_likelihood": lambda value, **b: stats.poisson.logpmf(value, counted(**b)),
            "simulate": lambda rng, **b: rng.poisson(counted(**b)),
        },
    }
    for way, outcome in ways.items():
        truth, _, seed = drawn(case, 0, rng)
        model = Model(priors=priors_of(case), candidates=case.candidates, **outcome)
        explorer, clock = Explorer(model, seed=seed), []
        for _ in range(MEASUREMENTS):
            setting = explorer.ask()
            explorer.tell(setting, model.observe(setting, truth, rng).table["value"])
            if outcome is normal:
                _ = explorer.results
            clock.append(time.process_time())
        print(f"dip, {way}: {1e3 * np.diff(clock).mean():.1f} ms a cycle")


def growth(name, case, campaigns, rng):
    """Each average spans a doubling, so it holds one search from the prior and its refreshes."""
    clocks = np.mean([ours(case, *drawn(case, 1415, rng))[2] for _ in range(campaigns)], axis=0)
    early, late = (1e3 * np.diff(clocks)[a:b].mean() for a, b in ((71, 141), (707, 1414)))
    memory_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(
        f"{name}: about the 100th cycle {early:.2f} ms, about the 1,000th {late:.2f} ms, "
        f"{late / early:.2f} times as long; at most {memory_mb:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--campaigns", type=int, default=60)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    sys.path.append(options.folder)
    warnings.filterwarnings("ignore", module="optbayesexpt")
    print(f"seed {options.seed}")
    rng = np.random.default_rng(options.seed)
    for case in CASES.values():  # imports and compiled code
        for run in SIDES.values():
            run(case, *drawn(case, 40, rng))
    for name, case in CASES.items():
        compare(name, case, options.campaigns, rng)
    for name, case in CASES.items():
        growth(name, case, max(options.campaigns // 15, 1), rng)
    variants(CASES["dip"], rng)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
