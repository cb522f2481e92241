"""A request as the routes see it: with its token's rights, and the sites that the token covers."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any, cast
from urllib.parse import unquote

import litestar
import msgspec
from litestar.connection import ASGIConnection
from litestar.di import NamedDependency, Provide
from litestar.exceptions import InternalServerException
from litestar.handlers import BaseRouteHandler
from litestar.params import FromPath, QueryParameter

from gsmloc_core import InputError
from gsmloc_core.toolkit import suggestion
from gsmloc_server import limits
from gsmloc_server.http.access import Grant, Right
from gsmloc_server.http.workers import Worker
from gsmloc_server.live.server import Server
from gsmloc_server.live.tracking import TrackedSite
from gsmloc_server.refusal import Refusal
from gsmloc_server.store import Store

SITE = "/api/sites/{site_name:str}"
DEVICE = "/devices/{device_name:path}"

Site = NamedDependency[TrackedSite]
Device = NamedDependency[str]


class Caller(ASGIConnection[Any, None, Grant, Any]):
    __slots__ = ()

    @property
    def worker(self) -> Worker:
        return cast(Worker, self.app.state["worker"])

    @property
    def server(self) -> Server:
        return self.worker.server

    @property
    def store(self) -> Store:
        return cast(Store, self.app.state["store"])

    @property
    def sites(self) -> list[TrackedSite]:
        return [site for site in self.server.sites if self.auth.covers(site.live.name)]

    def site(self, name: str) -> TrackedSite:
        if not self.auth.covers(name):
            raise Refusal(403, f"this token is not for the site {name!r}; use one that is")
        return self.server.site(name)


class WebSocket(Caller, litestar.WebSocket[None, Grant, Any]):
    pass


class Request(Caller, litestar.Request[None, Grant, Any]):
    _data: Any = None

    async def json(self) -> Any:
        """The route's `data`, checked as it is parsed. That is quicker than Litestar's two passes,
        and an error then names its place in the body."""
        try:
            if self._data is None:
                self._data = _decoder(self.route_handler).decode(await self.body())
            return self._data
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"the body is wrong: {error}; see /openapi.json") from None

    async def body(self) -> bytes:
        try:
            return await super().body()
        except InternalServerException:
            raise Refusal(400, "the body was cut short; send it again") from None
        except litestar.exceptions.HTTPException:
            limit = limits.BODY_BYTES >> 20
            raise Refusal(413, f"the body is past the limit of {limit} MiB; split it") from None


async def authorize(caller: ASGIConnection[Any, Any, Grant, Any], _: object = None) -> None:
    """A route that does not say what it `needs` is for administrators."""
    caller.auth.require(caller.route_handler.opt.get("needs", Right.ADMIN))


def check_query(request: Request) -> None:
    """Refuse a parameter that would be ignored. A device's name may be repeated for a proxy."""
    known = _parameters(request.route_handler)
    about_a_device = request.method == "POST" or "device_name" in request.path_params
    for name in request.query_params:
        if name not in known and not (name == "device" and about_a_device):
            hint = suggestion(name, known) if known else "this request takes none"
            raise InputError(f"there is no parameter {name[:40]!r}; {hint}")


async def _site(request: Request, site_name: FromPath[str]) -> TrackedSite:
    return request.site(unquote(site_name))


async def _device(device_name: FromPath[str]) -> str:
    return unquote(device_name.removeprefix("/"))


post = partial(litestar.post, status_code=200)
websocket = partial(litestar.websocket, guards=[authorize])
NAMED_IN_PATH: Mapping[str, Provide] = {"site": Provide(_site), "device": Provide(_device)}


@cache
def _decoder(route: BaseRouteHandler) -> msgspec.json.Decoder[Any]:
    kind = route.parsed_fn_signature.parameters["data"].annotation
    return msgspec.json.Decoder(kind, strict=not route.opt.get("lenient"))


@cache
def _parameters(route: BaseRouteHandler) -> list[str]:
    return [
        each.kwarg_definition.name or name
        for name, each in route.parsed_fn_signature.parameters.items()
        if isinstance(each.kwarg_definition, QueryParameter)
    ]
