"""From what a user asks of a hold to what its supervisor needs, with every early refusal."""

from dataclasses import dataclass
from pathlib import Path

from levitune.api.earlier import load_calibration, reference_vpp, starting_from
from levitune.api.running import Config, plan_of
from levitune.base.errors import InputError
from levitune.bayes.contract import Posterior
from levitune.experiments.levitation.kind import Levitation
from levitune.experiments.registry import Plan
from levitune.inputs.settings_file import validate
from levitune.levitation.holding.values import Goal
from levitune.records import layout
from levitune.records.opening import dated_directory
from levitune.records.reader import Run, is_run
from levitune.supervision.holding.adjusting import target_of
from levitune.supervision.holding.run import require_holdable, start_hold
from levitune.supervision.run import Caller

_USUAL_CONFIG = Path("levitune.toml")


@dataclass(frozen=True)
class HoldRequest:
    plan: Plan
    goal: Goal
    earlier: Posterior | None
    path: Path

    @classmethod
    def of(
        cls,
        config: Config,
        *,
        energy_j_m3: float | None,
        amplitude_vpp: float | None,
        frequency_hz: float | None,
        duration_s: float | None,
        earlier: Path | None,
        simulate: bool,
        real_time: bool,
        seed: int | None,
        out: Path | None,
    ) -> "HoldRequest":
        if earlier and frequency_hz is not None:
            raise InputError("a hold at a given frequency has no use for an earlier calibration")
        if config is None and not simulate:
            config = _USUAL_CONFIG
        elif config is None and earlier and is_run(earlier):
            config = earlier / layout.SETTINGS
        plan = plan_of(config, simulated=simulate, seed=seed, real_time=real_time)
        if not isinstance(plan.kind, Levitation):
            raise InputError("only a levitation cell can be held, and the settings describe none")
        usual_vpp = plan.kind.settings.generator_in_use(simulate).amplitude_vpp
        target = target_of(energy_j_m3, amplitude_vpp) or target_of(None, usual_vpp)
        asked = {"target": target, "duration_s": duration_s, "frequency_hz": frequency_hz}
        posterior = None
        if earlier:
            plan, scene = starting_from(plan, earlier), load_calibration(earlier)
            # An analysis does not say when its data were taken, so they count as old.
            made_at = Run(earlier).conclusions[-1].at if is_run(earlier) else 0.0
            asked |= {"earlier_vpp": reference_vpp(scene) or usual_vpp, "earlier_at": made_at}
            posterior = scene.posterior
        request = cls(plan, validate(Goal, asked, "the hold"), posterior, out or dated_directory())
        require_holdable(plan, request.goal, request.path)
        return request

    def carry_out(self, caller: Caller) -> None:
        start_hold(self.plan, self.goal, self.earlier, self.path, caller)
