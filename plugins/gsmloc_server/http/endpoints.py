"""Typed functions as routes. A handler's signature gives its checks and its OpenAPI entry.

A handler may take `server`, `site`, `body`, the parameters of its path, and any others, which
come from the query.
"""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, get_type_hints

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from gsmloc_core import GsmlocError, InputError
from gsmloc_server import limits
from gsmloc_server.messages import Outcome
from gsmloc_server.refusal import Refusal

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

HEADERS = {
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def refused(refusal: Refusal) -> Response:
    response = reply(Outcome(False, str(refusal)), refusal.status)
    if refusal.status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


def reply(content: object, status: int = 200) -> Response:
    if isinstance(content, str):
        return Response(content, status, HEADERS, "text/plain; version=0.0.4")
    return Response(msgspec.json.encode(content), status, HEADERS, "application/json")


class Api:
    """A family of endpoints. A `lenient` one, as FIND3 is, reads numbers from strings and
    refuses with status 200."""

    def __init__(self, name: str, *, lenient: bool = False) -> None:
        self.name = name
        self.lenient = lenient
        self.endpoints: list[Endpoint] = []

    def route(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.endpoints.append(Endpoint(method, path, handler, self.lenient))
            return handler

        return add

    def routes(self) -> list[Route]:
        return [Route(each.path, each.respond, methods=[each.method]) for each in self.endpoints]


class Endpoint:
    def __init__(
        self, method: str, path: str, handler: Callable[..., Awaitable[Any]], lenient: bool
    ) -> None:
        self.method, self.path, self.handler, self.lenient = method, path, handler, lenient
        hints = get_type_hints(handler, include_extras=True)
        self.reply = hints.pop("return")
        self.body = hints.pop("body", None)
        self.in_path: list[str] = re.findall(r"{(\w+)", path)
        self.in_query = {
            k: v for k, v in hints.items() if k not in ("server", "metrics", *self.in_path)
        }
        self._takes_server = "server" in inspect.signature(handler).parameters
        self._takes_metrics = "metrics" in hints
        self._decoder = msgspec.json.Decoder(self.body or Any, strict=not lenient)

    async def respond(self, request: Request) -> Response:
        try:
            return reply(await self.handler(**await self._arguments(request)))
        except asyncio.CancelledError:  # only a shutdown cancels a request
            refusal = Refusal(503, "the server is stopping; try again")
        except Refusal as error:
            refusal = error
        except GsmlocError as error:
            refusal = Refusal(422 if isinstance(error, InputError) else 409, str(error))
        request.app.state.metrics.refused.labels(refusal.status).inc()
        return reply(Outcome(False, str(refusal))) if self.lenient else refused(refusal)

    async def _arguments(self, request: Request) -> dict[str, Any]:
        server = request.app.state.server
        arguments = dict(request.path_params)
        if self._takes_server:
            arguments["server"] = server
        if self._takes_metrics:
            arguments["metrics"] = request.app.state.metrics
        for name, kind in self.in_query.items():
            if (text := request.query_params.get(name)) is not None:
                try:
                    arguments[name] = msgspec.convert(text, kind, strict=False)
                except msgspec.ValidationError as error:
                    raise InputError(f"the parameter {name} is wrong: {error}") from None
        if self.body:
            try:
                arguments["body"] = self._decoder.decode(await _body(request))
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise InputError(f"the body is wrong: {error}; see /openapi.json") from None
        if "site" in arguments:
            arguments["site"] = server.site(arguments["site"])
        return arguments


async def _body(request: Request) -> bytes:
    announced, size, chunks = int(request.headers.get("content-length", 0)), 0, []
    try:
        if announced <= limits.BODY_BYTES:
            async for chunk in request.stream():
                chunks.append(chunk)
                if (size := size + len(chunk)) > limits.BODY_BYTES:
                    break
    except ClientDisconnect:
        raise Refusal(400, "the body was cut short; send it again") from None
    if max(announced, size) > limits.BODY_BYTES:
        raise Refusal(413, f"the body is past the limit of {limits.BODY_BYTES >> 20} MiB; split it")
    return b"".join(chunks)
