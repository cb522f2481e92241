"""An error that carries the HTTP status which suits it."""

import logging

from gsmloc_core import GsmlocError, InputError
from gsmloc_server.store import StoreError

log = logging.getLogger("gsmloc")


class Refusal(GsmlocError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[object, ...]:
        return Refusal, (self.status, str(self))

    @staticmethod
    def of(error: Exception) -> "Refusal":
        """What a client is told of an error. An unexpected one goes to the log instead."""
        match error:
            case Refusal():
                return error
            case StoreError():
                return Refusal(503, str(error))
            case GsmlocError():
                return Refusal(422 if isinstance(error, InputError) else 409, str(error))
        log.error("a request failed", exc_info=error)
        return Refusal(500, "the server failed; see its log")
