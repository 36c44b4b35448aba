"""When each experiment was made, and how hard it was driven."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from levitune.base.values import Floats
from levitune.bayes.contract import Setting
from levitune.resonance.measurements import USUAL_INTERVAL_S

SAME_AMPLITUDE = 1.02  # the largest over the smallest
CLOCK = "unix_time_s"
"""In the setting of a real experiment. Unlike rig time, it goes on while a run is stopped."""


class Experiment(Protocol):
    @property
    def setting(self) -> Setting: ...

    @property
    def elapsed_s(self) -> float | None: ...


def known_times_s(experiments: Sequence[Experiment]) -> Floats | None:
    """From the first experiment. A clock that is set back stands still."""
    for times_s in (
        [e.setting.get(CLOCK) for e in experiments],
        [e.elapsed_s for e in experiments],
    ):
        if None not in times_s:
            clock_s = np.maximum.accumulate(np.array(times_s, float))
            return np.asarray(clock_s - clock_s[:1])
    return None


def times_s(experiments: Sequence[Experiment]) -> Floats:
    known_s = known_times_s(experiments)
    return (
        np.arange(len(experiments), dtype=float) * USUAL_INTERVAL_S if known_s is None else known_s
    )


def reference_vpp(stated_vpp: float | None, experiments: Sequence[Experiment]) -> float | None:
    """The amplitude at which results are given."""
    return (
        stated_vpp
        or max((e.setting.get("amplitude_vpp", 0) for e in experiments), default=0)
        or None
    )


def log_drives(experiments: Sequence[Experiment], reference_vpp: float | None) -> Floats:
    """ln(V / V₀). An experiment that states no amplitude had the reference one."""
    usual_vpp = reference_vpp or 1.0
    return np.log([e.setting.get("amplitude_vpp", usual_vpp) / usual_vpp for e in experiments])
