"""One experiment on the simulated cell: hold, release and probe."""

import math

import numpy as np

from levitune.base.values import Floats
from levitune.bayes.contract import Setting
from levitune.sim.cell import Cell, Path

FALL_FRAME_RATE_HZ = 10.0
_HOLD_STEP_S = 0.02


def frame_times_s(setting: Setting, film_fall: bool = True) -> Floats:
    """Zero is the command to switch on. With no `frames` there is only the fall."""
    falling = math.ceil(setting["release_s"] * FALL_FRAME_RATE_HZ - 1e-9) if film_fall else 0
    fall_s = np.arange(falling) / FALL_FRAME_RATE_HZ - setting["release_s"]
    return np.concatenate([fall_s, np.arange(setting["frames"]) / setting["frame_rate_hz"]])


def perform(cell: Cell, setting: Setting, times_s: Floats) -> Path:
    """Run the next experiment, and return the path at `times_s`, an array of any shape."""
    amplitude_vpp = setting.get("amplitude_vpp", cell.simulation.reference_vpp)
    cell.amplitude_vpp = setting.get("hold_amplitude_vpp", amplitude_vpp)
    if cell.experiments:
        cell.wait(cell.simulation.pause_s, setting["hold_frequency_hz"])
    cell.begin_experiment()
    _hold(cell, setting)
    cell.amplitude_vpp = amplitude_vpp
    release_s = setting["release_s"]
    after_s = np.maximum(release_s + times_s, 0.0)
    return cell.follow(after_s, setting["frequency_hz"], release_s + cell.draw_onset_s())


def _hold(cell: Cell, setting: Setting) -> None:
    hold_s, steps = setting["hold_s"], int(setting.get("hold_steps", 1))
    if cell.simulation.hold_on_resonance:
        cell.drive(np.array([hold_s]), np.array([cell.resonance_hz]))
    elif steps <= 1:
        cell.drive(np.array([hold_s]), np.array([setting["hold_frequency_hz"]]))
    else:
        offsets_hz = setting["hold_span_hz"] * np.linspace(-0.5, 0.5, steps)
        count = max(round(hold_s / _HOLD_STEP_S), 1)
        cycle_hz = np.resize(setting["hold_frequency_hz"] + offsets_hz, count)
        cell.drive(np.full(count, hold_s / count), cycle_hz)
