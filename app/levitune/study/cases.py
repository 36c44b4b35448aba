"""What a study is about: a levitation cell, or a user's own model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from levitune.base.values import Floats, Value
from levitune.bayes.contract import Observation, Posterior, Proposal, Science, Setting
from levitune.bayes.priors import LogNormal, LogUniform
from levitune.bayes.seeds import stage_rng
from levitune.bayes.user_model.loading import fingerprint, load_model
from levitune.bayes.user_model.science import ModelScience
from levitune.levitation.methods import cell_science
from levitune.levitation.science import CellScience
from levitune.levitation.settings import CellSettings
from levitune.resonance.settings import PARAMETERS
from levitune.sim.family import draw_rig
from levitune.sim.frames import FrameRig
from levitune.sim.settings import PEAK_KEYS, Simulation, draw_cell
from levitune.sim.traces import TraceRig
from levitune.study.strategies import DesignAt, Strategy
from levitune.vision.settings import Tracking
from levitune.vision.tracker import Tracker

__all__ = ["PARAMETERS", "CellCase", "ModelCase", "Scoring", "Setup"]


@dataclass(frozen=True)
class Setup:
    """One campaign's analysis and its simulated instrument. Only the score sees the truth."""

    science: Science[Any]
    design_at: DesignAt
    dimensions: int
    measure: Callable[[Setting], Observation]
    truth: Callable[[], dict[str, float]]
    """As of the latest measurement."""


@dataclass(frozen=True)
class Scoring:
    in_error: tuple[str, ...]
    """The parameters whose errors make up the overall error."""
    logarithmic: tuple[str, ...]
    """The parameters whose error is taken in their logarithm."""
    clock: Literal["rig_time_s", "cost"] | None
    """What the experiments use up, apart from their number."""


class _Driven(CellSettings):
    amplitude_vpp: float

    @property
    def reference_vpp(self) -> float:
        return self.amplitude_vpp


class CellCase(Value):
    kind: Literal["cell"] = "cell"
    settings: CellSettings = CellSettings()
    simulation: Simulation = Simulation()
    drawn: tuple[str, ...] = ()
    """These keys are drawn for each seed. The others are those of `simulation`."""
    tracking: Tracking | None = None
    """With it, sizes come from rendered frames through the tracker."""

    def cell(self, seed: int) -> Simulation:
        band_hz, priors = self.settings.search.band_hz, dict(self.settings.prior)
        peak = draw_cell(stage_rng(seed, 0, "truth"), band_hz, priors)
        drawn = {name: getattr(peak, name) for name in PEAK_KEYS if name in self.drawn}
        cell = self.simulation.model_copy(update=drawn)
        return draw_rig(stage_rng(seed, 0, "rig"), cell, band_hz, self.drawn)

    def scoring(self) -> Scoring:
        logarithmic = tuple(name for name in PARAMETERS if name != "resonance_hz")
        return Scoring(self.settings.search.aim, logarithmic, "rig_time_s")

    def open(self, strategy: Strategy, seed: int) -> Setup:
        method = "published" if strategy == "published" else "fall-and-probe"
        settings, cell = self.settings.model_copy(update={"method": method}), self.cell(seed)
        if settings.search.amplitude_vpp:  # results must be at the amplitude of the truth
            settings = _Driven.model_construct(**dict(settings), amplitude_vpp=cell.reference_vpp)
        science, (low_hz, high_hz) = cell_science(settings), settings.search.band_hz
        rig = (
            TraceRig(cell, seed)
            if self.tracking is None
            else _TrackedRig(cell, seed, self.tracking.for_method(method))
        )

        def design_at(posterior: Posterior, rng: np.random.Generator, point: Floats) -> Proposal:
            assert isinstance(science, CellScience)
            return science.design(posterior, rng, float(low_hz + point[0] * (high_hz - low_hz)))

        return Setup(science, design_at, 1, rig.measure, rig.cell.truth)


class _TrackedRig(FrameRig):
    def __init__(self, simulation: Simulation, seed: int, tracking: Tracking) -> None:
        super().__init__(simulation, seed)
        self._tracking = tracking

    def measure(self, setting: Setting) -> Observation:
        tracker = Tracker(self._tracking)
        for time_s, frame in self.record(setting):
            tracker.add(frame, time_s)
        tracks = tracker.finish()
        # Sizes compare between experiments only at one diameter.
        self._tracking = self._tracking.model_copy(update={"diameter_px": tracks.diameter_px})
        return Observation(self.simulation.reported(setting), tracks.table, self.cell.time_s)


class ModelCase(Value):
    kind: Literal["model"] = "model"
    model: str
    """``module:object``, or an entry point."""
    fingerprint: str
    """So that campaigns on an earlier form of the model are not taken for this one's."""
    truth: dict[str, float] = Field(default_factory=dict)
    """The other parameters are drawn from the prior for each seed."""

    @classmethod
    def of(cls, model: str, truth: dict[str, float] | None = None) -> "ModelCase":
        return cls(model=model, fingerprint=fingerprint(load_model(model)), truth=truth or {})

    @property
    def drawn(self) -> tuple[str, ...]:
        return tuple(name for name in load_model(self.model).priors if name not in self.truth)

    def scoring(self) -> Scoring:
        model = load_model(self.model)
        logarithmic = [n for n, p in model.priors.items() if isinstance(p, LogNormal | LogUniform)]
        return Scoring(tuple(model.priors), tuple(logarithmic), "cost" if model.cost else None)

    def open(self, strategy: Strategy, seed: int) -> Setup:
        model, rng = load_model(self.model), stage_rng(seed, 0, "truth")
        science, costs = ModelScience(model), []
        taken: list[Setting] = []
        true = {name: float(draw[0]) for name, draw in model.draw(1, rng).items()} | self.truth
        ranks = [np.unique(values, return_inverse=True)[1] for values in model.candidates.values()]
        places = np.column_stack([(r + 0.5) / (r.max() + 1) for r in ranks if r.any()] or ranks)

        def design_at(posterior: Posterior, rng: np.random.Generator, point: Floats) -> Proposal:
            nearest = int(np.argmin(np.linalg.norm(places - point, axis=1)))
            return science.design(posterior, rng, model.settings[nearest])

        def measure(setting: Setting) -> Observation:
            costs.append(model.cost_of(setting, taken[-1] if taken else None))
            taken.append(setting)
            return replace(model.observe(setting, true, rng), elapsed_s=sum(costs))

        return Setup(science, design_at, places.shape[1], measure, lambda: true)
