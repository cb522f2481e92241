"""Passes a request to the worker that its route names, if that is another."""

from typing import Any
from urllib.parse import unquote

from litestar import Response

from gsmloc_server.http.access import Grant
from gsmloc_server.http.caller import Request
from gsmloc_server.http.workers import FIRST, Worker

OWNER = "owner"
"""As a route's `worker`: that of the device in its path, or else in its body."""

_PASSED = ("type", "method", "path", "raw_path", "query_string", "headers")


async def hand_over(request: Request) -> Response[bytes] | None:
    worker = request.worker
    number = request.route_handler.opt.get("worker", worker.number)
    if number == OWNER:
        number = await _owner(request)
    if number == worker.number:
        return None
    scope = {key: value for key, value in request.scope.items() if key in _PASSED}
    scope["auth"] = Grant(request.auth.role, request.auth.sites)
    scope["state"] = {"passed_on": True}
    start, end = await worker.call(number, _respond, scope, await request.body())
    headers = {name.decode(): value.decode() for name, value in start["headers"]}
    return Response(end["body"], status_code=start["status"], headers=headers)


async def _owner(request: Request) -> int:
    worker = request.worker
    if worker.number == FIRST and request.state.get("passed_on"):
        return FIRST
    if not (name := unquote(request.path_params.get("device_name", "").removeprefix("/"))):
        return worker.owner((await request.json()).device)
    if (number := worker.owner(name)) != worker.number:
        return number
    # A device that is known from readings or sources is tracked by the first.
    heard = (site.roster.get(name) for site in worker.server.sites)
    return number if any(each and not each.remote for each in heard) else FIRST


async def _respond(worker: Worker, scope: Any, body: bytes) -> list[Any]:
    sent: list[Any] = []

    async def receive() -> Any:
        return {"type": "http.request", "body": body}

    async def send(message: Any) -> None:
        sent.append(message)

    await worker.app(scope, receive, send)
    return sent
