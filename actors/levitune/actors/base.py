"""What an actor's author writes: handlers for requests, and a way to make things safe."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, get_args

import structlog
from pydantic import BaseModel, JsonValue

from levitune.base.errors import RunError
from levitune.protocol.messages import Message, Reply, Request, State

Config = TypeVar("Config", bound=BaseModel)
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Message]])
Caller = Callable[[str, Request[Any], float | None], Awaitable[Any]]
P = ParamSpec("P")
T = TypeVar("T")


def handles(request: type[Request[Any]]) -> Callable[[Handler], Handler]:
    """Mark an async method as the one that answers `request`."""

    def mark(method: Handler) -> Handler:
        vars(method)["request"] = request
        return method

    return mark


async def _nobody(role: str, request: Request[Any], timeout_s: float | None) -> None:
    raise RunError(f"this actor has no connection to the {role}")


class Actor(Generic[Config]):
    """One job behind typed requests. It knows nothing of sockets, so tests can call it directly."""

    drives_hardware: ClassVar[bool] = False
    """Be made safe after any error, and soon after the supervisor falls silent."""
    config_type: ClassVar[type[BaseModel]]
    requests: ClassVar[dict[type[Request[Any]], str]] = {}
    """The name of the method that answers each request."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for base in vars(cls).get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, BaseModel):
                    cls.config_type = argument
        own = {m.request: name for name, m in vars(cls).items() if hasattr(m, "request")}
        cls.requests = {**cls.requests, **own}

    def __init__(self, config: Config, *, call: Caller = _nobody) -> None:
        self.config = config
        self.state: State = {}
        self.log = structlog.get_logger()
        self.on_publish: Callable[[], object] = lambda: None
        self.caller = call
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="blocking")
        self._loop: asyncio.AbstractEventLoop | None = None

    async def start(self) -> None:
        """Open whatever the work needs. Other actors may already be called."""

    async def make_safe(self) -> None:
        """Switch off and abandon work, or raise `RunError`. It may be called at any time."""

    async def close(self) -> None:
        """Release what `start` opened. It follows a last `make_safe`."""

    async def handle(self, request: Request[Reply]) -> Reply:
        self._loop = asyncio.get_running_loop()
        reply: Reply = await getattr(self, self.requests[type(request)])(request)
        return reply

    def publish(self, **state: JsonValue) -> None:
        """Change what the heartbeats say about this actor. Any thread may call it."""
        if (changed := {**self.state, **state}) != self.state:
            self.state = changed
            self.on_publish()

    async def blocking(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run in this actor's one worker thread, in turn, while the heartbeats go on."""
        self._loop = asyncio.get_running_loop()
        return await self._loop.run_in_executor(self._thread, partial(function, *args, **kwargs))

    async def call(
        self, role: str, request: Request[Reply], timeout_s: float | None = None
    ) -> Reply:
        """Ask another actor directly. Its role must be in this actor's `ActorSpec.calls`."""
        reply: Reply = await self.caller(role, request, timeout_s)
        return reply

    def call_blocking(
        self, role: str, request: Request[Reply], timeout_s: float | None = None
    ) -> Reply:
        """`call`, for code in a worker thread."""
        if self._loop is None:
            raise RuntimeError("call_blocking is for work that the actor has handed to a thread")
        asking = self.call(role, request, timeout_s)
        return asyncio.run_coroutine_threadsafe(asking, self._loop).result()
