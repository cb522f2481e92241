"""The OpenAPI document: Litestar's, with our refusals and the WebSockets' messages."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

import msgspec
from litestar import Litestar, Router
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme

from gsmloc_server.messages import Outcome

REFUSED = {
    "400": "The request was cut short.",
    "401": "The token is wrong or missing.",
    "403": "The token is for another role or site, or the request came from another web page.",
    "404": "There is no such site or device.",
    "409": "The site has no model yet, or is read-only.",
    "413": "The body is too large.",
    "422": "The request is malformed, or past a limit.",
    "429": "The site tracks as many devices as it can.",
    "503": "The server is stopping, or the store is away.",
    "507": "The scans could not be written to disk.",
}
DESCRIPTION = (
    "Room-level localization. The WebSocket /api/sites/{site_name}/events sends `Events`, and "
    "FIND3's /ws?family=F&device=D sends `Push`."
)
SCHEMAS = "#/components/schemas/{name}"


def document(
    routers: Sequence[Router], pushed: Iterable[type], sites: Sequence[str]
) -> dict[str, Any]:
    config = OpenAPIConfig(
        "gsmloc",
        version("gsmloc"),
        description=DESCRIPTION,
        use_handler_docstrings=True,
        operation_id_creator=lambda route, *_: route.handler_name,
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}, {}],
    )
    # An application of its own, so that the served one gets no pages that load from outside.
    described = Litestar(routers, openapi_config=config, logging_config=None)
    whole: dict[str, Any] = described.openapi_schema.to_schema()
    (outcome, *_), schemas = msgspec.json.schema_components(
        [Outcome, *pushed], ref_template=SCHEMAS
    )
    whole["components"]["schemas"] |= schemas
    refusal = {"content": {"application/json": {"schema": outcome}}}
    for operation in (each for path in whole["paths"].values() for each in path.values()):
        summary, _, details = operation["description"].partition("\n\n")
        operation |= {"summary": summary, "description": details}
        replies = operation["responses"]
        replies |= {status: {"description": why, **refusal} for status, why in REFUSED.items()}
        if "FIND3" in operation["tags"]:
            for content in replies["200"]["content"].values():
                content["schema"] = {"anyOf": [content["schema"], outcome]}
        for parameter in operation.get("parameters", ()):
            if parameter["name"] == "site_name":
                parameter["schema"]["enum"] = sites
    return whole
