"""Messages to frames and back: a msgpack envelope, then one raw frame for each array."""

import builtins
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar

import msgpack
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from levitune.protocol.messages import Message

VERSION = 1
MAX_HEADER_BYTES = 8 << 20
MAX_MESSAGE_BYTES = 1 << 30
MAX_ARRAYS = 1024
MAX_ITEMS = 100_000
MAX_DEPTH = 32
MAX_DIMENSIONS = 8

_ARRAY_EXTENSION = 1
_DTYPES = frozenset(
    ["|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"]
)

Kind = Literal["request", "ack", "reply", "failure", "event"]
Frame = bytes | memoryview
Typed = TypeVar("Typed", bound=Message)


class ProtocolError(ValueError):
    """A message breaks the wire specification."""


class Envelope(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    kind: Kind
    type: str = Field(max_length=64)
    id: int = Field(ge=0)
    session: str = Field(max_length=64)
    expires_s: float | None = None
    body: dict[str, Any]

    def holds(self, model: builtins.type[Message]) -> bool:
        return self.type == model.__name__

    def open(self, model: builtins.type[Typed]) -> Typed:
        """The body as a validated message."""
        if not self.holds(model):
            raise ProtocolError(f"expected {model.__name__}, not {self.type!r}")
        _require_plain(self.body, MAX_DEPTH)
        try:
            return model.model_validate(self.body)
        except ValidationError as error:
            raise ProtocolError(f"{self.type}: {_first_fault(error)}") from None


def encode(
    message: Message,
    kind: Kind = "event",
    *,
    id: int = 0,
    session: str = "",
    expires_s: float | None = None,
) -> list[Frame]:
    """Arrays are not copied, so they must stay untouched until they have been sent."""
    buffers: list[Frame] = []

    def pack_other(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if not isinstance(value, np.ndarray):
            raise ProtocolError(f"a {type(value).__name__} cannot be sent")
        array = np.asarray(value, dtype=value.dtype.newbyteorder("<"), order="C")
        if array.dtype.str not in _DTYPES or array.ndim > MAX_DIMENSIONS:
            raise ProtocolError(f"an array of {array.dtype} and shape {array.shape} cannot be sent")
        buffers.append(array.reshape(-1).view(np.uint8).data)
        return msgpack.ExtType(_ARRAY_EXTENSION, msgpack.packb([array.dtype.str, array.shape]))

    envelope = {
        "v": VERSION,
        "kind": kind,
        "type": type(message).__name__,
        "id": id,
        "session": session,
        "expires_s": expires_s,
        "body": message.model_dump(warnings=False),
    }
    _require_plain(envelope["body"], MAX_DEPTH)
    frames = [msgpack.packb(envelope, default=pack_other), *buffers]
    _require_size(frames)
    return frames


def decode(frames: Sequence[Frame]) -> Envelope:
    """Raises `ProtocolError`, and nothing else, whatever the frames hold."""
    _require_size(frames)
    buffers = iter(frames[1:])
    try:
        header = msgpack.unpackb(
            frames[0],
            ext_hook=lambda code, data: _unpack_array(code, data, buffers),
            max_array_len=MAX_ITEMS,
            max_map_len=MAX_ITEMS,
        )
    except (ValueError, TypeError, OverflowError) as error:
        raise ProtocolError(f"unreadable envelope: {error or type(error).__name__}") from None
    if not isinstance(header, dict):
        raise ProtocolError("the envelope is not a map")
    version = header.pop("v", None)
    if type(version) is not int or version != VERSION:
        raise ProtocolError(f"protocol version {version!r:.20} is not {VERSION}")
    if next(buffers, None) is not None:
        raise ProtocolError("there are more frames than arrays")
    try:
        return Envelope.model_validate(header)
    except ValidationError as error:
        raise ProtocolError(f"envelope: {_first_fault(error)}") from None


def _unpack_array(code: int, data: bytes, buffers: Iterator[Frame]) -> NDArray[Any]:
    if code != _ARRAY_EXTENSION:
        raise ValueError(f"unknown extension type {code}")
    dtype, shape = msgpack.unpackb(data, max_array_len=MAX_DIMENSIONS, max_map_len=0)
    if dtype not in _DTYPES or not all(type(n) is int and n >= 0 for n in shape):
        raise ValueError("an array has a bad type or shape")
    if (buffer := next(buffers, None)) is None:
        raise ValueError("there are fewer frames than arrays")
    # Decrypted frames start at odd addresses, which compiled code does not accept.
    return np.require(np.frombuffer(buffer, dtype).reshape(shape), requirements=["A", "W"])


def _require_size(frames: Sequence[Frame]) -> None:
    if not 1 <= len(frames) <= 1 + MAX_ARRAYS:
        raise ProtocolError(f"a message has 1 to {1 + MAX_ARRAYS} frames, not {len(frames)}")
    if len(frames[0]) > MAX_HEADER_BYTES:
        raise ProtocolError(f"the envelope exceeds {MAX_HEADER_BYTES} bytes")
    if sum(map(len, frames)) > MAX_MESSAGE_BYTES:
        raise ProtocolError(f"the message exceeds {MAX_MESSAGE_BYTES} bytes")


def _require_plain(value: object, depth: int) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise ProtocolError(f"the message holds {value}, which is not a finite number")
    if isinstance(value, dict | list | tuple):
        if len(value) > MAX_ITEMS:
            raise ProtocolError(f"the message holds a list or map of over {MAX_ITEMS} items")
        if not depth:
            raise ProtocolError(f"the message is nested more than {MAX_DEPTH} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _require_plain(item, depth - 1)


def _first_fault(error: ValidationError) -> str:
    fault = error.errors(include_input=False)[0]
    return f"{'.'.join(map(str, fault['loc'])):.200}: {fault['msg']}"
