"""Who may use the page: a browser on this machine that has the token, from the page itself."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_LOOPBACK = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
        "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def guard(token: str) -> Middleware:
    """The token is in the path. A cookie would also be sent to every other port of this machine."""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        offered = request.raw_path.removeprefix("/").partition("/")[0]
        if not (offered.isascii() and secrets.compare_digest(offered, token)):
            raise web.HTTPForbidden(text="Open the whole address that levitune printed.")
        if not _from_the_page(request):
            raise web.HTTPForbidden(text="The live page does not answer other sites.")
        return await handler(request)

    return admit


def _from_the_page(request: web.Request) -> bool:
    # Any port will do, so that an SSH tunnel works. Another name means a rebound DNS entry.
    if request.host.partition(":")[0] not in _LOOPBACK:
        return False
    own = f"http://{request.host}"
    if request.headers.get("Origin", own) != own:
        return False
    followed_a_link = request.headers.get("Sec-Fetch-Dest") == "document"
    return followed_a_link or request.headers.get("Sec-Fetch-Site", "none") in (
        "none",
        "same-origin",
    )


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
