"""CURVE key pairs, written in Z85 as ZeroMQ prints them."""

from typing import Annotated, Self

import zmq
from pydantic import Field, StringConstraints

from levitune.protocol.messages import Message

Key = Annotated[str, StringConstraints(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}$")]


class KeyPair(Message):
    public: Key
    secret: Key = Field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        public, secret = zmq.curve_keypair()
        return cls(public=public.decode(), secret=secret.decode())
