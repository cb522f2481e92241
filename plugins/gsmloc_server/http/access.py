"""Who may do what."""

import asyncio
import hmac
from dataclasses import dataclass, field
from enum import StrEnum

from gsmloc_core.toolkit import canonical
from gsmloc_server.refusal import Refusal


class Right(StrEnum):
    """What a route needs."""

    CONNECT = "connect"
    SEND = "send"
    READ = "read"
    SURVEY = "survey"
    ADMIN = "admin"


RIGHTS = {
    "send": {Right.CONNECT, Right.SEND},
    "read": {Right.CONNECT, Right.READ},
    "survey": {Right.CONNECT, Right.SEND, Right.READ, Right.SURVEY},
    "admin": set(Right),
}


@dataclass(frozen=True)
class Grant:
    """What one token allows. Without `sites`, it is for all."""

    role: str
    sites: frozenset[str] = frozenset()
    revoked: asyncio.Event = field(default_factory=asyncio.Event, compare=False)

    def allows(self, right: Right) -> bool:
        return right in RIGHTS[self.role]

    def require(self, right: Right) -> None:
        if not self.allows(right):
            raise Refusal(403, f"a {self.role} token cannot do this; use one with the role {right}")

    def covers(self, site: str) -> bool:
        return not self.sites or canonical(site) in self.sites


class Access:
    """The tokens that a server accepts."""

    def __init__(self, admin_token: str) -> None:
        self._admin_token = admin_token.encode()
        self._admin = Grant("admin")

    @property
    def needs_token(self) -> bool:
        return bool(self._admin_token)

    def grant(self, token: bytes) -> Grant | None:
        if not self.needs_token or hmac.compare_digest(token, self._admin_token):
            return self._admin
        return None
