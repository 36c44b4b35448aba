"""Messages that only the tests know."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from levitune.protocol.messages import Done, Message, Request


class Parcel(Message):
    arrays: dict[str, NDArray[Any]]
    extra: JsonValue = None


class Echo(Request[Parcel]):
    pixels: np.ndarray


class Urgent(Request[Done]):
    lifetime_s = 2.0
    level: float = 0.0
