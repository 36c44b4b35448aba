"""Does the closed loop notice a second peak, an empty band or a drift, and keep quiet otherwise?

Each campaign has 15 experiments on a layered cell, with the reference peak placed at random.
The verdict is the one after the last experiment; a hypothesis counts when it has over 95%.
"""

import sys
from collections import Counter

import numpy as np
from benchmarks.campaigns import parse, run, verdict

from levitune.levitation.settings import Search
from levitune.sim.family import draw_rig
from levitune.sim.settings import Peak, Simulation
from levitune.study.cases import CellCase
from levitune.study.trial import Trial, cell_seeds

EXPERIMENTS = 15
LOW_HZ, HIGH_HZ = Search().band_hz
REFERENCE = Simulation()
DRIFT_HZ = 6e3
DECISIVE = 0.95


def placed(rng, offset_hz):
    """A frequency that is inside the band, and still is with the offset added."""
    return rng.uniform(LOW_HZ - min(offset_hz, 0), HIGH_HZ - max(offset_hz, 0))


def one_resonance(rng, **peak):
    return draw_rig(rng, Simulation(**peak), (LOW_HZ, HIGH_HZ))


def two_peaks(rng):
    offset_hz = 4 * REFERENCE.half_width_hz * rng.choice([-1, 1])
    first_hz = placed(rng, offset_hz)
    second = Peak(
        peak_rate_per_s=REFERENCE.peak_rate_per_s / 3,
        resonance_hz=first_hz + offset_hz,
        half_width_hz=REFERENCE.half_width_hz,
    )
    return one_resonance(rng, resonance_hz=first_hz).model_copy(update={"second_peak": second})


def empty(rng):
    beyond_hz = rng.uniform(0.5e6, 1.5e6)
    resonance_hz = rng.choice([LOW_HZ - beyond_hz, HIGH_HZ + beyond_hz])
    # A stack has other modes, which could fall into the band.
    return Simulation(resonance_hz=resonance_hz, hold_on_resonance=True, stack=None)


def drifting(rng):
    drift_hz = DRIFT_HZ * rng.choice([-1, 1])
    return one_resonance(
        rng,
        resonance_hz=placed(rng, drift_hz),
        drift_hz_per_experiment=drift_hz / (EXPERIMENTS - 1),
    )


def failed(findings):
    return [check.name for check in findings.checks if not check.passed]


# How to make a cell, what counts as right, and the share that must be.
CASES = {
    "second-peak": (two_peaks, lambda found: found.hypotheses["two_peaks"] > DECISIVE, 0.90),
    "empty-band": (empty, lambda found: found.hypotheses["no_peak"] > DECISIVE, 0.95),
    "drift": (drifting, lambda found: "resonance_shift_hz" in found.derived, 0.90),
    "clean": (
        lambda rng: one_resonance(rng, resonance_hz=placed(rng, 0)),
        lambda found: (
            not failed(found)
            and found.hypotheses["one_peak"] > 0.5
            and "resonance_shift_hz" not in found.derived
        ),
        0.94,
    ),
}


def main() -> None:
    arguments = parse(__doc__, CASES)
    missed = False
    for name in arguments.cases:
        make, is_right, target = CASES[name]
        trials = [
            Trial(
                case=CellCase(simulation=make(np.random.default_rng(seed))),
                experiments=EXPERIMENTS,
                seed=seed,
            )
            for seed in cell_seeds(arguments.seed, arguments.cells or 100)
        ]
        ends = [outcome.cycles[-1] for outcome in run(trials, arguments)]
        right = np.mean([is_right(end.findings) for end in ends])
        missed |= bool(right < target)
        print(
            f"{name}: right in {right:.0%} of {len(ends)}; "
            f"target {target:.0%}: {verdict(right >= target)}"
        )
        print("  failed checks:", dict(Counter(n for end in ends for n in failed(end.findings))))
        if name != "empty-band":
            held = [
                [
                    estimate.q05 <= end.truth[n] <= estimate.q95
                    for n, estimate in end.findings.parameters.items()
                ]
                for end in ends
                if end.findings.parameters
            ]
            print(
                "  90% intervals hold the truth:",
                "  ".join(f"{s:.0%}" for s in np.mean(held, axis=0)),
                flush=True,
            )
    sys.exit(missed)


if __name__ == "__main__":
    main()
