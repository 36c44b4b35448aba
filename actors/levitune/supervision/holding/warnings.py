"""What is amiss in a hold. Each warning is noted in the journal when it comes to stand."""

from levitune.levitation.holding.values import Steering, Target
from levitune.records.events import Noted
from levitune.records.reader import Run
from levitune.records.writer import Writer

_NOTICEABLE = 1.01  # in the amplitude
_SIGHTS = {
    "blind": (
        "the hold is blind, since the tracers have clumped or gone. It goes on by prediction, does "
        "not raise the amplitude, and tries a probe now and then"
    ),
    "unsure": "the resonance is no longer well known, so the field may be below the target",
}


class Warnings:
    def __init__(self, writer: Writer, band_hz: tuple[float, float], max_vpp: float) -> None:
        self._writer, self._band_hz, self._max_vpp = writer, band_hz, max_vpp
        self._standing: dict[str, str] = {}

    @property
    def standing(self) -> list[str]:
        return [text for text in self._standing.values() if text]

    def of_steering(self, steering: Steering) -> None:
        self._set("sight", _SIGHTS.get(steering.sight, ""))
        margin = 1.0 if self._standing.get("amplitude") else _NOTICEABLE
        text = ""
        if steering.needed_vpp > margin * self._max_vpp:
            text = (
                f"the energy now needs more than generator.max_amplitude_vpp ({self._max_vpp:g}), "
                "so the amplitude is capped and the field is below the target"
            )
        self._set("amplitude", text)
        low_hz, high_hz = self._band_hz
        inside = low_hz <= steering.expected.resonance_hz.median <= high_hz
        text = "the resonance has left search.band_hz, which the drive never does"
        self._set("band", "" if inside else text)

    def of_thermometer(self, reading: float | None, fault: str) -> None:
        cause = fault or "the thermometer does not answer"
        self._set("thermometer", f"{cause}; the hold goes on without it" * (reading is None))

    def of_saving(self, fault: str) -> None:
        self._set("saving", f"the frames of probes are not being kept: {fault}" * bool(fault))

    def refusal(self, target: Target, steering: Steering, run: Run) -> str:
        again = f". The calibration is kept, for --from {run.path}" * bool(run.completed)
        return (
            f"{target.energy_j_m3:g} J/m³ needs {steering.needed_vpp:.3g} Vpp, which is over "
            f"generator.max_amplitude_vpp ({self._max_vpp:g}){again}"
        )

    def _set(self, subject: str, text: str) -> None:
        before, self._standing[subject] = self._standing.get(subject), text
        if text and text != before and (subject == "sight" or not before):
            self._writer.add(Noted(text=text))
