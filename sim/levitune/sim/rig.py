"""The simulated-rig actor, which stands in for the cell behind the real camera and generator."""

import asyncio
import time

from pydantic import NonNegativeInt

from levitune.actors.base import Actor, handles
from levitune.base.values import Value
from levitune.experiments.levitation.hold_messages import ReadTemperature, Temperature
from levitune.experiments.levitation.simulated_rig import BeginExperiment
from levitune.instruments.interfaces import CameraInfo
from levitune.protocol.messages import Done
from levitune.sim.messages import (
    AdvanceTo,
    DescribeSensor,
    Expose,
    Exposed,
    RigTime,
    Sensor,
    SetOutput,
)
from levitune.sim.settings import Simulation
from levitune.sim.virtual import VirtualRig

_SLOWEST_FRAME_RATE_HZ = 0.1
_CATCH_UP_S = 0.1


class RigConfig(Value):
    simulation: Simulation = Simulation()
    seed: NonNegativeInt
    real_time: bool = False
    """Take as long as a real rig would, for watching. The frames are the same."""


class RigActor(Actor[RigConfig]):
    async def start(self) -> None:
        simulation, seed = self.config.simulation, self.config.seed
        self._due_s = 0.0
        self._rig = await self.blocking(VirtualRig, simulation, seed)
        # A spare rig loads the compiled code now, which no short request should wait for.
        await self.blocking(lambda: VirtualRig(simulation, seed).expose())

    @handles(DescribeSensor)
    async def describe(self, request: DescribeSensor) -> Sensor:
        (width, height), optics = self.config.simulation.frame_px, self.config.simulation.optics
        info = CameraInfo(
            name="simulated camera",
            width_px=width,
            height_px=height,
            bit_depth=optics.bits,
            exposure_s=optics.exposure_s,
            frame_rate_hz=(_SLOWEST_FRAME_RATE_HZ, 1 / optics.exposure_s),
        )
        return Sensor(info=info)

    @handles(BeginExperiment)
    async def begin(self, request: BeginExperiment) -> Done:
        await self.blocking(self._rig.begin_experiment, request.completed, request.elapsed_s)
        return Done()

    @handles(SetOutput)
    async def set_output(self, request: SetOutput) -> RigTime:
        def apply() -> float:
            self._rig.tune(request.frequency_hz)
            self._rig.set_amplitude(request.amplitude_vpp)
            self._rig.switch(request.on)
            return self._rig.now_s

        return RigTime(time_s=await self.blocking(apply))

    @handles(ReadTemperature)
    async def read_temperature(self, request: ReadTemperature) -> Temperature:
        return Temperature(kelvins=await self.blocking(self._rig.read_thermometer_k))

    @handles(AdvanceTo)
    async def advance(self, request: AdvanceTo) -> RigTime:
        await self._pace(request.time_s)
        await self.blocking(self._rig.advance_to, request.time_s)
        return RigTime(time_s=self._rig.now_s)

    @handles(Expose)
    async def expose(self, request: Expose) -> Exposed:
        await self._pace(request.middle_s)
        return Exposed(image=await self.blocking(self._rig.expose, request.middle_s))

    async def _pace(self, time_s: float) -> None:
        """Small delays are made up for. Long ones, such as a pause, are not."""
        if self.config.real_time and time_s > self._rig.now_s:
            self._due_s = max(self._due_s, time.monotonic() - _CATCH_UP_S)
            self._due_s += time_s - self._rig.now_s
            await asyncio.sleep(self._due_s - time.monotonic())
