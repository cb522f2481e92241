"""What goes into the store and comes out of it. Times are Unix seconds."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gsmloc_core import GsmlocError
from gsmloc_core.toolkit import canonical

KEEP_DAYS = 30.0
MAX_VISITS = 100_000
"""In one answer."""
MAX_STEPS = 10_000
"""In one answer about occupancy."""

Role = Literal["send", "read", "survey", "admin"]


class StoreError(GsmlocError):
    """The database cannot be reached or used. The message holds no password."""


class Visit(NamedTuple):
    """A stay in one zone, or in none that is known. Between its visits a device is away."""

    device: str
    zone: str | None
    start: float
    end: float


class Presence(NamedTuple):
    """The latest about a device. `heard` is by the server's clock; `details` are JSON values."""

    device: str
    zone: str | None
    heard: float
    details: dict[str, Any]


class Headcount(NamedTuple):
    """How many devices were in each occupied zone at a moment, and in none that is known."""

    time: float
    zones: dict[str, int]
    unknown: int


@dataclass
class Changes:
    """What other servers have done at a site. Apply `forgotten` before `presences`."""

    presences: list[Presence] = field(default_factory=list)
    forgotten_digests: set[str] = field(default_factory=set)

    def forgotten(self, devices: Iterable[str]) -> list[str]:
        """Those of these that were forgotten. The store no longer has their names."""
        if not self.forgotten_digests:
            return []
        return [name for name in devices if digest(canonical(name)) in self.forgotten_digests]


@dataclass(frozen=True)
class Token:
    """`digest` is that of its secret. Without `sites` it is good for all."""

    name: str
    role: Role
    sites: tuple[str, ...]
    digest: str
    created: float

    def covers(self, site: str) -> bool:
        return not self.sites or canonical(site) in map(canonical, self.sites)


def digest(text: str) -> str:
    """A fast hash will do for a token, which is 128 random bits and cannot be guessed."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
