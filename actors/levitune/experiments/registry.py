"""From a settings file to the kind of experiment that it describes."""

import pkgutil
import secrets
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from levitune.base.errors import InputError
from levitune.bayes.stopping import MAX_EXPERIMENTS, Stop
from levitune.experiments.kind import Kind, Simulated
from levitune.experiments.settings import Supervision
from levitune.inputs.settings_file import read_toml, validate

KINDS = {
    "levitation": "levitune.experiments.levitation.kind:Levitation",
    "orbit": "levitune.experiments.orbit.kind:Orbit",
    "custom": "levitune.experiments.custom.kind:Custom",
}
MAX_SEED = 2**63 - 1


@dataclass(frozen=True)
class Plan:
    """Everything that decides a run."""

    kind: Kind[Any]
    seed: int
    simulation: Simulated | None = None
    folder: Path | None = None
    """Where the settings file is. The user's modules may be imported from there."""


def read_plan(
    path: Path | None,
    *,
    simulated: bool = False,
    seed: int | None = None,
    experiments: int | None = None,
    real_time: bool = False,
) -> Plan:
    data, source = ({}, "the default settings") if path is None else (read_toml(path), path)
    return plan_from(
        data, source, simulated=simulated, seed=seed, experiments=experiments, real_time=real_time
    )


def plan_from(
    data: Mapping[str, Any],
    source: str | Path = "the settings",
    *,
    simulated: bool = False,
    seed: int | None = None,
    experiments: int | None = None,
    real_time: bool = False,
) -> Plan:
    """If `source` is a path, relative paths in the settings start from its folder."""
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f"the seed must lie between 0 and {MAX_SEED}, not {seed}")
    folder = source.absolute().parent if isinstance(source, Path) else None
    import_from(folder)
    rest = dict(data)
    truth = rest.pop("simulation", {})
    rest.setdefault("experiment", "custom" if "custom" in rest else "levitation")
    kind = _kind_class(rest["experiment"], source)
    settings = _anchored(validate(kind.Settings, rest, source), folder or Path.cwd())
    if experiments is not None:
        settings = settings.model_copy(update={"stop": exactly(experiments)})
    simulation = Simulated(_truth(kind, truth, source), real_time) if simulated else None
    return Plan(
        kind(settings), secrets.randbelow(10**6) if seed is None else seed, simulation, folder
    )


def kind_of(settings: Mapping[str, Any], source: str | Path = "the run's settings") -> Kind[Any]:
    """The kind for settings that are already resolved, such as those of a run."""
    kind = _kind_class(settings.get("experiment"), source)
    return kind(validate(kind.Settings, settings, source))


def amended(settings: Mapping[str, Any], changes: Mapping[str, str]) -> dict[str, Any]:
    """A run's settings with new values for dotted keys. An empty value restores the default."""
    own = _kind_class(settings.get("experiment"), "the run's settings").changeable
    allowed = [*(f"run.{key}" for key in Supervision.model_fields), "network.listen", *own]
    result = dict(settings)
    for name, value in changes.items():
        if name not in allowed:
            raise InputError(
                f"{name!r:.60} cannot change during a run. These can: {', '.join(allowed)}"
            )
        section, key = name.split(".")
        kept = {k: v for k, v in (result.get(section) or {}).items() if k != key}
        result[section] = {**kept, key: value} if value else kept
    return result


def exactly(experiments: int) -> Stop:
    if not 1 <= experiments <= MAX_EXPERIMENTS:
        raise InputError(
            f"--experiments must lie between 1 and {MAX_EXPERIMENTS}, not {experiments}"
        )
    return Stop(max_experiments=experiments)


def import_from(folder: Path | None) -> None:
    """Last on the path, so that no file of the user's can hide a library."""
    if folder is not None and str(folder) not in sys.path:
        sys.path.append(str(folder))


def _kind_class(name: object, source: str | Path) -> type[Kind[Any]]:
    if not isinstance(name, str) or (name not in KINDS and ":" not in name):
        raise InputError(f"{source}: experiment = {name!r:.60} is not one of {', '.join(KINDS)}")
    try:
        kind = pkgutil.resolve_name(KINDS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{source}: experiment = {name!r} cannot be loaded: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, Kind)):
        raise InputError(f"{source}: experiment = {name!r} is not a kind of experiment")
    return kind


def _truth(kind: type[Kind[Any]], truth: Any, source: str | Path) -> dict[str, Any]:
    if not isinstance(truth, dict):
        raise InputError(f"{source}: simulation should be a section, written [simulation]")
    if kind.simulation_model is None:
        return truth
    model: type[BaseModel] = pkgutil.resolve_name(kind.simulation_model)
    # Only what was given, since a simulator may treat a key that is left out differently.
    valid = validate(model, truth, source, section="simulation")
    return dict(valid.model_dump(mode="json", exclude_unset=True))


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        return folder / value.expanduser()
    if isinstance(value, BaseModel):
        changed = {name: new for name, old in value if (new := _anchored(old, folder)) is not old}
        return value.model_copy(update=changed) if changed else value
    return value
