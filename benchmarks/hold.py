"""Holds of three hours on layered cells that warm and wander, against simpler controllers.

Each cell is calibrated by nine experiments while it is already warming. The hill climber starts
from the same calibration, makes the same probes on alternate flanks, and reads them by the same
reduction. Its dither and gain are the best of a grid, on the first of these very cells.
"""

import copy
import math
import sys
import time
from itertools import product

import numpy as np
from benchmarks.campaigns import parse, verdict
from tests.holding.trace_hold import (
    SETTINGS,
    SETTLING_S,
    STEP_S,
    TraceHold,
    calibrated,
    share_of_top,
)
from threadpoolctl import threadpool_limits

from levitune.bayes.contract import Unusable
from levitune.bayes.seeds import stage_rng
from levitune.levitation.holding.reading import read_latest, summarise_probe
from levitune.levitation.holding.values import POOLED_PROBES, HoldSettings, Target
from levitune.resonance.settings import REFERENCE_BAND_HZ
from levitune.sim.family import draw_rig
from levitune.sim.settings import PerKelvin, Simulation, draw_cell
from levitune.sim.traces import TraceRig
from levitune.study.trial import cell_seeds

DURATION_S = 3 * 3600.0
CASES = ("amplitude", "energy", "thermometer", "next-day")
DITHERS, GAINS = (0.7, 1.1), (0.6, 1.0, 1.4)
TUNING_CELLS = 8


def warming_cell(seed):
    rng = stage_rng(seed, 0, "truth")

    def log_uniform(low, high):
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    width_hz, warming, heated = log_uniform(10e3, 30e3), rng.uniform(1, 4), rng.uniform(0, 0.3)
    base = Simulation(
        warm_up_hz=(1 - heated) * warming * width_hz,
        warm_up_s=log_uniform(600, 3600),
        heating_hz=heated * warming * width_hz,
        heating_s=log_uniform(40, 300),
        wander_hz=log_uniform(0.05, 0.4) * width_hz,
        voltage_exponent=rng.uniform(1.7, 2.1),
        clumping_half_life_s=DURATION_S,
        per_kelvin=PerKelvin(
            resonance=rng.uniform(0.001, 0.0017),
            energy=rng.uniform(-0.012, 0.012),
            half_width=rng.uniform(0, 0.007),
            node_um=rng.uniform(-0.1, 0.1),
        ),
    )
    cell = draw_cell(rng, (3.6e6, 3.8e6), dict(SETTINGS.prior), base)
    return draw_rig(rng, cell.model_copy(update={"half_width_hz": width_hz}), REFERENCE_BAND_HZ)


def climb(rig, found, probes, dither, gain):
    """The shares of the top, for a drive that moves by the difference between the two flanks."""
    cell, probes, shares, recent = rig.cell, list(probes), [], []
    drive_hz, width_hz = found["resonance_hz"].median, found["half_width_hz"].median
    end_s, side, last = cell.time_s + DURATION_S, 1, None
    slope = 2 * dither / (1 + dither**2)
    while cell.time_s < end_s:
        if not probes or cell.time_s < probes[0][0] - SETTLING_S - STEP_S / 2:
            cell.skip(STEP_S / 2, drive_hz)
            shares.append(share_of_top(cell, drive_hz))
            cell.skip(STEP_S / 2, drive_hz)
            continue
        side, probe_hz = -side, drive_hz - side * dither * width_hz
        setting = probes.pop(0)[2] | {"frequency_hz": probe_hz, "hold_frequency_hz": drive_hz}
        try:
            recent.append(summarise_probe(rig.measure(setting), SETTINGS, 3))
        except Unusable:
            continue
        log_rate = read_latest(recent[-POOLED_PROBES:], SETTINGS, 0.18).log_rate
        if last:  # where the peak must be, if it has not moved since the other flank was measured
            peak_hz = (probe_hz + last[0]) / 2 + side * width_hz * (log_rate - last[1]) / (
                2 * slope
            )
            drive_hz += np.clip(gain * (peak_hz - drive_hz), -width_hz, width_hz)
        last = probe_hz, log_rate
    return np.array(shares)


def evenly(probes, began_s):
    times_s = began_s + DURATION_S * np.arange(len(probes)) / max(len(probes), 1)
    return [(time_s, *probe[1:]) for time_s, probe in zip(times_s, probes, strict=True)]


def fixed(rig, frequency_hz):
    shares = []
    for _ in range(round(DURATION_S / 60)):
        rig.cell.skip(60, frequency_hz)
        shares.append(share_of_top(rig.cell, frequency_hz))
    return np.array(shares)


def rms_shortfall(shares):
    return math.sqrt(np.mean([np.mean((1 - each) ** 2) for each in shares]))


def within(shares):
    return np.array([np.mean(np.abs(each - 1) <= 0.1) for each in shares])


def describe(name, shares):
    good = within(shares)
    print(
        f"  {name}: within 10% for {good.mean():.1%} of the time ({(good >= 0.95).sum()} of "
        f"{len(good)} holds reach 95%, the worst {good.min():.1%}), "
        f"rms shortfall {rms_shortfall(shares):.2%}",
        flush=True,
    )


def report(holds, shares):
    describe("levitune", shares)
    covered = np.array(
        [
            np.mean(
                [
                    r.q05 <= s.resonance_hz <= r.q95
                    for s in hold.steps
                    for r in [s.steering.expected.resonance_hz]
                ]
            )
            for hold in holds
        ]
    )
    probing = np.array([hold.probing_s / DURATION_S for hold in holds])
    counts, searches = [len(h.probes) for h in holds], [h.searches for h in holds]
    print(
        f"  probes take {probing.mean():.2%} of the time, and at most {probing.max():.2%}; "
        f"{np.median(counts):.0f} a hold, after {np.median(searches):.0f} "
        f"(at most {max(searches)}) "
        f"to search; the deepest usual drop is {max(np.median(h.drops_um) for h in holds):.0f} µm\n"
        f"  the 90% interval holds the resonance {covered.mean():.1%} ± "
        f"{covered.std() / math.sqrt(len(covered)):.1%} of the time"
    )
    return (
        within(shares).mean() >= 0.95 and probing.max() <= 0.02 and 0.84 <= covered.mean() <= 0.96
    )


def at_an_amplitude(cells):
    began_s = time.process_time()
    holds = [TraceHold(copy.deepcopy(rig), found, DURATION_S).run() for rig, found in cells]
    print(f"  {(time.process_time() - began_s) / len(holds):.1f} s of processor time for each hold")
    ours = [np.array([step.share_of_top for step in hold.steps]) for hold in holds]
    met = report(holds, ours)

    def climbed(count, even, *tuning):
        return [
            climb(
                copy.deepcopy(rig),
                found.findings.parameters,
                evenly(hold.probes, hold.began_s) if even else hold.probes,
                *tuning,
            )
            for (rig, found), hold in zip(cells[:count], holds, strict=False)
        ]

    for even, schedule in ((True, "evenly spaced"), (False, "at the times that levitune chose")):
        grid = {t: rms_shortfall(climbed(TUNING_CELLS, even, *t)) for t in product(DITHERS, GAINS)}
        theirs = climbed(len(cells), even, *min(grid, key=grid.get))
        describe(f"hill climber, with the probes {schedule}", theirs)
        print("    by dither and gain:", ", ".join(f"{t} {rms:.2%}" for t, rms in grid.items()))
        ratios = [
            rms_shortfall([ours[n] for n in picks]) / rms_shortfall([theirs[n] for n in picks])
            for picks in np.random.default_rng(0).integers(len(ours), size=(1000, len(ours)))
        ]
        ratio = rms_shortfall(ours) / rms_shortfall(theirs)
        low, high = np.quantile(ratios, [0.05, 0.95])
        print(f"    ours over its: {ratio:.2f} ({low:.2f} to {high:.2f}), {verdict(ratio <= 0.5)}")
        met &= ratio <= 0.5
    drives_hz = [found.findings.parameters["resonance_hz"].median for _, found in cells]
    rigs = [copy.deepcopy(rig) for rig, _ in cells]
    describe("fixed frequency", list(map(fixed, rigs, drives_hz)))
    return met


def at_an_energy(cells):
    """The true energy is taken with the nominal materials, whose error no hold can see."""
    holds, shares, covered = [], [], []
    for rig, found in cells:
        per_rate = np.median(
            found.samples["energy_density_j_m3"] / found.samples["peak_rate_per_s"]
        )
        top_j_m3 = per_rate * rig.simulation.peak_rate_per_s
        target = Target(energy_j_m3=0.7 * top_j_m3)
        holds.append(hold := TraceHold(copy.deepcopy(rig), found, DURATION_S, target=target).run())
        shares.append(np.array([step.energy_share / 0.7 for step in hold.steps]))
        expected = [step.steering.expected for step in hold.steps]
        error = shares[-1] * target.energy_j_m3 / [e.energy_j_m3.median for e in expected] - 1
        covered.append(
            np.mean(np.abs(error) < 1.645 * np.array([e.energy_relative_sd for e in expected]))
        )
    met = report(holds, shares)
    describe("the same, against each hold's own median", [s / np.median(s) for s in shares])
    print(f"  the energy is within 1.645 of its relative sd for {np.mean(covered):.1%} of the time")
    return met


def by_thermometer(cells):
    """Probes are forbidden after the first five minutes. It takes the first 20 cells."""
    for thermometer in (None, "simulated:thermometer"):
        limits = HoldSettings(thermometer=thermometer)
        print(f"  {'with' if thermometer else 'without'} a thermometer, for one hour")
        holds = [
            TraceHold(copy.deepcopy(rig), found, DURATION_S, limits) for rig, found in cells[:20]
        ]
        holds = [hold.run(300).run(3600, may_probe=False) for hold in holds]
        report(holds, [np.array([step.share_of_top for step in hold.steps]) for hold in holds])


def next_day(cells):
    """The first half hour, with fresh tracers and a resonance up to three half widths away."""
    holds = []
    for rig, found in cells:
        cell, seed = rig.simulation, rig.cell.seed
        moved_hz = stage_rng(seed, 1, "truth").uniform(-3, 3) * cell.half_width_hz
        cell = cell.model_copy(update={"resonance_hz": cell.resonance_hz + moved_hz})
        holds.append(TraceHold(TraceRig(cell, seed + 1), found, DURATION_S, age_s=86400).run(1800))
    report(holds, [np.array([step.share_of_top for step in hold.steps]) for hold in holds])


def calibrate(count, seed):
    cells = []
    for each in cell_seeds(seed, count):
        rig = TraceRig(warming_cell(each), each)
        try:
            found = calibrated(rig, each)
        except Unusable:
            continue
        if found.findings.parameters:
            cells.append((rig, found))
    print(f"the calibration found the resonance of {len(cells)} of {count} cells", flush=True)
    return cells


def main() -> None:
    arguments = parse(__doc__, CASES)
    studies = dict(
        zip(CASES, (at_an_amplitude, at_an_energy, by_thermometer, next_day), strict=True)
    )
    missed = False
    with threadpool_limits(1):
        cells = calibrate(arguments.cells or 50, arguments.seed)
        for name in arguments.cases:
            print(name, flush=True)
            if (met := studies[name](cells)) is not None:
                print(f"  {verdict(met)}")
                missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
