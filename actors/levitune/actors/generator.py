"""The generator actor: the only process that can switch the output on."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TypeVar

from levitune.actors.base import Actor, handles
from levitune.instruments.drivers import claim, make_generator
from levitune.instruments.generators.drive import Drive
from levitune.instruments.interfaces import CallsActors, InstrumentError
from levitune.instruments.messages import (
    DescribeGenerator,
    GeneratorConfig,
    GeneratorReport,
    Held,
    Hold,
    HoldAgain,
    Probe,
    Probing,
    Release,
    Released,
    Renew,
    Renewed,
)
from levitune.levitation.pace import HOLD_STEP_S
from levitune.protocol.messages import Done

T = TypeVar("T")
_RETRY_S = 1.0
_PATIENCE_S = 3.0


class GeneratorActor(Actor[GeneratorConfig]):
    drives_hardware = True
    _drive: Drive | None = None
    _tending: asyncio.Task[None] | None = None
    _name = ""

    async def start(self) -> None:
        generator = make_generator(self.config.generator)
        self._claim = ExitStack()
        await self.blocking(self._claim.enter_context, claim(self.config.generator))
        if isinstance(generator, CallsActors):
            generator.attach(self.call_blocking)
        self._drive = Drive(generator, self.config.generator, self.config.band_hz, self._announce)
        self._name = await self._do(Drive.start)
        self._tending = asyncio.create_task(self._tend())

    async def make_safe(self) -> None:
        if self._drive is not None:
            self._drive.interrupt()
            await asyncio.shield(self._switch_off())

    async def close(self) -> None:
        if self._tending is not None:
            self._tending.cancel()
            with suppress(asyncio.CancelledError):
                await self._tending
        if self._drive is not None:
            try:
                await self._do(Drive.close)
            finally:
                await self.blocking(self._claim.close)

    @handles(DescribeGenerator)
    async def describe(self, request: DescribeGenerator) -> GeneratorReport:
        return GeneratorReport(
            name=self._name,
            driver=self.config.generator.driver,
            amplitude_vpp=await self._do(lambda drive: drive.amplitude_vpp),
            load=self.config.generator.load,
            adjustable=await self._do(lambda drive: drive.adjustable),
        )

    @handles(Hold)
    async def hold(self, request: Hold) -> Held:
        held_s = await self._do(
            lambda drive: drive.hold(
                request.frequencies_hz,
                request.duration_s,
                request.amplitude_vpp,
                request.longest_lift_s,
            )
        )
        return Held(held_s=held_s)

    @handles(HoldAgain)
    async def hold_again(self, request: HoldAgain) -> Done:
        await self._do(
            lambda drive: drive.hold_again(request.frequencies_hz, request.amplitude_vpp)
        )
        return Done()

    @handles(Renew)
    async def renew(self, request: Renew) -> Renewed:
        def work(drive: Drive) -> Renewed:
            time_s = drive.renew(request.frequencies_hz, request.amplitude_vpp, request.wait_s)
            return Renewed(time_s=time_s, amplitude_vpp=drive.amplitude_vpp)

        return await self._do(work)

    @handles(Release)
    async def release(self, request: Release) -> Released:
        off_s, frequency_hz = await self._do(
            lambda drive: drive.release(request.frequency_hz, request.amplitude_vpp)
        )
        amplitude_vpp = await self._do(lambda drive: drive.amplitude_vpp)
        return Released(off_s=off_s, frequency_hz=frequency_hz, amplitude_vpp=amplitude_vpp)

    @handles(Probe)
    async def probe(self, request: Probe) -> Probing:
        sent_s, confirmed_s = await self._do(Drive.probe)
        return Probing(sent_s=sent_s, confirmed_s=confirmed_s)

    async def _do(self, work: Callable[[Drive], T]) -> T:
        assert self._drive is not None
        return await self.blocking(work, self._drive)

    async def _switch_off(self) -> None:
        """Outlast a short loss of the network: a run that gave up would leave the output on."""
        last_try_s = time.monotonic() + (_PATIENCE_S if self._name else 0)
        while time.monotonic() < last_try_s:
            with suppress(InstrumentError):
                return await self._do(Drive.off)
            await asyncio.sleep(_RETRY_S / 4)
        return await self._do(Drive.off)

    def _announce(self, output: str, frequency_hz: float | None) -> None:
        self.publish(output=output, frequency_hz=frequency_hz)
        self.log.info("output", output=output, frequency_hz=frequency_hz)

    async def _tend(self) -> None:
        while True:
            await asyncio.sleep(HOLD_STEP_S)
            try:
                await self._do(Drive.tend)
            except InstrumentError as error:
                self.log.error("generator failed", error=str(error))
                await asyncio.sleep(_RETRY_S)
