"""The live page's server. It reads the run directory and passes on pause, continue and stop.

State and commands share a WebSocket, so a stop never queues behind a browser's other requests.
"""

import asyncio
import socket
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import WSMsgType, web

from levitune.base.errors import RunError
from levitune.records import layout
from levitune.records.reader import Run, is_run
from levitune.supervision.control import control
from levitune.web.guard import add_headers, guard
from levitune.web.launch import LINGER_S
from levitune.web.render_client import NotDrawn, RenderClient
from levitune.web.render_worker import HOLD
from levitune.web.status import describe, record_revision, revision
from levitune.web.templating import templates

_POLL_S = 0.25
_PATIENCE_S = 2.0
_GOODBYE_S = 2.0
_SCREEN_DPI = 150
_EXPORT_DPI = 300
_TYPES = {"png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}


class Page:
    def __init__(self, directory: Path, since: float, over: Future[None]) -> None:
        self._directory, self._since, self._over = directory, since, over
        self._run = Run(directory)
        self._asking = asyncio.Lock()
        self._state: dict[str, Any] = {}
        self._state_time = -_POLL_S
        self.renderer = RenderClient(directory)
        self._browsers = 0

    def application(self, token: str) -> web.Application:
        app = web.Application(middlewares=[guard(token)], client_max_size=1024)
        app.on_response_prepare.append(add_headers)
        step = rf"/{token}/{{step:\d{{1,5}}}}"
        figure = r"{name:[a-z0-9-]+}.{format:png|svg|pdf}"
        app.add_routes(
            [
                web.get(f"/{token}", self.index),
                web.get(f"/{token}/", self.index),
                web.get(f"/{token}/link", self.link),
                web.get(f"{step}/findings", self.findings),
                web.get(f"{step}/figures", self.figure),
                web.get(f"{step}/{{theme:light|dark|export}}/{figure}", self.figure),
                web.get(f"/{token}/hold/view.png", self.view),
                web.get(f"/{token}/hold/{{theme:light|dark|export}}/{figure}", self.field),
                web.static(f"/{token}/static", Path(__file__).with_name("static")),
            ]
        )
        return app

    async def index(self, request: web.Request) -> web.Response:
        if not request.path.endswith("/"):
            raise web.HTTPFound(request.path + "/")
        return self._html("page.html", directory=self._directory.name)

    async def findings(self, request: web.Request) -> web.Response:
        return self._html("findings.html", result=self._run.result(self._step(request)))

    async def figure(self, request: web.Request) -> web.Response:
        """One figure or, with none named, the list of them."""
        step, asked = self._step(request), request.match_info
        version = revision(self._run) if step == self._run.completed else 0
        return await self._drawn(step, version, asked)

    async def field(self, request: web.Request) -> web.Response:
        return await self._drawn(HOLD, record_revision(self._run), request.match_info)

    async def view(self, request: web.Request) -> web.Response:
        try:
            picture = await asyncio.to_thread((self._directory / layout.VIEW).read_bytes)
        except OSError:
            raise web.HTTPNoContent from None
        return web.Response(body=picture, content_type=_TYPES["png"])

    async def _drawn(self, step: int, version: int, asked: Mapping[str, str]) -> web.Response:
        theme, file_format = asked.get("theme", ""), asked.get("format", "")
        how = ("light", _EXPORT_DPI) if theme == "export" else (theme, _SCREEN_DPI)
        try:
            body = await self.renderer.ask(step, version, asked.get("name", ""), file_format, *how)
        except NotDrawn as error:
            if self.renderer.closed:
                raise web.HTTPNoContent from None
            raise web.HTTPInternalServerError(text=str(error)) from None
        return web.Response(body=body, content_type=_TYPES.get(file_format, "application/json"))

    async def link(self, request: web.Request) -> web.WebSocketResponse:
        link = web.WebSocketResponse(max_msg_size=64, compress=False)
        await link.prepare(request)
        self._browsers += 1
        reporting = asyncio.create_task(self._report(link))
        try:
            async with asyncio.TaskGroup() as commands:
                async for message in link:
                    if message.type is WSMsgType.TEXT:
                        commands.create_task(self._command(link, message.data))
        finally:
            reporting.cancel()
            self._browsers -= 1
        return link

    async def deserted(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while self._browsers and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def _command(self, link: web.WebSocketResponse, command: Any) -> None:
        if command not in ("pause", "continue", "stop"):
            return
        try:
            await control(self._directory, command)
        except RunError as error:
            with suppress(ConnectionError):
                await link.send_json({"refusal": f"Could not {command}: {error}"})

    async def _report(self, link: web.WebSocketResponse) -> None:
        with suppress(ConnectionError):
            while True:
                await link.send_json(await self._current())
                await asyncio.sleep(_POLL_S)

    async def _current(self) -> dict[str, Any]:
        """However many browsers watch, the supervisor is asked at one rate."""
        async with self._asking:
            if time.monotonic() - self._state_time >= _POLL_S:
                status = None
                if not self._over.done():
                    with suppress(TimeoutError, RunError):
                        asked = control(self._directory, "status")
                        status = await asyncio.wait_for(asked, _PATIENCE_S)
                self._state = describe(status, self._run, self._ended(), self._since)
                self._state_time = time.monotonic()
            return self._state

    def _ended(self) -> bool:
        """A run that is about to be resumed still carries the ending of its last supervisor."""
        over = self._over.done()
        self._run.refresh()
        return over or (self._run.ending is not None and self._run.ending.at >= self._since)

    def _step(self, request: web.Request) -> int:
        step = int(request.match_info["step"])
        self._run.refresh()
        if step >= self._run.cycles:
            raise web.HTTPNotFound(text=f"Experiment {step} has no result yet.")
        return step

    def _html(self, template: str, **values: Any) -> web.Response:
        text = templates.get_template(template).render(run=self._run, **values)
        return web.Response(text=text, content_type="text/html")


async def serve(
    directory: Path, listener: socket.socket, token: str, since: float, over: Future[None]
) -> None:
    """Until `over` is done and the last browser has taken its final figures and let go."""
    while not is_run(directory):
        if over.done():
            return
        await asyncio.sleep(_POLL_S)
    page = Page(directory, since, over)
    runner = web.AppRunner(page.application(token), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    try:
        await asyncio.wrap_future(over)
        await page.deserted(LINGER_S - _GOODBYE_S)
    finally:
        page.renderer.close()
        await page.deserted(_GOODBYE_S)
        await runner.cleanup()
