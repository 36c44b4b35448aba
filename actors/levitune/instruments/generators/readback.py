"""Whether what a generator reports is what it was set to."""

from levitune.instruments.interfaces import InstrumentError

_FREQUENCY_TOLERANCE = 1e-5  # some models report six or seven digits
_AMPLITUDE_TOLERANCE = 5e-3


def checked_amplitude(
    found: float | str, wanted_vpp: float, advice: str, rounding_vpp: float = 0.0
) -> float:
    """``rounding_vpp`` is the step to which the generator rounds its replies."""
    allowed_vpp = _AMPLITUDE_TOLERANCE * wanted_vpp + rounding_vpp
    if isinstance(found, str) or not abs(found - wanted_vpp) <= allowed_vpp:
        raise InstrumentError(
            f"the generator's amplitude reads {found} Vpp, not the {wanted_vpp:g} Vpp that was "
            f"set; {advice}"
        )
    return found


def checked_frequency(
    found: float | str,
    wanted_hz: float,
    advice: str = "check that search.band_hz is within its range",
) -> float:
    if isinstance(found, str) or not abs(found - wanted_hz) <= _FREQUENCY_TOLERANCE * wanted_hz:
        raise InstrumentError(
            f"the generator was set to {wanted_hz:.1f} Hz but reads {found}; {advice}"
        )
    return found
