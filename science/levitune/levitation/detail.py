"""What a posterior carries besides its samples, for the designer and the figures."""

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.levitation.hypotheses import Account, completed, probabilities
from levitune.levitation.likelihood import Likelihood
from levitune.levitation.lineshape import HYPOTHESES
from levitune.levitation.motion import Geometry
from levitune.levitation.start import ONSET_SD_S
from levitune.levitation.statuses import BOUND

_MOST_DRAWS, _FEWEST_DRAWS = 2500, 500
_NEGLIGIBLE = 1e-4
_RECENT = 3
# Until the rig has been seen, the designer assumes one like the published rig.
_ASSUMED_TRACERS, _ASSUMED_NOISE_IN_FALLS = 20, 0.1


def section(detail: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): x for name, x in detail.items() if name.startswith(prefix)}


def design_detail(likelihood: Likelihood, accounts: list[Account], geometry: Geometry) -> Arrays:
    """Weighted draws from every account that is still alive, and how well the rig measures."""
    parts = []
    for account, probability in zip(accounts, probabilities(accounts), strict=True):
        if probability > _NEGLIGIBLE:
            count = max(int(_MOST_DRAWS * probability**0.5), _FEWEST_DRAWS)
            part = {name: column[:count] for name, column in completed(account).items()}
            count = len(part["spread"])
            part["offset"] = likelihood.tracer_offset(part)
            part["weight"] = np.full(count, probability / count)
            part["hypothesis"] = np.full(count, list(HYPOTHESES).index(account.hypothesis))
            parts.append(part)
    draws = {f"draw_{name}": np.concatenate([part[name] for part in parts]) for name in parts[0]}

    summaries = likelihood.summaries
    rig = {
        "experiments": len(summaries),
        "tracers": _ASSUMED_TRACERS,
        "noise_s": _ASSUMED_NOISE_IN_FALLS * geometry.reference_release_s,
        "wander_s": geometry.wander_s,
        "onset_sd_s": ONSET_SD_S,
    }
    if summaries:
        rig["tracers"] = max(int((summaries[-1].tracers["status"] <= BOUND).sum()), 1)
    if recent := [s.facts for s in summaries if s.has_fall][-_RECENT:]:
        rig["noise_s"] = float(np.median([f["noise_px"] / abs(f["gain_px_s"]) for f in recent]))
        rig["wander_s"] = float(
            np.median([f["wander_px2_s"] / f["gain_px_s"] ** 2 for f in recent])
        )
    return draws | {f"rig_{name}": np.array([value], float) for name, value in rig.items()}


def tracer_detail(likelihood: Likelihood) -> Arrays:
    """One row for each track of each experiment."""
    parts: list[Arrays] = []
    for index, (summary, label) in enumerate(
        zip(likelihood.summaries, likelihood.labels, strict=True)
    ):
        tracers, count = summary.tracers, len(label)
        measured = np.isfinite(tracers["site_variance"]) & summary.level.resolved
        place: Floats = np.nan_to_num(tracers["ends_px"].mean(axis=1))
        copied = ("particle", "status", "rate_per_s", "rate_q05", "rate_q95")
        parts.append(
            {name: tracers[name] for name in copied}
            | {
                "experiment": np.full(count, index + 1),
                "frequency_hz": np.full(count, likelihood.frequency_hz[index]),
                "label": label,
                "x_px": place[:, 0],
                "y_px": place[:, 1],
                "deviation": np.where(measured, tracers["site_mean"] - summary.level.mean, 0.0),
                "precision": np.where(measured, 1 / tracers["site_variance"], 0.0),
            }
        )
    names = parts[0] if parts else ()
    return {f"tracer_{name}": np.concatenate([part[name] for part in parts]) for name in names}
