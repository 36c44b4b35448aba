import math
from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from tests.protocol.samples import Echo, Parcel, Urgent

from levitune.protocol import codec
from levitune.protocol.codec import ProtocolError, decode, encode
from levitune.protocol.messages import Done, Hello, Report

INTEGERS = st.integers(-(2**63), 2**64 - 1)
JSON = st.recursive(
    st.none()
    | st.booleans()
    | INTEGERS
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
ARRAYS = arrays.arrays(
    arrays.boolean_dtypes()
    | arrays.integer_dtypes()
    | arrays.unsigned_integer_dtypes()
    | arrays.floating_dtypes(),
    arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4),
)
ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | INTEGERS
    | st.floats()
    | st.binary(max_size=8)
    | st.sampled_from(["<f8", "|u1", "|O", "request", "Parcel", "arrays", "extra"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["arrays", "extra", b"x"]), inner, max_size=3)
        | st.builds(msgpack.ExtType, st.integers(0, 2), inner.map(msgpack.packb))
    ),
    max_leaves=8,
)


def raw(body, *buffers, **changes):
    """A message built from the specification, without the encoder."""
    envelope = {"v": 1, "kind": "event", "type": "Parcel", "id": 0, "session": "", "body": body}
    return [msgpack.packb(envelope | changes), *buffers]


def array_of(dtype, shape):
    return msgpack.ExtType(1, msgpack.packb([dtype, shape]))


@given(st.dictionaries(st.text(), ARRAYS, max_size=3), JSON)
def test_a_message_comes_back_as_it_was_sent(columns, extra):
    columns = {name: array.T for name, array in columns.items()}
    back = decode(encode(Parcel(arrays=columns, extra=extra))).open(Parcel)
    assert back.extra == extra and list(back.arrays) == list(columns)
    for name, sent in columns.items():
        got = back.arrays[name]
        assert got.dtype == sent.dtype.newbyteorder("<") and got.shape == sent.shape
        np.testing.assert_array_equal(got, sent)


def test_a_message_written_from_the_specification_is_understood():
    pixels = bytes([1, 0, 2, 0, 0, 1, 4, 0, 5, 0, 6, 0])
    parcel = decode(raw({"arrays": {"a": array_of("<u2", [2, 3])}}, pixels)).open(Parcel)
    assert parcel.arrays["a"].tolist() == [[1, 2, 256], [4, 5, 6]]


def test_pixels_are_sent_without_a_copy_and_numbers_arrive_aligned():
    pixels = np.zeros((4, 4), np.uint8)
    assert np.shares_memory(np.asarray(encode(Echo(pixels=pixels))[1]), pixels)
    odd = memoryview(bytearray(17))[1:]
    got = decode(raw({"arrays": {"a": array_of("<f8", [2])}}, odd)).open(Parcel).arrays["a"]
    assert got.flags.aligned and got.flags.writeable


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("frames", "complaint"),
    [
        ([], "frames"),
        ([b""], "unreadable"),
        ([b"\x91" * 5000], "unreadable"),
        ([b"\xdd\xff\xff\xff\xff"], "unreadable"),
        ([msgpack.packb([1])], "not a map"),
        (raw({"arrays": {}}, v=2), "version 2"),
        (raw({"arrays": {}}, v=True), "version"),
        (raw({"arrays": {}}, kind="order"), "kind"),
        (raw({"arrays": {}}, id=-1), "id"),
        (raw({"arrays": {}}, expires_s=math.inf), "expires_s"),
        (raw({"arrays": {}}, type="Other"), "expected Parcel"),
        (raw({}), "arrays: Field required"),
        (raw({"arrays": {}, "surprise": 1}), "surprise"),
        (raw({"arrays": {}, "extra": {"deep": [math.nan]}}), "finite"),
        (raw({"arrays": {}, "extra": nested(40)}), "nested"),
        (raw({"arrays": {}, "extra": [0] * (codec.MAX_ITEMS + 1)}), "unreadable"),
        (raw({"arrays": {}, "extra": "x" * codec.MAX_HEADER_BYTES}), "exceeds"),
        (raw({"arrays": {}}, b"spare"), "more frames"),
        (raw({"arrays": {}}, *[b""] * (codec.MAX_ARRAYS + 1)), "frames"),
        (raw({"arrays": {}}, *[bytes(2 << 20)] * 513), "exceeds"),
        (raw({"arrays": {"a": array_of("<f8", [1])}}), "fewer frames"),
        (raw({"arrays": {"a": array_of("<f8", [2])}}, bytes(8)), "unreadable"),
        (raw({"arrays": {"a": array_of("<f8", [-1])}}, bytes(8)), "bad type or shape"),
        (raw({"arrays": {"a": array_of("|O", [1])}}, bytes(8)), "bad type or shape"),
        (raw({"arrays": {"a": msgpack.ExtType(9, b"")}}), "extension"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_the_reason(frames, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        decode(frames).open(Parcel)


@pytest.mark.parametrize(
    "message",
    [
        Parcel(arrays={"a": np.array(["text"])}),
        Parcel(arrays={"a": np.array([object()])}),
        Parcel(arrays={}, extra=2**64),
        Parcel(arrays={}, extra="x" * codec.MAX_HEADER_BYTES),
        Parcel(arrays={}, extra=[0] * (codec.MAX_ITEMS + 1)),
    ],
)
def test_what_could_not_be_received_is_not_sent(message):
    with pytest.raises(ProtocolError):
        encode(message)


def survives(frames):
    """Anything but a ProtocolError escapes, and fails the test."""
    for model in (Parcel, Hello, Report):
        with suppress(ProtocolError):
            assert isinstance(decode(frames).open(model), model)


@settings(max_examples=200)
@given(st.lists(st.binary(max_size=40), max_size=3))
def test_random_bytes_never_crash_the_decoder(frames):
    survives(frames)


@settings(max_examples=200)
@given(
    ANYTHING,
    st.sampled_from(["body", "v", "kind", "type", "id", "expires_s", "new"]),
    st.booleans(),
)
def test_any_value_in_any_place_never_crashes_the_decoder(value, place, inside):
    body = {"arrays": {"a": value}, "extra": value}
    survives(
        raw(body, bytes(8))
        if inside
        else [msgpack.packb({**msgpack.unpackb(raw({})[0]), place: value})]
    )


def test_mutations_of_a_good_message_never_crash_the_decoder():
    good = encode(Parcel(arrays={"a": np.arange(3.0)}, extra={"k": [1.5, "text", None]}))
    rng = np.random.default_rng(0)
    for _ in range(10_000):
        header = np.frombuffer(good[0], np.uint8).copy()
        header[rng.integers(len(header), size=2)] = rng.integers(256, size=2)
        survives([header.tobytes(), *good[1:]])


def test_a_request_knows_the_type_of_its_reply():
    class Hurried(Urgent):
        pass

    assert (Echo.reply_type(), Hurried.reply_type()) == (Parcel, Done)
