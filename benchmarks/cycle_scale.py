"""Time and memory of one cycle (summarise, infer, design) at ten times the usual size."""

import secrets
import sys
import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

from levitune.levitation.science import CellScience
from levitune.levitation.settings import CellSettings, Search
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

HALF_WIDTHS = (4, -6, 0, 1, -1, 0.6, -0.6, 9, 0.2)
SIZES = {
    "usual": (20, 100, 9),
    "200 tracers": (200, 100, 9),
    "1000 frames": (20, 1000, 9),
    "90 experiments": (20, 100, 90),
}


def measure(tracers, frames, experiments, seed):
    side = round(512 * (tracers / 20) ** 0.5)
    cell = Simulation(tracers=tracers, frame_px=(side, side), clumping=False)
    rig, science = TraceRig(cell, seed), CellScience(CellSettings(search=Search(frames=frames)))
    observations = [
        rig.measure(
            {
                "frequency_hz": cell.resonance_hz + x * cell.half_width_hz,
                "frame_rate_hz": float(np.clip(750 / (1 + x * x), 25, 1000)) * frames / 100,
                "frames": frames,
                "release_s": 3.0,
                "hold_s": 1.0,
                "hold_frequency_hz": cell.resonance_hz,
            }
        )
        for x in np.resize(HALF_WIDTHS, experiments)
    ]
    earlier, rng = [science.summarise(o) for o in observations[:-1]], np.random.default_rng(seed)

    def cycle():
        began = time.perf_counter()
        science.design(science.infer([*earlier, science.summarise(observations[-1])], rng), rng)
        return time.perf_counter() - began

    seconds = np.median([cycle() for _ in range(5)])
    tracemalloc.start()
    cycle()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


def main() -> None:
    seed = secrets.randbelow(10**6)
    print(f"seed {seed}; the target is at most 10 times the usual time and memory")
    costs = {name: measure(*size, seed) for name, size in SIZES.items()}
    for name, cost in costs.items():
        ratio = cost / costs["usual"]
        print(f"{name:15} {cost[0]:.2f} s ({ratio[0]:.1f}×)  {cost[1]:.0f} MB ({ratio[1]:.1f}×)")
    sys.exit(any((cost > 10 * costs["usual"]).any() for cost in costs.values()))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
