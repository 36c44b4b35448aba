"""From a ``driver`` setting to an instrument."""

from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, cast

from levitune.base.errors import InputError, RunError
from levitune.instruments.interfaces import Camera, Generator, InstrumentError
from levitune.instruments.settings import CameraSettings, GeneratorSettings

_GENERATORS = {"scpi": "levitune.instruments.scpi:ScpiGenerator"}
_CAMERAS = {
    "micromanager": "levitune.instruments.micromanager:MicroManagerCamera",
    "pylon": "levitune.instruments.pylon:PylonCamera",
    "replay": "levitune.instruments.replay:ReplayCamera",
}
_EXTRAS = {"pymmcore_plus": "micromanager", "pypylon": "pylon"}


def make_generator(settings: GeneratorSettings) -> Generator:
    needs = ("clock", "connect", "configure", "tune", "switch", "close")
    return cast(Generator, _make("generator", settings, _GENERATORS, needs))


def make_camera(settings: CameraSettings) -> Camera:
    needs = ("clock", "connect", "start", "read", "stop", "close")
    return cast(Camera, _make("camera", settings, _CAMERAS, needs))


@contextmanager
def explained(instrument: str) -> Iterator[None]:
    """Turn whatever a vendor's library raises into one line."""
    try:
        yield
    except (InputError, RunError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split()) or type(error).__name__
        raise InstrumentError(f"the {instrument} failed: {reason}") from error


def _make(
    section: str,
    settings: CameraSettings | GeneratorSettings,
    built_in: dict[str, str],
    needs: tuple[str, ...],
) -> Any:
    name = built_in.get(settings.driver, settings.driver)
    where = f"{section}.driver = {settings.driver!r}"
    if ":" not in name:
        raise InputError(f"{where}: choose {', '.join(built_in)}, or name a class as module:Class")
    try:
        instrument = resolve_name(name)(settings)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        if extra := _EXTRAS.get(getattr(error, "name", "")):
            raise InputError(f'{where} needs: pip install "levitune[{extra}]"') from error
        raise InputError(f"{where} cannot be loaded: {error}") from error
    if missing := [need for need in needs if not hasattr(instrument, need)]:
        raise InputError(f"{where} is not a {section}: it lacks {', '.join(missing)}")
    return instrument
