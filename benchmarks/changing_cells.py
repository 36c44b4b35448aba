"""Layered cells that warm up, wander, are driven at several amplitudes, or were calibrated before.

All campaigns are in closed loop at trace level, with peaks drawn from the reference priors.
"""

import contextlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from benchmarks.campaigns import parse
from threadpoolctl import threadpool_limits

from levitune.bayes.campaign import Campaign
from levitune.bayes.contract import Unusable
from levitune.bayes.stopping import Stop
from levitune.levitation.science import CellScience
from levitune.levitation.settings import CellSettings, Search
from levitune.levitation.views import as_earlier
from levitune.sim.family import RIG_KEYS
from levitune.sim.traces import TraceRig
from levitune.study.cases import PARAMETERS, CellCase
from levitune.study.trial import cell_seeds

WANTED_J_M3 = 5.0


def drawn(seed):
    return CellCase(drawn=PARAMETERS + RIG_KEYS).cell(seed)


def calibrate(cell, seed, experiments, **settings):
    """The last posterior, and the truth by then."""
    rig, science = TraceRig(cell, seed), CellScience(CellSettings(**settings))
    campaign = Campaign(science, seed=seed, stop=Stop(max_experiments=experiments))
    truths = []
    with contextlib.suppress(Unusable):
        campaign.run(rig.measure, lambda result: truths.append(rig.cell.truth()))
    return campaign.posterior(), truths[-1]


def moving(seed, half_widths, **simulation):
    """The shifts are in half widths, and lead towards the middle of the band."""
    cell = drawn(seed)
    sign = np.sign(3.75e6 - cell.resonance_hz)
    shifts = {
        key: share * min(cell.half_width_hz, 5e4) * (1 if key == "wander_hz" else sign)
        for key, share in half_widths.items()
    }
    return calibrate(cell.model_copy(update=shifts | simulation), seed, 15)


def warm_up(seed):
    rng = np.random.default_rng(seed)
    return [moving(seed, {"warm_up_hz": rng.uniform(0.5, 3)}, warm_up_s=rng.uniform(40, 400))]


def hours(seed):
    rng = np.random.default_rng(seed)
    shares = {"warm_up_hz": rng.uniform(0, 2), "heating_hz": 0.3, "wander_hz": 0.3}
    return [moving(seed, shares, pause_s=500, clumping=False)]


def amplitudes(seed):
    rng, cell = np.random.default_rng(seed), drawn(seed)
    exponent, size = rng.uniform(1.7, 2.1), rng.lognormal(0, CellSettings().tracer.relative_sds[0])
    changes = {"voltage_exponent": exponent, "diameter_um": 15 * size}
    search = Search(amplitude_vpp=(2, 5), wanted_energy_j_m3=WANTED_J_M3)
    posterior, truth = calibrate(cell.model_copy(update=changes), seed, 12, search=search)
    # 10.265 J/m³ lifts a 15 µm bead at 32.208 /s, at 3.72 MHz and far from walls.
    drag = TraceRig(cell.model_copy(update=changes), seed).cell.drag_at_node
    energy = 10.265 * truth["peak_rate_per_s"] / 32.208 * drag
    energy *= (3.72e6 / truth["resonance_hz"] / size) ** 2
    wanted_vpp = 5 * (WANTED_J_M3 / energy) ** (1 / exponent)
    return [(posterior, truth | {"voltage_exponent": exponent, "wanted_amplitude_vpp": wanted_vpp})]


def next_day(seed):
    """Yesterday's nine cold experiments, today's five from those, and nine on another cell."""
    rng, cell = np.random.default_rng(seed), drawn(seed)
    cold = calibrate(cell, seed, 9)
    if not cold[0].samples:
        return None
    earlier = as_earlier(cold[0], None, "")
    moved = {
        "resonance_hz": cell.resonance_hz
        + np.sign(3.75e6 - cell.resonance_hz) * cell.half_width_hz,
        "peak_rate_per_s": cell.peak_rate_per_s * rng.lognormal(0, 0.1),
        "half_width_hz": cell.half_width_hz * rng.lognormal(0, 0.04),
    }
    warm = calibrate(cell.model_copy(update=moved), seed + 1, 5, earlier=earlier)
    return [cold, warm, calibrate(drawn(seed + 2), seed + 2, 9, earlier=earlier)]


CASES = {
    "warm-up": (warm_up, ["15 experiments"]),
    "hours": (hours, ["15 experiments in two hours"]),
    "amplitudes": (amplitudes, ["12 experiments"]),
    "next-day": (next_day, ["nine cold", "five from those", "nine on another cell"]),
}


def one(job):
    with threadpool_limits(1):
        found = CASES[job[0]][0](job[1])
    return found and [(posterior.findings, truth) for posterior, truth in found]


def show(title, ends):
    """Returns ln sd and the errors of the peak's three parameters, with NaN for no answer."""
    names = list(ends[0][1])
    held, relative = np.full((2, len(ends), len(names)), np.nan), np.full((len(ends), 3), np.nan)
    for row, (findings, truth) in enumerate(ends):
        for column, name in enumerate(names):
            if found := {**findings.parameters, **findings.derived}.get(name):
                scale = truth["half_width_hz" if name == "resonance_hz" else name]
                held[:, row, column] = found.q05 <= truth[name] <= found.q95, found.sd / scale
                if column < 3:
                    relative[row, column] = abs(found.median - truth[name]) / scale
    failed = [c.name for findings, _ in ends for c in findings.checks if not c.passed]
    print(f"  {title}: {len(ends)} cells, {np.isnan(held[0, :, 0]).sum()} with no answer")
    print("    ", ", ".join(names))
    print("     coverage   ", "  ".join(f"{x:.0%}" for x in np.nanmean(held[0], axis=0)))
    print("     median sd  ", "  ".join(f"{x:.1%}" for x in np.nanmedian(held[1], axis=0)))
    print("     median error", "  ".join(f"{x:.1%}" for x in np.nanmedian(relative, axis=0)))
    print(f"     drift reported in {sum('resonance_shift_hz' in each.derived for each, _ in ends)}")
    print("     failed checks", {name: failed.count(name) for name in set(failed)}, flush=True)
    return np.array([held[1, :, :3], relative])


def main() -> None:
    arguments = parse(__doc__, CASES)
    seeds = cell_seeds(arguments.seed, arguments.cells or 100)
    with ProcessPoolExecutor(arguments.workers) as pool:
        for name in arguments.cases:
            print(name)
            rows = zip(*filter(None, pool.map(one, [(name, s) for s in seeds])), strict=True)
            shown = [show(*pair) for pair in zip(CASES[name][1], rows, strict=True)]
            if name == "next-day":
                rng, count = np.random.default_rng(0), shown[0].shape[1]
                picks = rng.integers(count, size=(2000, count))
                cold, warm = (np.log(np.nanmedian(x[:, picks], axis=2)).mean(-1) for x in shown[:2])
                for what, ratios in zip(("sd", "error"), np.exp(warm - cold), strict=True):
                    print(
                        f"  five over nine, in {what}:",
                        np.quantile(ratios, [0.5, 0.05, 0.95]).round(2),
                    )


if __name__ == "__main__":
    main()
