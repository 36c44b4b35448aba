"""One driver for every SCPI generator. Each setting is read back before it is believed."""

import math
import re
from collections import deque

from levitune.instruments.clock import Clock, HostClock
from levitune.instruments.generators.commands import FAMILIES, Commands, Control
from levitune.instruments.generators.families import family_of, model_of
from levitune.instruments.generators.readback import checked_amplitude, checked_frequency
from levitune.instruments.generators.visa import Link, NoReply
from levitune.instruments.interfaces import InstrumentError
from levitune.instruments.settings import GeneratorSettings

_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?) *(?:HZ|VPP|V|OHM)?")
_WORDS: dict[str, float | str] = {
    "ON": 1.0,
    "OFF": 0.0,
    "INF": math.inf,
    "INFINITY": math.inf,
    "HZ": math.inf,
    "SINE": "SIN",
    "SINUSOID": "SIN",
    "FIX": "CW",
}
_LONGEST_ERROR_QUEUE = 64
_UNKNOWN_COMMAND = re.compile(r"-(1\d\d|241)\b")  # a command error, or hardware missing
_IN_TURN = 6
_ROUNDING_VPP = 1e-3


def meaning(text: str) -> float | str:
    """One spelling for all that vendors use: ``ON`` is 1, ``2V`` is 2, ``9.9E+37`` is infinite."""
    text = text.strip(' "').upper()
    if number := _NUMBER.fullmatch(text):
        return math.inf if float(number[1]) > 1e30 else float(number[1])
    return _WORDS.get(text, text)


class ScpiGenerator:
    def __init__(self, settings: GeneratorSettings) -> None:
        self.clock: Clock = HostClock()
        self._settings = settings
        self._link = Link(settings.resource or "", settings.visa_library, settings.timeout_s)
        self._commands: Commands | None = None
        self._model = ""
        self._plain_sine: deque[Control] = deque()
        self._on, self._frequency_hz, self._amplitude_vpp = False, 0.0, settings.amplitude_vpp
        self._replies: dict[str, str] = {}
        self.unknown_commands: list[str] = []
        """The optional commands that this firmware lacks."""

    def connect(self) -> str:
        identity = self._link.identify()
        self._commands = self._settings.commands or FAMILIES.get(family_of(identity) or "")
        if self._commands is None:
            raise InstrumentError(
                f"the generator calls itself {identity[:100]!r}, a model whose commands levitune "
                "does not know; describe them under [generator.commands]"
            )
        if self._settings.channel != 1 and "{channel}" not in self._commands.output.write:
            raise InstrumentError(f"{identity} has one channel; set generator.channel = 1")
        self._model = model_of(identity)
        self._link.last_words = self._commands.output.command(self._settings.channel, "OFF")
        return identity

    def configure(self) -> float:
        commands, channel = self._table(), self._settings.channel
        self._drain_errors()
        self._plain_sine, self.unknown_commands = deque(), []
        for control in commands.plain_sine:
            if not control.exists_on(self._model, channel):
                continue
            if control.optional and not self._knows(control):
                self.unknown_commands.append(control.command(channel))
                continue
            self._check_plain(control, self._set(control))
            self._plain_sine.append(control)
        # The load rescales the amplitude. A Keysight with voltage limits refuses any write of it.
        if commands.load and self._read(commands.load) != meaning(self._load_word()):
            self._check_load(self._set(commands.load, self._load_word()))
        return self.set_amplitude(self._settings.amplitude_vpp)

    def set_amplitude(self, amplitude_vpp: float) -> float:
        found = self._set(self._table().amplitude, f"{amplitude_vpp:.4f}")
        self._amplitude_vpp = amplitude_vpp
        found_vpp = self._checked_amplitude(
            found, "keep generator.amplitude_vpp within its range and its voltage limits"
        )
        self._raise_errors()
        return found_vpp

    def tune(self, frequency_hz: float) -> float:
        found = self._set(self._table().frequency, f"{frequency_hz:.3f}")
        self._frequency_hz = frequency_hz
        found_hz = checked_frequency(found, frequency_hz)
        self._raise_errors()
        return found_hz

    def switch(self, on: bool) -> None:
        word = "ON" if on else "OFF"
        if (found := self._set(self._table().output, word)) != meaning(word):
            raise InstrumentError(f"the generator's output reads {found!r} after switching {word}")
        self._on = on

    def verify(self, everything: bool) -> float:
        commands, self._replies = self._table(), {}
        for control in self._plain_sine:
            if meaning(control.fixed_value()) == "SIN" or control.fixed_value() == "0":
                self._check_plain(control, self._recall(control))  # the shape and the offset
        for _ in range(
            len(self._plain_sine) if everything else min(_IN_TURN, len(self._plain_sine))
        ):
            self._plain_sine.rotate(-1)
            self._check_plain(self._plain_sine[-1], self._recall(self._plain_sine[-1]))
        # The amplitude is read last, and afresh.
        self._replies = {}
        touched = "leave its front panel alone during a run"
        if self._recall(commands.output) != float(self._on):
            raise InstrumentError(f"the generator's output was switched by hand; {touched}")
        if commands.load:
            self._check_load(self._recall(commands.load))
        checked_frequency(self._recall(commands.frequency), self._frequency_hz, touched)
        return self._checked_amplitude(self._recall(commands.amplitude), touched)

    def close(self) -> None:
        self._link.close()

    def _table(self) -> Commands:
        if self._commands is None:
            raise InstrumentError("the generator has not been identified")
        return self._commands

    def _set(self, control: Control, value: str = "") -> float | str:
        return self._read(control, after=control.command(self._settings.channel, value))

    def _read(self, control: Control, after: str | None = None) -> float | str:
        question = control.question(self._settings.channel)
        return self._value(control, self._link.ask(question, after, self._table().pause_s))

    def _recall(self, control: Control) -> float | str:
        """One reply may hold several settings."""
        if (question := control.question(self._settings.channel)) not in self._replies:
            self._replies[question] = self._link.ask(question)
        return self._value(control, self._replies[question])

    def _value(self, control: Control, reply: str) -> float | str:
        question = control.question(self._settings.channel)
        values = reply.upper().removeprefix(question.upper().rstrip("?")).strip()
        if control.key is None:
            return meaning(values.split(",")[0])
        words = re.split("[ ,]+", values)
        if control.key.upper() not in words[:-1]:
            raise InstrumentError(
                f"the generator's reply to {question!r} has no {control.key}: {reply[:100]!r}"
            )
        return meaning(words[words.index(control.key.upper()) + 1])

    def _knows(self, control: Control) -> bool:
        """Send the command. An unknown one queues an error, or its query goes unanswered."""
        commands = self._table()
        self._raise_errors()
        if commands.errors:
            command = control.command(self._settings.channel)
            if _UNKNOWN_COMMAND.match(self._link.ask(commands.errors, command, commands.pause_s)):
                self._drain_errors()
                return False
        try:
            self._set(control)
        except NoReply:
            self._read(commands.output)  # Raises if it is the generator that has gone silent.
            self._drain_errors()
            return False
        return True

    def _check_plain(self, control: Control, found: float | str) -> None:
        if found != meaning(control.fixed_value()):
            raise InstrumentError(
                f"the generator reads {found!r} after "
                f"{control.command(self._settings.channel)!r}, so its output is no plain sine"
            )

    def _load_word(self) -> str:
        return "50" if self._settings.load == "50" else self._table().high_z

    def _check_load(self, found: float | str) -> None:
        if found != meaning(self._load_word()):
            shown = "high-z" if found == math.inf else f"{found} ohms"
            raise InstrumentError(
                f"the generator's load reads {shown}, but generator.load is "
                f"{self._settings.load!r}, so the voltage could be wrong by a factor of two; "
                "set the load on its front panel, with any voltage limits off"
            )

    def _checked_amplitude(self, found: float | str, advice: str) -> float:
        return checked_amplitude(found, self._amplitude_vpp, advice, _ROUNDING_VPP)

    def _drain_errors(self) -> list[str]:
        errors: list[str] = []
        while (question := self._table().errors) and len(errors) < _LONGEST_ERROR_QUEUE:
            reply = self._link.ask(question)
            if meaning(reply.split(",")[0]) == 0:
                break
            errors.append(reply[:100])
        return errors

    def _raise_errors(self) -> None:
        if errors := self._drain_errors():
            raise InstrumentError(f"the generator reports {'; '.join(errors[:3])}")
