"""The waveform generator of a Digilent Analog Discovery, through dwfpy and WaveForms."""

from contextlib import suppress
from typing import Any

from levitune.instruments.clock import Clock, HostClock
from levitune.instruments.generators.readback import checked_amplitude, checked_frequency
from levitune.instruments.interfaces import InstrumentError
from levitune.instruments.settings import GeneratorSettings

_STOP_ON_CLOSE = 1


class DigilentGenerator:
    """It has no knobs, and one program at a time can open it, so nothing else can change it."""

    def __init__(self, settings: GeneratorSettings) -> None:
        import dwfpy

        self.clock: Clock = HostClock()
        self._dwf, self._settings = dwfpy, settings
        self._device: Any = None
        self._channel: Any = None
        self._on = False

    def connect(self) -> str:
        self.close()
        device = self._dwf.Device(serial_number=self._settings.resource)
        try:
            self._dwf.Application().on_close_behavior = _STOP_ON_CLOSE
            device.open()
        except Exception as error:  # dwfpy passes on whatever loading its library raises
            raise InstrumentError(
                f"cannot open the Analog Discovery {self._settings.resource} ({error}); install "
                "WaveForms, close its window, and check the cable and generator.resource"
            ) from error
        self._device = device
        device.auto_configure = 0
        channels = device.analog_output.channels
        # On an Analog Discovery 2 the channels after the second are its power supplies.
        if self._settings.channel > min(len(channels), 2):
            raise InstrumentError(f"{device.name} has no waveform channel {self._settings.channel}")
        self._channel = channels[self._settings.channel - 1]
        return f"Digilent {device.name} {device.serial_number}"

    def configure(self) -> float:
        channel, wanted_vpp = self._channel, self._settings.amplitude_vpp
        channel.reset()
        for node in channel.nodes[1:]:
            node.enabled = False
        channel.setup("sine", amplitude=wanted_vpp / 2, offset=0.0, symmetry=50.0)
        channel.idle = self._dwf.AnalogOutputIdle.OFFSET
        channel.configure(start=False)
        return self.set_amplitude(wanted_vpp)

    def set_amplitude(self, amplitude_vpp: float) -> float:
        self._channel.nodes[0].amplitude = amplitude_vpp / 2
        if self._on:
            self._channel.apply()
        advice = "keep generator.amplitude_vpp within its range"
        return checked_amplitude(2 * float(self._channel.nodes[0].amplitude), amplitude_vpp, advice)

    def tune(self, frequency_hz: float) -> float:
        self._channel.nodes[0].frequency = frequency_hz
        if self._on:
            self._channel.apply()
        return checked_frequency(float(self._channel.nodes[0].frequency), frequency_hz)

    def switch(self, on: bool) -> None:
        if self._channel is None:
            raise InstrumentError("the Analog Discovery is not open")
        self._channel.configure(start=on)
        deadline_s = self.clock.now_s() + self._settings.timeout_s
        while (self._channel.read_status() == self._dwf.Status.RUNNING) != on:
            if self.clock.now_s() > deadline_s:
                raise InstrumentError(f"the generator did not {'start' if on else 'stop'}")
        self._on = on

    def close(self) -> None:
        device, self._device, self._channel, self._on = self._device, None, None, False
        if device is not None:
            with suppress(self._dwf.WaveformsError):  # It may have been unplugged.
                device.close()
