"""The safety rules, around any generator: band, amplitude, on-time, and off after any error."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle

from levitune.instruments.interfaces import Generator, InstrumentError, SetsAmplitude, Verifies
from levitune.instruments.settings import GeneratorSettings
from levitune.levitation.pace import HOLD_STEP_S
from levitune.protocol.messages import Output

UNCONFIRMED = "THE OUTPUT MAY STILL BE ON: switch the generator off by hand"
LEASE_S = 10.0
_WATCH_S = 0.1
_VERIFY_S = 0.2
_REST_S = 1.0
_HOLD_SHARE = 0.9  # of the on-time; the rest lets the camera start before the release
_SAME_HOLD = 3e-4  # a share of the frequency: a fifth of the half width at a quality factor of 300


class Drive:
    """Call it from one thread. Only `interrupt` may come from another."""

    def __init__(
        self,
        generator: Generator,
        settings: GeneratorSettings,
        band_hz: tuple[float, float],
        announce: Callable[[Output, float | None], object] = lambda output, frequency_hz: None,
    ) -> None:
        self.output: Output = "unconfirmed"
        self.amplitude_vpp = 0.0
        """As read back."""
        self._asked_vpp = settings.amplitude_vpp
        self._announce = announce
        self._generator, self._settings, self._band_hz = generator, settings, band_hz
        self._interrupted = threading.Event()
        self._frequency_hz = self._on_since_s = self._held_since_s = 0.0
        self._off_since_s = -float("inf")
        self._hold: Sequence[float] = ()
        self._steps: Iterator[float] = iter(())
        self._released = False
        self._verified_s = -float("inf")
        self._fault = ""
        self._lease_ends_s: float | None = None

    @property
    def adjustable(self) -> bool:
        return isinstance(self._generator, SetsAmplitude)

    def start(self) -> str:
        """Connect, switch off whatever was left on, and set up. Returns the instrument's name."""
        with self._off_on_error():
            name = self._generator.connect()
            self._switch_off()
            self.amplitude_vpp = self._generator.configure()
            self._check_amplitude(self.amplitude_vpp)
            for end_hz in self._band_hz:
                self._tune(end_hz)
        self._off_since_s = -float("inf")
        return name

    def hold(
        self,
        frequencies_hz: Sequence[float],
        duration_s: float,
        amplitude_vpp: float | None = None,
        longest_lift_s: float | None = None,
    ) -> float:
        """Drive these frequencies in turn for this long, and stay on. Returns the time held.

        Time already spent on the same hold counts. From an output that was off, the tracers have
        further to rise, so the hold lasts `lift_s` at least.
        """
        with self._off_on_error():
            self._lease_ends_s = None
            limit_s = _HOLD_SHARE * self._settings.max_on_s
            if duration_s > limit_s:
                raise InstrumentError(
                    f"a hold of {duration_s:.3g} s does not fit into generator.max_on_s "
                    f"({self._settings.max_on_s:g} s); raise that, or give search.hold_frequency_hz"
                )
            self._set_amplitude(amplitude_vpp)
            self._begin_hold(frequencies_hz)
            if self.output == "on" and self._held_since_s + duration_s > self._on_since_s + limit_s:
                self._switch_off()
            if self.output != "on":
                self._hold = ()
                if not self._generator.clock.virtual:
                    self._wait(self._off_since_s + _REST_S)
                self._begin_hold(frequencies_hz)
                self._held_since_s = self._switch_on()[1]
                lift_s = min(
                    self._settings.lift_s, limit_s if longest_lift_s is None else longest_lift_s
                )
                duration_s = max(duration_s, min(lift_s, limit_s))
            return self._wait(self._held_since_s + duration_s) - self._held_since_s

    def hold_again(
        self, frequencies_hz: Sequence[float], amplitude_vpp: float | None = None
    ) -> None:
        """Go from the probe straight to a hold, which `tend` keeps up."""
        with self._off_on_error():
            if self.output != "on":
                cause = self._fault or "it outlasted generator.max_on_s"
                raise InstrumentError(f"the probe was cut short: {cause}")
            self._set_amplitude(amplitude_vpp)
            self._begin_hold(frequencies_hz)

    def release(
        self, frequency_hz: float, amplitude_vpp: float | None = None
    ) -> tuple[float, float]:
        """Switch off and tune. Returns when the output went off, and the frequency read back."""
        with self._off_on_error():
            if self.output != "on":
                raise InstrumentError(self._fault or "the hold ended before the release")
            off_s = self._generator.clock.now_s()
            self._switch_off()
            self._tune(frequency_hz)
            self._set_amplitude(amplitude_vpp)
            self._released = True
            return off_s, self._frequency_hz

    def probe(self) -> tuple[float, float]:
        """Switch on, once, after a release. Returns when that was sent, and when confirmed."""
        with self._off_on_error():
            if not self._released:
                raise InstrumentError(self._fault or "a probe must follow a release")
            return self._switch_on()

    def renew(
        self, frequencies_hz: Sequence[float], amplitude_vpp: float | None, wait_s: float
    ) -> float:
        """Keep an output on for one more lease, whatever its on-time. This never switches it on.

        Without frequencies the drive stays as it is. Returns the time, after a wait of at most half
        the lease.
        """
        with self._off_on_error():
            clock, lease_s = self._generator.clock, min(LEASE_S, self._settings.max_on_s)
            if self._released and not frequencies_hz:
                return clock.now_s()
            if self.output != "on" or (self._overdue() and not clock.virtual):
                raise InstrumentError(self._fault or "the hold's lease ran out")
            self._lease_ends_s = (now_s := clock.now_s()) + lease_s
            if frequencies_hz:
                self._set_amplitude(amplitude_vpp)
            if frequencies_hz and frequencies_hz != self._hold:
                self._begin_hold(frequencies_hz)
            if clock.virtual and len(self._hold) <= 1:
                return clock.wait_until(now_s + wait_s)
            return self._wait(now_s + min(wait_s, lease_s / 2))

    def tend(self) -> None:
        """Between commands: step a hold, read back, end an overlong on-time, retry a failed off."""
        running = self.output == "on" and not self._generator.clock.virtual
        if self.output == "unconfirmed" or (running and self._overdue()):
            self._insist_on_off()
        elif running or self._released:
            with self._off_on_error():
                self._watch()
                if running and len(self._hold) > 1:
                    self._tune(next(self._steps))

    def interrupt(self) -> None:
        """End a hold that is under way, and refuse to switch on until `off` has been called."""
        self._interrupted.set()

    def off(self) -> None:
        """Switch off and confirm it, over a new connection if need be."""
        self._interrupted.clear()
        self._insist_on_off()

    def close(self) -> None:
        try:
            if self.output == "on":
                self.off()
        finally:
            self._generator.close()

    @contextmanager
    def _off_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._fault = str(error) or repr(error)
            outcome = UNCONFIRMED if self._try_off() else "The output is off"
            if isinstance(error, KeyboardInterrupt) and self.output == "off":
                raise
            raise InstrumentError(f"{self._fault}. {outcome}") from error

    def _insist_on_off(self) -> None:
        if error := self._try_off():
            raise InstrumentError(f"{error}. {UNCONFIRMED}") from error

    def _try_off(self) -> Exception | None:
        try:
            self._switch_off()
        except Exception:
            try:
                self._generator.connect()
                self._switch_off()
            except Exception as error:
                return error
        return None

    def _switch_off(self) -> None:
        was_on, self._hold, self._released = self.output == "on", (), False
        self._lease_ends_s = None
        try:
            self._generator.switch(False)
        except BaseException:
            self._become("unconfirmed")
            raise
        self._become("off")
        if was_on:
            self._off_since_s = self._generator.clock.now_s()

    def _begin_hold(self, frequencies_hz: Sequence[float]) -> None:
        for frequency_hz in frequencies_hz:
            self._check_band(frequency_hz)
        if not self._is_holding(frequencies_hz):
            self._held_since_s = self._generator.clock.now_s()
        self._hold, self._steps, self._released = frequencies_hz, cycle(frequencies_hz), False
        self._tune(next(self._steps))
        self._become(self.output)

    def _switch_on(self) -> tuple[float, float]:
        self._verify(everything=True)
        self._check_interrupt()
        self._released, self._fault = False, ""
        self._become("on")
        self._on_since_s = self._generator.clock.now_s()
        self._generator.switch(True)
        return self._on_since_s, self._generator.clock.now_s()

    def _become(self, output: Output) -> None:
        self.output = output
        steady = output == "on" and len(self._hold) <= 1
        self._announce(output, self._frequency_hz if steady else None)

    def _tune(self, frequency_hz: float) -> None:
        self._check_band(frequency_hz)
        self._frequency_hz = self._generator.tune(frequency_hz)
        self._check_band(self._frequency_hz, rounding=1e-5)

    def _set_amplitude(self, amplitude_vpp: float | None) -> None:
        """Without one, that of the settings."""
        wanted_vpp = amplitude_vpp or self._settings.amplitude_vpp
        if wanted_vpp == self._asked_vpp:
            return
        if not 0 < wanted_vpp <= self._settings.max_amplitude_vpp:
            raise InstrumentError(
                f"an amplitude of {wanted_vpp:g} Vpp is beyond "
                f"generator.max_amplitude_vpp ({self._settings.max_amplitude_vpp:g})"
            )
        if not isinstance(self._generator, SetsAmplitude):
            raise InstrumentError(
                f"{self._settings.driver} cannot change its amplitude: it lacks set_amplitude"
            )
        self._asked_vpp = 0.0  # unknown, until the instrument has confirmed it
        self.amplitude_vpp = self._generator.set_amplitude(wanted_vpp)
        self._check_amplitude(self.amplitude_vpp)
        self._asked_vpp = wanted_vpp

    def _watch(self) -> None:
        if isinstance(self._generator, Verifies) and (
            self._generator.clock.now_s() >= self._verified_s + _VERIFY_S
        ):
            self._verify(everything=False)

    def _verify(self, everything: bool) -> None:
        if isinstance(self._generator, Verifies):
            self.amplitude_vpp = self._generator.verify(everything)
            self._check_amplitude(self.amplitude_vpp)
            self._verified_s = self._generator.clock.now_s()

    def _check_amplitude(self, amplitude_vpp: float) -> None:
        if not amplitude_vpp <= self._settings.max_amplitude_vpp:
            raise InstrumentError(
                f"the generator's amplitude reads {amplitude_vpp:g} Vpp, above "
                f"generator.max_amplitude_vpp ({self._settings.max_amplitude_vpp:g})"
            )

    def _check_band(self, frequency_hz: float, rounding: float = 1e-12) -> None:
        low, high = self._band_hz
        if not low * (1 - rounding) <= frequency_hz <= high * (1 + rounding):
            raise InstrumentError(
                f"{frequency_hz:.1f} Hz is outside search.band_hz ({low:.0f} to {high:.0f})"
            )

    def _check_interrupt(self) -> None:
        if self._interrupted.is_set():
            raise InstrumentError("the generator was told to stop")

    def _overdue(self) -> bool:
        if self._lease_ends_s is not None:
            return self._generator.clock.now_s() >= self._lease_ends_s
        return self._generator.clock.now_s() - self._on_since_s >= self._settings.max_on_s

    def _is_holding(self, frequencies_hz: Sequence[float]) -> bool:
        return len(self._hold) == len(frequencies_hz) and all(
            abs(new / old - 1) < _SAME_HOLD
            for old, new in zip(self._hold, frequencies_hz, strict=True)
        )

    def _wait(self, until_s: float) -> float:
        stepping = len(self._hold) > 1
        now_s = self._generator.clock.now_s()
        while now_s < until_s - 1e-9:
            self._check_interrupt()
            self._watch()
            now_s = self._generator.clock.wait_until(
                min(until_s, now_s + (HOLD_STEP_S if stepping else _WATCH_S))
            )
            if stepping:
                self._tune(next(self._steps))
        return now_s
