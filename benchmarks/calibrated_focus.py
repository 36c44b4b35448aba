"""The peak rate's error after `calibrate`, by default with the focus on the node.

Each campaign on the trace-level rig runs with and without the curve from a long fall, which is
filmed as ``levitune calibrate`` films it.
"""

import argparse

import numpy as np

from levitune.bayes.campaign import Campaign
from levitune.levitation.calibration import fall as calibration
from levitune.levitation.methods import cell_science
from levitune.levitation.settings import CellSettings, Response
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig


def measured_response(rig: TraceRig, seed: int) -> Response:
    settings = CellSettings()
    search = Campaign(cell_science(settings), seed=seed)
    for _ in range(calibration.MOST_TRIALS):
        search.tell(rig.measure(search.ask().setting))
        if search.science.hold(search.posterior()).firm:
            break
    fall_s = calibration.long_fall_s(settings)
    fall = rig.measure(calibration.fall_setting(search.ask().setting, fall_s, 10.0))
    table = {**fall.table, "time_s": fall.table["time_s"] + fall_s}
    found = calibration.calibrate_fall(
        table, settings, search.science.hold(search.posterior()).depth_s or 0.05
    )
    return found.calibration.response


def error_and_sd(simulation: Simulation, seed: int, response: Response | None) -> list[float]:
    campaign = Campaign(cell_science(CellSettings(response=response)), seed=seed)
    result, true = campaign.run(TraceRig(simulation, seed).measure), simulation.peak_rate_per_s
    rate, stale = result.parameters["peak_rate_per_s"], "is stale" in " ".join(result.notes)
    flagged = any(check.name == "size_response" and not check.passed for check in result.checks)
    return [rate.median / true - 1, rate.sd / true, stale, flagged]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=20)
    parser.add_argument("--focus-um", type=float, default=0.0)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    simulation = Simulation(focus_um=options.focus_um)
    found: dict[str, list[list[float]]] = {"uncalibrated": [], "calibrated": []}
    for seed in range(options.first_seed, options.first_seed + options.campaigns):
        # Other tracers than the campaign's, as on the day after a calibration.
        response = measured_response(TraceRig(simulation, seed + 10**6), seed)
        found["uncalibrated"].append(error_and_sd(simulation, seed, None))
        found["calibrated"].append(error_and_sd(simulation, seed, response))
        print(seed, *(f"{name} {rows[-1][0]:+.1%}" for name, rows in found.items()), flush=True)
    for name, rows in found.items():
        error, sd, stale, flagged = np.array(rows).T
        scatter = error.std(ddof=1)
        print(
            f"{name}: mean error {error.mean():+.1%} ± {scatter / len(error) ** 0.5:.1%}, "
            f"scatter {scatter:.1%}, stated sd {sd.mean():.1%}, called stale in {stale.sum():.0f}, "
            f"size_response failed in {flagged.sum():.0f}"
        )


if __name__ == "__main__":
    main()
