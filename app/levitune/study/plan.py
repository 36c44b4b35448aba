"""From a user's settings file to the study that it asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from levitune.base.errors import InputError
from levitune.bayes.campaign import Campaign
from levitune.bayes.stopping import MAX_EXPERIMENTS
from levitune.bayes.user_model.loading import load_model
from levitune.experiments.custom.kind import CustomSettings
from levitune.experiments.levitation.kind import LevitationSettings
from levitune.experiments.registry import exactly, read_plan
from levitune.inputs.settings_file import reject_unknown, validate
from levitune.levitation.physics import wall_drag
from levitune.levitation.settings import CellSettings, Response
from levitune.resonance.units import stokes_speed_m_s
from levitune.sim.family import RIG_KEYS
from levitune.sim.settings import Simulation
from levitune.study.cases import PARAMETERS, CellCase, ModelCase
from levitune.study.strategies import TITLES, Strategy

_EXPERIMENTS_WITH_A_GOAL = 20
_GOAL_IN_HALF_WIDTHS = 0.04


@dataclass(frozen=True)
class StudyPlan:
    case: CellCase | ModelCase
    strategies: dict[Strategy, int]
    """The experiments for each. The first is the one that the others are compared with."""
    goals: dict[str, float]
    notes: list[str]


def plan_study(
    config: Path | None,
    strategies: Sequence[str] = (),
    experiments: int | None = None,
    frames: bool = False,
) -> StudyPlan:
    """Strategies are written ``sweep`` or ``sweep=27``; none means all that apply."""
    plan = read_plan(config, simulated=True)
    assert plan.simulation is not None
    settings, truth = plan.kind.settings, plan.simulation.truth
    goals, offered = dict(settings.stop.sd), list(TITLES)
    usual = settings.stop.max_experiments or (_EXPERIMENTS_WITH_A_GOAL if goals else 9)
    case: CellCase | ModelCase
    notes: list[str] = []
    if isinstance(settings, LevitationSettings):
        case, notes = _cell_case(settings, truth, frames)
        half_width_hz = settings.prior.half_width_hz.median
        goals = goals or {"resonance_hz": _GOAL_IN_HALF_WIDTHS * half_width_hz}
    elif isinstance(settings, CustomSettings):
        if frames:
            raise InputError("--frames is for levitation; a model of your own has no frames")
        case = _model_case(settings.custom.model, truth)
        offered.remove("published")
    else:
        raise InputError(
            f"{config}: a study needs a levitation cell or a model of your own, "
            f"not experiment = {settings.experiment!r}"
        )

    count = usual if experiments is None else exactly(experiments).count
    chosen = dict(_strategy(text, offered, count) for text in strategies or offered)
    if len(chosen) < len(strategies):
        raise InputError("each --strategy may be given once")
    if "published" in chosen and not frames:
        notes.append(
            "The published method gets the same sizes, with the same noise, as the others. "
            "With --frames it measures them with trackpy."
        )
    # A goal on a quantity that does not exist should not wait for the end of the study.
    if settings.stop.sd:
        prior = Campaign(case.open("ours", 0).science).posterior().findings
        settings.stop.require_known([*prior.parameters, *prior.derived])
    return StudyPlan(case, chosen, goals, notes)


def _strategy(text: str, offered: Sequence[Strategy], usual: int) -> tuple[Strategy, int]:
    name, has_count, count = (part.strip() for part in text.lower().partition("="))
    strategy = next((strategy for strategy in offered if strategy == name), None)
    if strategy is None:
        raise InputError(f"--strategy {text}: choose from {', '.join(offered)}")
    if has_count and not (
        count.isdecimal() and len(count) < 9 and 0 < int(count) <= MAX_EXPERIMENTS
    ):
        raise InputError(
            f"--strategy {text}: give 1 to {MAX_EXPERIMENTS} experiments, as in sweep=27"
        )
    return strategy, int(count or usual)


def _model_case(name: str, truth: Mapping[str, Any]) -> ModelCase:
    reject_unknown(truth, load_model(name).priors, "[simulation]")
    return validate(ModelCase, {**dict(ModelCase.of(name)), "truth": truth}, "[simulation]")


def _cell_case(
    given: LevitationSettings, truth: Mapping[str, Any], frames: bool
) -> tuple[CellCase, list[str]]:
    """The user's tracers and fluid, in a cell that is drawn unless ``[simulation]`` fixes it."""
    settings = CellSettings(**{name: getattr(given, name) for name in CellSettings.model_fields})
    drawn = tuple(name for name in PARAMETERS + RIG_KEYS if name not in truth)
    notes = []
    if "resonance_hz" in drawn and settings.search.hold_frequency_hz is not None:
        search = settings.search.model_copy(update={"hold_frequency_hz": None})
        settings = settings.model_copy(update={"search": search})
        notes.append(
            "search.hold_frequency_hz is not used, since each cell has a resonance of its own. "
            "Set simulation.resonance_hz to study one cell."
        )
    if settings.response is not None:
        straight = Response(fall_s=(0.0, settings.response.fall_s[-1]), size_px=(0.0, 1.0))
        settings = settings.model_copy(update={"response": straight})
        notes.append("[response] describes your microscope, so only its usable range is kept.")
    drive = {"reference_vpp": given.reference_vpp} if given.reference_vpp else {}
    simulation = validate(
        Simulation, {**_materials(settings), **drive, **truth}, "the study", section="simulation"
    )
    tracking = given.tracking if frames else None
    return CellCase(settings=settings, simulation=simulation, drawn=drawn, tracking=tracking), notes


def _materials(settings: CellSettings) -> dict[str, float]:
    tracer, fluid, reference = settings.tracer, settings.fluid, CellSettings()
    if (tracer, fluid) == (reference.tracer, reference.fluid):
        return {}
    measured_um_s = tracer.sinking_speed_um_s
    drag = float(wall_drag(settings, fmean(settings.search.band_hz)))
    return {
        "diameter_um": tracer.diameter_um,
        "sinking_speed_um_s": measured_um_s * drag
        if measured_um_s
        else 1e6 * stokes_speed_m_s(tracer, fluid),
        **({"sinking_error": 0.0} if measured_um_s else {}),
        **fluid.model_dump(include={"sound_speed_m_s", "viscosity_pa_s", "temperature_k"}),
    }
