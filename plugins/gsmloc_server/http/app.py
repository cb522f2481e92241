"""Puts the routes together."""

from functools import lru_cache
from importlib.resources import files
from typing import Any

import msgspec
from litestar import Litestar, Response, Router, get
from litestar.datastructures import State
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp

from gsmloc_server import limits
from gsmloc_server.find3 import routes as find3
from gsmloc_server.find3.replies import Push
from gsmloc_server.http import devices, models, openapi, scans, sites
from gsmloc_server.http.access import Access, Right
from gsmloc_server.http.caller import NAMED_IN_PATH, Request, WebSocket, authorize, check_query
from gsmloc_server.http.guard import Guard
from gsmloc_server.http.handover import hand_over
from gsmloc_server.http.refusals import refuse
from gsmloc_server.http.workers import Worker
from gsmloc_server.messages import Events
from gsmloc_server.store import Store

PAGE = {
    "/": ("index.html", "text/html"),
    "/map.css": ("map.css", "text/css"),
    "/map.js": ("map.js", "text/javascript"),
    "/plan.js": ("plan.js", "text/javascript"),
}
PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "referrer-policy": "no-referrer",
}
APIS = [
    Router(
        "/",
        route_handlers=[*scans.ROUTES, *devices.ROUTES, *sites.ROUTES, *models.ROUTES],
        tags=["gsmloc"],
        dependencies=NAMED_IN_PATH,
    ),
    Router(
        "/",
        route_handlers=find3.ROUTES,
        tags=["FIND3"],
        opt={"lenient": True},
        dependencies=NAMED_IN_PATH,
    ),
]


def application(worker: Worker, store: Store, access: Access) -> ASGIApp:
    worker.app = routes(
        state=State({"worker": worker, "store": store}),
        lifespan=[worker.server.upkeep, access.following_the_store, worker.answering],
    )
    return Guard(worker.app, access)


def routes(**options: Any) -> Litestar:
    return Litestar(
        [*APIS, get_openapi, *(_page(path, *file) for path, file in PAGE.items())],
        before_request=_admit,  # type: ignore[arg-type]  # it gets the `request_class`
        request_class=Request,
        websocket_class=WebSocket,
        request_max_body_size=limits.BODY_BYTES,
        exception_handlers={Exception: refuse},
        openapi_config=None,
        logging_config=None,
        **options,
    )


async def _admit(request: Request) -> Response[bytes] | None:
    """Not Litestar's guards, each of which copies the route for every request."""
    await authorize(request)
    if request.scope["query_string"] and not request.route_handler.opt.get("lenient"):
        check_query(request)
    return await hand_over(request) if request.worker.count > 1 else None


@get("/openapi.json", needs=Right.CONNECT)
async def get_openapi(request: Request) -> bytes:
    return _document(*(site.live.name for site in request.sites))


@lru_cache(maxsize=8)
def _document(*sites: str) -> bytes:
    return msgspec.json.encode(openapi.document(APIS, [Events, Push], sites))


def _page(path: str, name: str, media_type: str) -> HTTPRouteHandler:
    content = (files("gsmloc_server") / "console" / name).read_bytes()

    @get(path, media_type=media_type, response_headers=PAGE_HEADERS, needs=Right.READ, lenient=True)
    async def page() -> bytes:
        return content

    return page
