"""The thermometer: a user's function, in a process where it cannot hold up the generator."""

import math
from collections.abc import Callable
from numbers import Real
from pkgutil import resolve_name

from levitune.actors.base import Actor, handles
from levitune.base.errors import InputError, RunError
from levitune.experiments.levitation.hold_messages import (
    ReadTemperature,
    Temperature,
    ThermometerConfig,
)
from levitune.instruments.drivers import explained


class Thermometer(Actor[ThermometerConfig]):
    _read: Callable[[], object]

    async def start(self) -> None:
        name = self.config.function
        try:
            self._read = await self.blocking(resolve_name, name)
        except Exception as error:
            raise InputError(f"hold.thermometer = {name!r} cannot be loaded: {error}") from None

    @handles(ReadTemperature)
    async def read(self, request: ReadTemperature) -> Temperature:
        with explained("thermometer"):
            reading = await self.blocking(self._read)
        if not (isinstance(reading, Real) and math.isfinite(reading)):
            raise RunError(f"the thermometer returned {reading!r:.60}, which is no temperature")
        return Temperature(kelvins=float(reading))
