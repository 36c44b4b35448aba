"""A user's numbers as a target, or as a change to a hold that is under way."""

from levitune.base.errors import InputError
from levitune.inputs.settings_file import validate
from levitune.levitation.holding.values import Change, Target


def target_of(energy_j_m3: float | None, amplitude_vpp: float | None) -> Target | None:
    if energy_j_m3 is None and amplitude_vpp is None:
        return None
    if energy_j_m3 is not None and amplitude_vpp is not None:
        raise InputError("give an energy density or an amplitude, and not both")
    asked = {"energy_j_m3": energy_j_m3, "amplitude_vpp": amplitude_vpp}
    return validate(Target, asked, "the target")


def change_of(
    energy_j_m3: float | None, amplitude_vpp: float | None, no_probes_s: float | None
) -> Change:
    target = target_of(energy_j_m3, amplitude_vpp)
    if target is None and no_probes_s is None:
        raise InputError("give an energy density, an amplitude or a time without probes")
    return validate(Change, {"target": target, "no_probes_s": no_probes_s}, "the change")
