"""What has changed between calibrations of a cell, beyond their errors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from levitune.api.earlier import load_calibration, reference_vpp
from levitune.api.results import AnyPath
from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats, Value
from levitune.bayes.contract import Estimate, estimates
from levitune.figures.scene import Scene
from levitune.resonance.measurements import EXPONENT
from levitune.resonance.settings import PARAMETERS

MAX_CALIBRATIONS = 50
_FALSE_ALARMS = 0.05  # over all parameters and pairs


class Change(Value):
    """Later less earlier, in the parameter's own unit."""

    difference: Estimate
    in_sd: float
    """In standard deviations of the difference; of the logarithm for all but the resonance."""
    changed: bool


class Calibration(Value):
    name: str
    parameters: dict[str, Estimate]
    """With the peak rate at the comparison's amplitude."""
    changes: dict[str, Change]
    """From the first calibration."""
    failed_checks: list[str]


class Compared(Value):
    calibrations: list[Calibration]
    amplitude_vpp: float | None
    notes: list[str]


@dataclass(frozen=True)
class Comparison:
    result: Compared
    """What ``--json`` prints."""
    scenes: list[Scene]
    factors: list[float]
    """What brings each one's rates to the comparison's amplitude."""

    def save_figure(self, path: AnyPath) -> None:
        """The curves overlaid, and each parameter, as SVG, PDF or PNG."""
        from levitune.figures.comparison import save_comparison
        from levitune.records.outputs import replacing

        named = {each.name: each.parameters for each in self.result.calibrations}
        with replacing(Path(path), "figure"):
            save_comparison(named, self.scenes, self.factors, Path(path))


def compare(*directories: AnyPath) -> Comparison:
    """Runs or saved analyses, each against the first. Their errors are taken to be independent."""
    paths = [Path(directory) for directory in directories]
    if not 2 <= len(paths) <= MAX_CALIBRATIONS:
        raise InputError(f"give from 2 to {MAX_CALIBRATIONS} calibrations to compare")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a calibration is named twice")
    scenes, rng = [load_calibration(path) for path in paths], np.random.default_rng(0)
    amplitudes_vpp = [reference_vpp(scene) for scene in scenes]
    common_vpp = next(filter(None, amplitudes_vpp), None)
    factors = [
        _factors(scene.posterior.samples, common_vpp / vpp if common_vpp and vpp else 1.0, rng)
        for scene, vpp in zip(scenes, amplitudes_vpp, strict=True)
    ]
    draws: list[Arrays] = [
        {
            name: scene.posterior.samples[name] * (factor if name == "peak_rate_per_s" else 1)
            for name in PARAMETERS
        }
        for scene, factor in zip(scenes, factors, strict=True)
    ]
    limit_sd = -ndtri(_FALSE_ALARMS / 2 / len(PARAMETERS) / (len(paths) - 1))
    calibrations = [
        Calibration(
            name=str(path),
            parameters=estimates(now),
            changes={} if now is draws[0] else _changes(draws[0], now, limit_sd, rng),
            failed_checks=[check.name for check in scene.result.checks if not check.passed],
        )
        for path, scene, now in zip(paths, scenes, draws, strict=True)
    ]
    notes = _notes(paths, scenes, amplitudes_vpp, common_vpp)
    result = Compared(calibrations=calibrations, amplitude_vpp=common_vpp, notes=notes)
    return Comparison(result, scenes, [float(np.median(factor)) for factor in factors])


def _factors(samples: Arrays, ratio: float, rng: np.random.Generator) -> Floats:
    unmeasured = EXPONENT.from_normal(rng.standard_normal(len(samples["spread"])))
    return np.asarray(ratio ** samples.get("voltage_exponent", unmeasured))


def _changes(
    first: Arrays, later: Arrays, limit_sd: float, rng: np.random.Generator
) -> dict[str, Change]:
    changes: dict[str, Change] = {}
    for name in PARAMETERS:
        before, after = (rng.choice(draws[name], 20_000) for draws in (first, later))
        apart = after - before if name == "resonance_hz" else np.log(after / before)
        in_sd = float(apart.mean() / apart.std())
        difference = Estimate.of(after - before)
        changes[name] = Change(difference=difference, in_sd=in_sd, changed=abs(in_sd) > limit_sd)
    return changes


def _notes(
    paths: list[Path],
    scenes: list[Scene],
    amplitudes_vpp: list[float | None],
    common_vpp: float | None,
) -> list[str]:
    notes = []
    if common_vpp and any(vpp and abs(vpp / common_vpp - 1) > 0.01 for vpp in amplitudes_vpp):
        notes.append(f"The amplitudes differ, so peak rates are given at {common_vpp:.4g} Vpp.")
    for path, scene, vpp in zip(paths, scenes, amplitudes_vpp, strict=True):
        if common_vpp and not vpp:
            notes.append(
                f"{path} states no amplitude, and is taken to have had {common_vpp:.4g} Vpp."
            )
        if _materials(scene) != _materials(scenes[0]):
            notes.append(
                f"{path} has other tracers or another fluid, which changes rates by itself."
            )
        if source := (scene.settings.get("earlier") or {}).get("source"):
            notes.append(
                f"{path} started from {source}, which hides part of a small change from it."
            )
    return notes


def _materials(scene: Scene) -> list[object]:
    tracer, fluid = (scene.settings.get(section) or {} for section in ("tracer", "fluid"))
    return [tracer.get("diameter_um"), tracer.get("density_kg_m3"), fluid.get("temperature_k")]
