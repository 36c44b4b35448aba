"""The two ends of an authenticated, encrypted connection.

Each end has one permanent reader, because a timeout around a receive loses messages.
"""

import asyncio
import logging
from collections.abc import Callable, Container, Coroutine, Sequence
from typing import Any, NamedTuple, TypeVar

import structlog
import zmq
import zmq.asyncio
from zmq.auth import Authenticator

from levitune.protocol.codec import MAX_MESSAGE_BYTES, Envelope, Frame, ProtocolError, decode
from levitune.protocol.keys import KeyPair

LOOPBACK = "tcp://127.0.0.1:*"
BEAT_S = 0.25
_DOMAIN = "levitune"
_LINGER_MS = 200

T = TypeVar("T")
log = structlog.get_logger()


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run` on the selector loop, which ZeroMQ needs and Windows does not default to."""
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(main)


class Sender(NamedTuple):
    route: bytes
    """Names one connection, and changes when the client reconnects."""
    public_key: str
    """Proved in the handshake, so it alone decides what the sender may do."""


class _End:
    def __init__(self, socket_type: int, key: KeyPair) -> None:
        # A context has one authenticator, so ends do not share contexts.
        self._context = zmq.asyncio.Context()
        self._socket = self._context.socket(socket_type)
        self._socket.linger = 0
        self._socket.curve_publickey = key.public.encode()
        self._socket.curve_secretkey = key.secret.encode()
        self._reader = asyncio.create_task(self._read())

    async def _read(self) -> None:
        while True:
            frames = await self._socket.recv_multipart(copy=False)
            try:
                self._deliver(frames)
            except ProtocolError as error:
                log.warning("message refused", reason=str(error))
            except Exception:
                # Without its reader this end would be deaf, even to a command to switch off.
                log.exception("message could not be handled")
            del frames
            await asyncio.sleep(0)  # a receive that is ready does not yield to the heartbeats

    def _deliver(self, frames: Sequence[zmq.Frame]) -> None:
        raise NotImplementedError

    def _send(self, frames: Sequence[Frame]) -> bool:
        if self._socket.closed:
            return False
        try:
            # Encryption copies the frames anyway. Without a copy, the Windows build could fail at
            # the first large frame, and leave half a message on the socket.
            sent: Any = self._socket.send_multipart(frames, flags=zmq.DONTWAIT)
            sent.result()
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EAGAIN, zmq.EHOSTUNREACH):  # more than an absent peer
                log.warning("message could not be sent", reason=str(error))
            return False
        return True

    def close(self) -> None:
        self._reader.cancel()
        self._socket.close()
        self._context.term()


class Server(_End):
    """Admits only clients whose public key is in `allowed` at the time that they connect."""

    def __init__(
        self, key: KeyPair, allowed: Container[str], receive: Callable[[Sender, Envelope], None]
    ) -> None:
        super().__init__(zmq.ROUTER, key)
        self._receive = receive
        self._authenticator = _Authenticator(self._context, allowed)
        self._socket.curve_server = True
        # With these two, a missing authenticator refuses everyone instead of admitting everyone.
        self._socket.zap_domain = _DOMAIN.encode()
        self._socket.setsockopt(zmq.ZAP_ENFORCE_DOMAIN, 1)
        self._socket.router_mandatory = True
        self._socket.linger = _LINGER_MS
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES + 1024  # room for the encryption's own bytes
        self._socket.tcp_keepalive = 1

    def bind(self, endpoint: str = LOOPBACK) -> str:
        self._socket.bind(endpoint)
        return self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def send(self, route: bytes, frames: Sequence[Frame]) -> bool:
        """True means queued, not delivered."""
        return self._send([route, *frames])

    def _deliver(self, frames: Sequence[zmq.Frame]) -> None:
        sender = Sender(frames[0].bytes, str(frames[-1].get("User-Id")))
        self._receive(sender, decode([frame.buffer for frame in frames[1:]]))

    def close(self) -> None:
        self._authenticator.stop()
        super().close()


class _Authenticator(Authenticator):
    """pyzmq's own for asyncio closes its socket while the event loop still watches it, which ends
    a loop that uses ``select``, as on Windows. An asyncio socket leaves the loop as it closes."""

    def __init__(self, context: zmq.asyncio.Context, allowed: Container[str]) -> None:
        super().__init__(context, log=logging.getLogger(__name__))
        self._keys = allowed
        self.configure_curve_callback(_DOMAIN, self)
        self.zap_socket = socket = context.socket(zmq.REP)
        socket.linger = 0
        socket.bind("inproc://zeromq.zap.01")
        self._answering = asyncio.create_task(self._answer(socket))

    async def _answer(self, socket: zmq.asyncio.Socket) -> None:
        while True:
            await self.handle_zap_message(await socket.recv_multipart())

    def stop(self) -> None:
        self._answering.cancel()
        super().stop()

    def callback(self, domain: str, key: bytes) -> bool:
        if not (known := key.decode() in self._keys):
            log.warning("connection refused", reason="the key is not enrolled", key=key.decode())
        return known


class Client(_End):
    """Reconnects by itself, and queues nothing while there is no connection."""

    def __init__(
        self, endpoint: str, server_key: str, key: KeyPair, receive: Callable[[Envelope], None]
    ) -> None:
        super().__init__(zmq.DEALER, key)
        self._receive = receive
        self._socket.curve_serverkey = server_key.encode()
        self._socket.immediate = True
        self._socket.connect(endpoint)

    def send(self, frames: Sequence[Frame]) -> bool:
        """True means queued, not delivered."""
        return self._send(frames)

    @property
    def is_connected(self) -> bool:
        return bool(int(self._socket.get(zmq.EVENTS)) & zmq.POLLOUT)

    async def connected(self) -> None:
        # Not the socket's own poll: while that is pending, a send is queued instead of refused.
        wait_s = 0.001
        while not self.is_connected:  # noqa: ASYNC110
            await asyncio.sleep(wait_s := min(2 * wait_s, BEAT_S))

    def _deliver(self, frames: Sequence[zmq.Frame]) -> None:
        self._receive(decode([frame.buffer for frame in frames]))
