"""Puts the routes together, and runs them."""

import gc
import socket
import sys
from contextlib import suppress
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp

from gsmloc_core import InputError
from gsmloc_core.toolkit import first_line
from gsmloc_server.find3 import routes as find3
from gsmloc_server.find3.replies import Push
from gsmloc_server.http import api, openapi
from gsmloc_server.http.endpoints import HEADERS, refused, reply
from gsmloc_server.http.guard import Guard, check_exposure
from gsmloc_server.http.metrics import Metrics
from gsmloc_server.live.server import Server
from gsmloc_server.messages import Events
from gsmloc_server.refusal import Refusal

CONNECTIONS = 10_000
PAGE = {
    "/": ("index.html", "text/html"),
    "/map.css": ("map.css", "text/css"),
    "/map.js": ("map.js", "text/javascript"),
    "/plan.js": ("plan.js", "text/javascript"),
}
PAGE_HEADERS = HEADERS | {
    "content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "referrer-policy": "no-referrer",
}


def application(server: Server, token: str = "") -> ASGIApp:
    apis = [api.api, find3.api]
    names = [site.live.name for site in server.sites]
    document = openapi.document(apis, [Events, Push], names, secured=bool(token))
    app = Starlette(
        routes=[
            *(route for each in apis for route in each.routes()),
            WebSocketRoute("/api/sites/{site}/events", api.events),
            WebSocketRoute("/ws", find3.pushes),
            Route("/view/location/{site}/{device:path}", find3.view),
            Route("/openapi.json", reply(document), methods=["GET"]),
            *(Route(path, _page(*file), methods=["GET"]) for path, file in PAGE.items()),
        ],
        exception_handlers={HTTPException: _no_route},
        lifespan=server.upkeep,
    )
    app.router.redirect_slashes = False  # the redirect would lose the token
    app.state.server, app.state.metrics = server, Metrics(server.sites)
    return Guard(app, token)


def listen(host: str, port: int, token: str) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        check_exposure(str(address[0]), token)
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({first_line(error)}); choose another --host or --port"
        ) from None


def run(app: ASGIApp, listening: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        # Anything more would log paths, which hold tokens and the names of devices.
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws_max_size=1 << 16,
        ws_per_message_deflate=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    _allow_many_connections()
    gc.freeze()  # spares each full collection a walk through all the imported modules
    uvicorn.Server(config).run([listening])


def _allow_many_connections() -> None:
    """A process usually starts with room for 1,024 open files, and each client takes one."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = min(hard, CONNECTIONS) if hard > 0 else CONNECTIONS
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _page(name: str, media_type: str) -> Response:
    content = (files("gsmloc_server") / "console" / name).read_bytes()
    return Response(content, headers=PAGE_HEADERS, media_type=media_type)


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = refused(Refusal(error.status_code, f"{error.detail.lower()}; see /openapi.json"))
    response.headers.update(error.headers or {})
    return response
