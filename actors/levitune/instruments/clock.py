"""The time that instruments share. All waiting and all timestamps of an acquisition use it."""

import time
from typing import Protocol


class Clock(Protocol):
    """Camera and generator live in different processes, and their clocks must read the same."""

    virtual: bool
    """True if time passes only by waiting, as on the simulated rig."""

    def now_s(self) -> float: ...

    def wait_until(self, time_s: float) -> float:
        """Return the time once it is `time_s` or later."""
        ...


class HostClock:
    """The computer's finest clock, which all of its processes share."""

    virtual = False

    def now_s(self) -> float:
        return time.perf_counter()

    def wait_until(self, time_s: float) -> float:
        time.sleep(max(0.0, time_s - self.now_s()))
        return self.now_s()
