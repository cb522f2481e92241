"""Decides who may talk to the server, before any route sees the request."""

import hmac
import ipaddress
import re

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from gsmloc_core import InputError
from gsmloc_server.http.endpoints import refused
from gsmloc_server.refusal import Refusal

_TOKEN = re.compile(r"[\w.~-]{16,256}", re.ASCII)
_IN_PATH = re.compile(r"/t/([^/]*)(.*)", re.DOTALL)
_LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_FORWARDED = (b"forwarded", b"x-forwarded-for", b"x-real-ip")
_LINKED = re.compile(r"/?|/view/location/.*", re.DOTALL)

MAKE_A_TOKEN = 'python -c "import secrets; print(secrets.token_hex(16))"'
"""In lower case, since FIND3's Android app lowercases the server's address."""


def check_exposure(address: str, token: str) -> None:
    """Refuse to listen beyond this machine without a token, and anywhere with a weak one."""
    if token and not _TOKEN.fullmatch(token):
        raise InputError(
            f"a token is 16 to 256 letters, digits and . _ ~ -; make one with: {MAKE_A_TOKEN}"
        )
    if not token and not ipaddress.ip_address(address).is_loopback:
        raise InputError(
            f"other machines can reach {address}, so it needs a token; "
            f"set GSMLOC_TOKEN to the output of: {MAKE_A_TOKEN}"
        )


class Guard:
    """Takes the token from `Authorization: Bearer` or from a path that starts `/t/TOKEN`."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        offered = headers.get(b"authorization", b"").partition(b" ")[2].strip()
        if in_path := _IN_PATH.fullmatch(scope["path"]):
            offered = in_path[1].encode()
            # From here on nothing can log or echo the token.
            raw_path = b"/".join([b"", *scope["raw_path"].split(b"/")[3:]])
            scope = {**scope, "path": in_path[2], "raw_path": raw_path}
        if scope["path"].startswith("//"):  # a client added its path to an address ending in /
            scope = {**scope, "path": "/" + scope["path"].lstrip("/")}
        refusal = self._stranger(headers, offered) or _other_page(scope, headers)
        if refusal is None and not scope["path"] and scope["type"] == "http":
            # The page's links are relative, so its address must end in a slash.
            await RedirectResponse(f"./{offered.decode()}/")(scope, receive, send)
        elif refusal is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refused(refusal)(scope, receive, send)
        return None

    def _stranger(self, headers: dict[bytes, bytes], offered: bytes) -> Refusal | None:
        if self._token:
            if hmac.compare_digest(offered, self._token):
                return None
            return Refusal(
                401,
                "wrong or missing token; end the server's address with /t/TOKEN "
                "(FIND3's Android app lowercases it, and so needs a token without capitals)",
            )
        # A page can point a name of its own at 127.0.0.1, but cannot change the Host header.
        local = _LOOPBACK_HOST.fullmatch(headers.get(b"host", b""))
        if local and headers.keys().isdisjoint(_FORWARDED):
            return None
        return Refusal(
            403, "without a token this server answers only at localhost; set GSMLOC_TOKEN"
        )


def _other_page(scope: Scope, headers: dict[bytes, bytes]) -> Refusal | None:
    """Refuse what another web page makes the browser send, except following a link to the map."""
    origin = headers.get(b"origin")
    ours = (
        origin is None or origin.partition(b"://")[2].lower() == headers.get(b"host", b"").lower()
    )
    # An image or a script is fetched with no Origin.
    unasked = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    link = headers.get(b"sec-fetch-dest") == b"document" and _LINKED.fullmatch(scope["path"])
    if ours and (link or not unasked):
        return None
    return Refusal(403, "requests from other web pages are refused; open the server's own address")
