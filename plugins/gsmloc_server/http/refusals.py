"""Turns errors into replies of one form."""

from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException, ValidationException

from gsmloc_server.http.metrics import REFUSED
from gsmloc_server.messages import Outcome
from gsmloc_server.refusal import Refusal


def refuse(request: Request[Any, Any, Any], error: Exception) -> Response[Outcome]:
    """A `lenient` route refuses with status 200, as FIND3 does, but not a wrong token."""
    status, message = _explained(error)
    if route := request.scope.get("route_handler"):
        REFUSED.labels(status).inc()
        if route.opt.get("lenient") and status not in (403, 500):
            status = 200
    headers = getattr(error, "headers", None)
    return Response(Outcome(False, message), status_code=status, headers=headers)


def _explained(error: Exception) -> tuple[int, str]:
    match error:
        case ValidationException(extra=[{"key": name, "message": cause}, *_]) if name != "data":
            return 422, f"the parameter {name} is wrong: {cause}"
        case ValidationException():
            return 422, "the body is missing; see /openapi.json"
        case HTTPException() if error.status_code < 500:
            return error.status_code, f"{error.detail.lower()}; see /openapi.json"
    refusal = Refusal.of(error)
    return refusal.status, str(refusal)
