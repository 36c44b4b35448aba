"""A user's own instruments, on a clock that passes only by waiting."""

import math

import numpy as np

from levitune.instruments.interfaces import CameraInfo, Frame


class PaperClock:
    virtual = False
    time_s = 0.0

    def now_s(self):
        return self.time_s

    def wait_until(self, time_s):
        self.time_s = max(self.time_s, time_s)
        return self.time_s


class PaperCamera:
    def __init__(self, settings):
        self.clock, self.options = PaperClock(), settings.options

    def connect(self):
        return CameraInfo(
            name="paper",
            height_px=8,
            width_px=8,
            bit_depth=8,
            exposure_s=None,
            frame_rate_hz=(0.1, 2000),
        )

    def start(self, frame_rate_hz):
        self.rate_hz, self.next = self.options.get("fixed_hz", frame_rate_hz), 0

    def read(self, not_before_s):
        index = max(self.next, math.ceil(not_before_s * self.rate_hz))
        while index in self.options.get("lost", ()):
            index += 1
        self.next = index + 1
        self.clock.wait_until(index / self.rate_hz)
        return Frame(np.zeros((8, 8), np.uint8), index, index / self.rate_hz, "camera")

    def stop(self):
        pass

    def close(self):
        pass


class PaperGenerator:
    """Checks nothing itself. `log` has (time, on, frequency) after every change."""

    def __init__(self, settings):
        self.clock, self.log, self.on, self.hz = PaperClock(), [], True, 0.0
        self.vpp = settings.options.get("vpp", settings.amplitude_vpp)

    def connect(self):
        return "paper"

    def configure(self):
        return self.vpp

    def set_amplitude(self, amplitude_vpp):
        self.vpp = amplitude_vpp
        return amplitude_vpp

    def tune(self, frequency_hz):
        self.hz = frequency_hz
        self.switch(self.on)
        return frequency_hz

    def switch(self, on):
        self.on = on
        self.log.append((self.clock.now_s(), on, self.hz))

    def close(self):
        pass
