"""Simulated experiments at chosen places on a resonance."""

import numpy as np

from levitune.bayes.contract import Observation
from levitune.levitation.science import CellScience
from levitune.levitation.settings import CellSettings
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

SCIENCE = CellScience(CellSettings())
ACROSS_THE_PEAK = (4, -6, 0, 1, -1, 0.6, -0.6)


def setting(cell, half_widths, **changes):
    """A good experiment, this many half widths from the resonance."""
    rate_per_s = cell.peak_rate_per_s / (1 + half_widths**2)
    return {
        "frequency_hz": cell.resonance_hz + half_widths * cell.half_width_hz,
        "frame_rate_hz": float(np.clip(25 * rate_per_s, 25, 1000)),
        "frames": 100,
        "release_s": 3.0,
        "hold_s": 3.0,
        "hold_frequency_hz": cell.resonance_hz,
        **changes,
    }


def observe(half_widths=ACROSS_THE_PEAK, seed=0, **simulation):
    cell = Simulation(**simulation)
    rig = TraceRig(cell, seed)
    return [rig.measure(setting(cell, x)) for x in half_widths]


def with_columns(observation, **columns):
    """A column given as None is taken out."""
    table = {k: v for k, v in {**observation.table, **columns}.items() if v is not None}
    return Observation(observation.setting, table, observation.elapsed_s)


def infer(observations, science=SCIENCE):
    return science.infer([science.summarise(o) for o in observations], np.random.default_rng(0))


def failed(posterior):
    return {check.name: check.message for check in posterior.findings.checks if not check.passed}


def score(posterior, name, truth):
    estimate = {**posterior.findings.parameters, **posterior.findings.derived}[name]
    return (estimate.median - truth) / estimate.sd
