"""The times and amplitudes of a table's experiments, which must be known for all or for none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from levitune.base.errors import InputError
from levitune.bayes.contract import Setting
from levitune.levitation.conditions import SAME_AMPLITUDE


class Listed(NamedTuple):
    name: str
    setting: Setting
    elapsed_s: float
    """NaN if it is not known."""


def in_time_order(experiments: Sequence[Listed], source: str) -> dict[int, Listed]:
    """By their place in `experiments`, with times from the first and one amplitude filled in."""
    stated_vpp = [e.setting["amplitude_vpp"] for e in experiments if "amplitude_vpp" in e.setting]
    times_s = np.array([e.elapsed_s for e in experiments])
    for name, setting, elapsed_s in experiments:
        if "amplitude_vpp" not in setting and stated_vpp:
            if max(stated_vpp) > SAME_AMPLITUDE * min(stated_vpp):
                raise InputError(f"{source}: amplitudes differ, and {name} has no amplitude_vpp")
            setting["amplitude_vpp"] = stated_vpp[0]
        if np.isnan(elapsed_s) and not np.isnan(times_s).all():
            raise InputError(f"{source}: {name} has no elapsed_s; give it for all or for none")
    times_s -= times_s.min()
    order = np.argsort(times_s, kind="stable").tolist()
    return {i: experiments[i]._replace(elapsed_s=float(times_s[i])) for i in order}
