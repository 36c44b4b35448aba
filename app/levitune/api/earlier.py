"""An earlier calibration as the start of a run."""

from dataclasses import replace
from pathlib import Path

from levitune.base.errors import InputError
from levitune.experiments.registry import Plan
from levitune.figures.scene import Scene
from levitune.inputs.settings_file import validate
from levitune.levitation import conditions
from levitune.levitation.settings import CellSettings
from levitune.records.reader import Run, is_run


def load_calibration(directory: Path) -> Scene:
    """A run or a saved analysis that found a resonance."""
    from levitune.figures.saved import load_scene  # matplotlib is slow to import

    scene = load_scene(directory)
    if scene.kind != "levitation":
        raise InputError(f"{directory} is no calibration of a cell")
    if not (scene.result.experiments and scene.result.parameters):
        raise InputError(f"{directory} found no resonance")
    return scene


def reference_vpp(scene: Scene) -> float | None:
    """The amplitude at which its results hold, if that is known."""
    stated_vpp = (scene.settings.get("generator") or {}).get("amplitude_vpp")
    return conditions.reference_vpp(stated_vpp, scene.observations)


def starting_from(plan: Plan, directory: Path | None) -> Plan:
    if directory is None:
        return plan
    settings = plan.kind.settings
    if not isinstance(settings, CellSettings):
        raise InputError("--from is for levitation; a model of your own takes `Samples` as priors")
    from levitune.levitation import views  # slow to import

    scene = load_calibration(directory)
    if not plan.simulation and is_run(directory) and Run(directory).simulation is not None:
        raise InputError(f"{directory} was simulated, so it says nothing about a real cell")
    earlier = views.as_earlier(scene.posterior, reference_vpp(scene), directory.resolve().name)
    (low_hz, high_hz), place_hz = settings.search.band_hz, earlier.resonance_hz.mean
    if not low_hz <= place_hz <= high_hz:
        raise InputError(
            f"the resonance of {directory}, {place_hz / 1e6:.4g} MHz, is outside search.band_hz "
            f"({low_hz / 1e6:.4g} to {high_hz / 1e6:.4g} MHz)"
        )
    started = validate(type(settings), dict(settings) | {"earlier": earlier}, "the settings")
    return replace(plan, kind=type(plan.kind)(started))
