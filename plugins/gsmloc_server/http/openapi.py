"""The OpenAPI document, derived from the endpoints."""

import inspect
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from gsmloc_server.http.endpoints import Api, Endpoint
from gsmloc_server.messages import Outcome

REFUSED = {
    "401": "The token is wrong or missing.",
    "403": "The request came from another web page, or under another host name.",
    "404": "There is no such site or device.",
    "409": "The site has no model yet, or is read-only.",
    "413": "The body is too large.",
    "422": "The request is malformed, or past a limit.",
    "429": "The site tracks as many devices as it can.",
    "503": "The server is stopping.",
    "507": "The scans could not be written to disk.",
}
DESCRIPTION = (
    "Room-level localization. The WebSocket /api/sites/{site}/events sends `Events`, and "
    "FIND3's /ws?family=F&device=D sends `Push`."
)


def document(
    apis: Sequence[Api], pushed: Iterable[type], sites: Sequence[str], *, secured: bool
) -> dict[str, Any]:
    endpoints = [endpoint for api in apis for endpoint in api.endpoints]
    kinds = [Outcome, *pushed]
    for each in endpoints:
        kinds += filter(None, [each.body, each.reply, *each.in_query.values()])
    found, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(kinds, found, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for api in apis:
        for each in api.endpoints:
            operation = {"tags": [api.name], **_operation(each, schemas, sites)}
            paths.setdefault(each.path.replace(":path", ""), {})[each.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "gsmloc", "version": version("gsmloc"), "description": DESCRIPTION},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if secured else [],
    }


def _operation(endpoint: Endpoint, schemas: dict[Any, Any], sites: Sequence[str]) -> dict[str, Any]:
    def content(schema: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema}}}

    answer, refused = content(schemas[endpoint.reply]), REFUSED
    if endpoint.lenient:
        answer = content({"anyOf": [schemas[endpoint.reply], schemas[Outcome]]})
        refused = {status: REFUSED[status] for status in ("401", "403", "404")}
    if endpoint.reply is str:
        answer = {"content": {"text/plain": {"schema": schemas[str]}}}
    text = {"type": "string", "minLength": 1}
    in_path = {
        name: text | {"enum": sites} if name == "site" else text for name in endpoint.in_path
    }
    summary, _, description = inspect.cleandoc(endpoint.handler.__doc__ or "").partition("\n\n")
    operation: dict[str, Any] = {
        "operationId": endpoint.handler.__name__,
        "summary": summary,
        "description": description,
        "parameters": [
            *({"name": k, "in": "path", "required": True, "schema": v} for k, v in in_path.items()),
            *(
                {"name": k, "in": "query", "schema": schemas[v]}
                for k, v in endpoint.in_query.items()
            ),
        ],
        "responses": {"200": {"description": summary, **answer}}
        | {key: {"description": why, **content(schemas[Outcome])} for key, why in refused.items()},
    }
    if endpoint.body:
        operation["requestBody"] = {"required": True, **content(schemas[endpoint.body])}
    return operation
