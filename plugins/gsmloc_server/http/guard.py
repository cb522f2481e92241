"""Decides who may talk to the server, before any route sees the request."""

import asyncio
import re
from collections.abc import Awaitable
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import msgspec
from litestar.response.base import ASGIResponse
from litestar.response.redirect import ASGIRedirectResponse
from litestar.types import ASGIApp, Receive, Send

from gsmloc_server.http.access import Access, Grant
from gsmloc_server.messages import Outcome
from gsmloc_server.refusal import Refusal

HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
_IN_PATH = re.compile(r"/t/([^/]*)(.*)", re.DOTALL)
_LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_FORWARDED = (b"forwarded", b"x-forwarded-for", b"x-real-ip")
_LINKED = re.compile(r"/*|/+view/location/.*", re.DOTALL)


class Guard:
    """Takes the token from `Authorization: Bearer` or from a path that starts `/t/TOKEN`."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        send, headers = partial(_send_with_headers, send), dict(scope["headers"])
        offered = headers.get(b"authorization", b"").decode("latin-1").partition(" ")[2].strip()
        # Routed while still quoted, so that a slash in a device's name is kept as it is.
        path = quote(scope["raw_path"], safe="/%")
        if in_path := _IN_PATH.fullmatch(path):  # from here on nothing can log or echo the token
            offered, path = unquote(in_path[1]), in_path[2]
        scope = {**scope, "path": path, "raw_path": path.encode()}
        if scope.get("method") == "HEAD":  # uvicorn leaves the body out
            scope["method"] = "GET"
        try:
            scope["auth"] = self._grant(headers, offered)
            _check_page(path, headers)
            # The page's links are relative, so its address must end in a slash.
            app = self._app
            if not path and scope["type"] == "http":
                app = ASGIRedirectResponse(f"./{quote(offered)}/")
            return await app(scope, receive, send)
        except asyncio.CancelledError:  # only a shutdown cancels a request
            refusal = Refusal(503, "the server is stopping; try again")
        except Refusal as error:
            refusal = error
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008, "reason": None})
        return await _response(refusal)(scope, receive, send)

    def _grant(self, headers: dict[bytes, bytes], offered: str) -> Grant:
        if (grant := self._access.grant(offered)) is None:
            raise Refusal(
                401,
                "wrong or missing token; end the server's address with /t/TOKEN "
                "(FIND3's Android app lowercases it, and so needs a token without capitals)",
            )
        # A page can point a name of its own at 127.0.0.1, but cannot change the Host header.
        if not self._access.needs_token and not (
            _LOOPBACK_HOST.fullmatch(headers.get(b"host", b""))
            and headers.keys().isdisjoint(_FORWARDED)
        ):
            raise Refusal(
                403,
                "without a token this server answers only at localhost; run `gsmloc token add`",
            )
        return grant


def _send_with_headers(send: Send, message: Any) -> Awaitable[None]:
    if message["type"] == "http.response.start":
        message["headers"] = [*message["headers"], *HEADERS]
    return send(message)


def _response(refusal: Refusal) -> ASGIResponse:
    return ASGIResponse(
        body=msgspec.json.encode(Outcome(False, str(refusal))),
        status_code=refusal.status,
        headers={"www-authenticate": "Bearer"} if refusal.status == 401 else {},
    )


def _check_page(path: str, headers: dict[bytes, bytes]) -> None:
    """Refuse what another web page makes the browser send, except following a link to the map."""
    origin = headers.get(b"origin")
    ours = (
        origin is None or origin.partition(b"://")[2].lower() == headers.get(b"host", b"").lower()
    )
    # An image or a script is fetched with no Origin.
    unasked = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    link = headers.get(b"sec-fetch-dest") == b"document" and _LINKED.fullmatch(path)
    if not ours or (unasked and not link):
        raise Refusal(
            403, "requests from other web pages are refused; open the server's own address"
        )
