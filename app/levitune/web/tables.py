"""The numbers behind a report, unrounded, as tables for export."""

from collections.abc import Callable

import pandas as pd

from levitune.bayes.contract import Estimate
from levitune.figures.scene import Scene
from levitune.levitation import conditions, views

Table = Callable[[], pd.DataFrame]
_TRACK_SETTINGS = ("frequency_hz", "release_s", "amplitude_vpp")


def tables(scene: Scene) -> dict[str, Table]:
    """By name. Each is built only when it is called."""
    found: dict[str, Table] = {
        "estimates": lambda: _estimates(scene),
        "samples": lambda: pd.DataFrame(scene.posterior.samples),
    }
    if scene.proposal.utility:
        found["utility"] = lambda: pd.DataFrame(scene.proposal.utility)
    if scene.result.checks:
        found["checks"] = lambda: pd.DataFrame(map(dict, scene.result.checks))
    if scene.result.notes:
        found["notes"] = lambda: pd.DataFrame({"note": scene.result.notes})
    if scene.observations:
        found["experiments"] = lambda: _experiments(scene)
        found["data"] = lambda: _data(scene)
        if scene.kind == "levitation":
            found["tracers"] = lambda: views.tracer_rates(scene.posterior)
    return found


def _estimates(scene: Scene) -> pd.DataFrame:
    sample, found = scene.settings.get("sample") or "", scene.result
    return pd.DataFrame(
        [
            {"sample": sample, "quantity": name, **dict(estimate)}
            for name, estimate in {**found.parameters, **found.derived}.items()
        ],
        columns=["sample", "quantity", *Estimate.model_fields],
    )


def _experiments(scene: Scene) -> pd.DataFrame:
    records = enumerate(scene.result.experiments, start=1)
    return pd.DataFrame({"experiment": number, **record} for number, record in records)


def _data(scene: Scene) -> pd.DataFrame:
    """For a levitation cell, this is a tracks table that ``analyze`` reads."""
    parts, observations = [], list(scene.observations)
    times_s = conditions.known_times_s(observations)
    for number, observation in enumerate(observations, start=1):
        setting = observation.setting
        if scene.kind == "levitation":
            setting = {key: setting[key] for key in _TRACK_SETTINGS if key in setting}
            setting |= {} if times_s is None else {"elapsed_s": times_s[number - 1]}
        parts.append(pd.DataFrame({"experiment": number, **setting, **observation.table}))
    return pd.concat(parts, ignore_index=True)
