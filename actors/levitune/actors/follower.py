"""The follower: the mathematics of a hold. Each request brings all that its answer depends on."""

from numpy.linalg import LinAlgError
from pydantic import JsonValue

from levitune.actors.base import Actor, handles
from levitune.base.values import Value
from levitune.bayes.contract import Unusable
from levitune.experiments.levitation.hold_messages import (
    BeginHold,
    Followed,
    Learn,
    Learned,
    Steer,
    Steered,
)
from levitune.experiments.levitation.kind import LevitationSettings
from levitune.levitation.holding.holder import Holder
from levitune.levitation.holding.probes import require_room
from levitune.levitation.holding.state import HoldState
from levitune.levitation.reduce.summary import Summary
from levitune.levitation.science import CellScience


class Follower(Actor[Value]):
    async def start(self) -> None:
        self._summaries: dict[float | None, Summary] = {}
        """Of the latest probes, by their times. They only save work."""
        await self.blocking(CellScience(LevitationSettings()).rehearse)

    @handles(BeginHold)
    async def begin(self, request: BeginHold) -> Followed:
        settings = LevitationSettings.model_validate(request.settings)
        require_room(settings, settings.hold.max_drop_um)
        state = await self.blocking(
            HoldState.start,
            settings,
            settings.hold,
            request.samples,
            request.detail,
            request.amplitude_vpp,
            request.duration_s,
            request.time_s,
            request.age_s,
        )
        return Followed(state=state.arrays())

    @handles(Steer)
    async def steer(self, request: Steer) -> Steered:
        def work() -> Steered:
            holder = _holder(request.settings)
            state, steering = holder.steer(HoldState.read(request.state), request.moment)
            probe = steering.probe
            at_probe = holder.expected(state, probe["frequency_hz"]) if probe else None
            return Steered(state=state.arrays(), steering=steering, at_probe=at_probe)

        return await self.blocking(work)

    @handles(Learn)
    async def learn(self, request: Learn) -> Learned:
        def work() -> Learned:
            holder, state = _holder(request.settings), HoldState.read(request.state)
            recent, fault = {}, ""
            for observation in request.recent:
                try:
                    known = self._summaries.get(observation.elapsed_s)
                    recent[observation.elapsed_s] = known or holder.summarise(state, observation)
                    fault = ""
                except (Unusable, LinAlgError) as error:
                    fault = str(error)
            self._summaries = recent or self._summaries
            counted = [] if fault else list(recent.values())
            state, measured = holder.learn(state, request.time_s, request.spent_s, counted)
            return Learned(state=state.arrays(), measured=measured, fault=fault)

        return await self.blocking(work)


def _holder(values: dict[str, JsonValue]) -> Holder:
    settings = LevitationSettings.model_validate(values)
    return Holder(settings, settings.hold)
