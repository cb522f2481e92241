"""An error that carries the HTTP status which suits it."""

from gsmloc_core import GsmlocError


class Refusal(GsmlocError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
