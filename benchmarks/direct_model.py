"""The fast posterior against a long chain on the direct model, for strong and weak fields."""

import argparse
import secrets
import sys

import numpy as np
from tests.levitation.against_direct import compare

LARGEST_DIFFERENCE = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--draws", type=int, default=20_000)
    parser.add_argument("--rates", type=int, nargs="+", default=[30, 3])
    parser.add_argument("--frames", type=int, default=50)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}; peak rate, resonance and half width, in posterior sd")
    largest = 0.0
    for seed in range(arguments.seed, arguments.seed + arguments.runs):
        for peak_rate_per_s in arguments.rates:
            difference, error, ratio = compare(
                peak_rate_per_s, seed, arguments.draws, arguments.frames
            )
            largest = max(largest, np.abs(difference).max())
            shifts = (f"{d:+.2f} ± {e:.2f}" for d, e in zip(difference, error, strict=True))
            print(f"{peak_rate_per_s:2} /s:", *shifts, "ratios of sd", ratio.round(2), flush=True)
    sys.exit(bool(largest > LARGEST_DIFFERENCE))


if __name__ == "__main__":
    main()
