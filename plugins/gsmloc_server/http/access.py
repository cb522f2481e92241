"""Who may do what."""

import asyncio
import ipaddress
import re
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical
from gsmloc_server.refusal import Refusal
from gsmloc_server.store import Role, StoreError, Token, Tokens, digest

POLL_SECONDS = 0.5
MAKE_A_TOKEN = 'python -c "import secrets; print(secrets.token_hex(16))"'
"""In lower case, since FIND3's Android app lowercases the server's address."""


_TOKEN = re.compile(r"[\w.~-]{16,256}", re.ASCII)


class Right(StrEnum):
    """What a route needs."""

    CONNECT = "connect"
    SEND = "send"
    READ = "read"
    SURVEY = "survey"
    ADMIN = "admin"


RIGHTS: dict[Role, set[Right]] = {
    "send": {Right.CONNECT, Right.SEND},
    "read": {Right.CONNECT, Right.READ},
    "survey": {Right.CONNECT, Right.SEND, Right.READ, Right.SURVEY},
    "admin": set(Right),
}


@dataclass(frozen=True)
class Grant:
    """What one token allows. Without `sites`, it is for all."""

    role: Role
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
    """The tokens that a server accepts: `admin_token` if there is one, and the store's.

    Once it `needs_token` it always will, so that revoking the last does not let everyone in.
    """

    def __init__(self, admin_token: str, tokens: Tokens, needs_token: bool = False) -> None:
        if admin_token and not _TOKEN.fullmatch(admin_token):
            raise InputError(
                f"a token is 16 to 256 letters, digits and . _ ~ -; make one with: {MAKE_A_TOKEN}"
            )
        self.needs_token = needs_token
        self._tokens = tokens
        self._anyone = Grant("admin")
        self._fixed = {digest(admin_token): Grant("admin")} if admin_token else {}
        self._grants: dict[str, Grant] = {}
        self._accept(tokens.all())

    def check_exposure(self, address: str) -> None:
        if not self.needs_token and not ipaddress.ip_address(address).is_loopback:
            raise InputError(
                f"other machines can reach {address}, so it needs a token; run `gsmloc token add`, "
                f"or set GSMLOC_TOKEN to the output of: {MAKE_A_TOKEN}"
            )

    def grant(self, token: str) -> Grant | None:
        """Digests are compared, so the time that it takes tells nothing of a token."""
        return self._grants.get(digest(token)) if self.needs_token else self._anyone

    @asynccontextmanager
    async def following_the_store(self, app: object) -> AsyncIterator[None]:
        """Part of the application's lifespan."""
        following = asyncio.create_task(self._follow())
        yield
        following.cancel()

    async def _follow(self) -> None:
        loop = asyncio.get_running_loop()
        thread = ThreadPoolExecutor(1)  # so that slow queries cannot delay a revocation
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(StoreError):  # the tokens last read hold until it is back
                self._accept(await loop.run_in_executor(thread, self._tokens.all))

    def _accept(self, tokens: Iterable[Token]) -> None:
        before, self._grants = self._grants, dict(self._fixed)
        for token in tokens:
            new = Grant(token.role, frozenset(map(canonical, token.sites)))
            self._grants[token.digest] = before.get(token.digest, new)
        for gone in before.keys() - self._grants.keys():
            before[gone].revoked.set()
        if self._grants:
            self.needs_token = True
            self._anyone.revoked.set()
