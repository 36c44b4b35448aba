"""Small tables of simulated tracks."""

import pandas as pd

from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

REFERENCE = Simulation(tracers=8, clumping=False)
OFFSETS_HALF_WIDTHS = (-1.6, -0.7, 0.1, 0.9, 1.8)


def sweep(cell=REFERENCE, offsets=OFFSETS_HALF_WIDTHS, frames=60, seed=0):
    """Observations around the resonance, each filmed for about five time constants."""
    rig = TraceRig(cell, seed)
    return [
        rig.measure(
            {
                "frequency_hz": cell.resonance_hz + offset * cell.half_width_hz,
                "frame_rate_hz": round(frames * cell.peak_rate_per_s / (1 + offset**2) / 5),
                "frames": frames,
                "release_s": 3.0,
                "hold_s": 2.0,
                "hold_frequency_hz": cell.resonance_hz,
            }
        )
        for offset in offsets
    ]


def tracks_table(observations):
    parts = [
        pd.DataFrame(
            {
                "experiment": number,
                "frequency_hz": observation.setting["frequency_hz"],
                "release_s": observation.setting["release_s"],
                **observation.table,
            }
        )
        for number, observation in enumerate(observations, start=1)
    ]
    return pd.concat(parts, ignore_index=True)
