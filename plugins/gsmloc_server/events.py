"""What a server tells its sinks besides estimates. docs/fleet.md lists the same."""

from typing import Literal, Protocol, runtime_checkable

from msgspec import Struct

Kind = Literal[
    "entered",
    "left",
    "away",
    "arrived",
    "forgotten",
    "renamed",
    "receiver_dead",
    "receiver_back",
    "drift",
    "drift_over",
    "mostly_unknown",
    "mostly_unknown_over",
]


class Event(Struct, frozen=True, omit_defaults=True):
    """`origin` is a roaming device's first site, and `was` a zone's old name."""

    event: Kind
    site: str
    time: float
    device: str | None = None
    zone: str | None = None
    was: str | None = None
    origin: str | None = None
    channels: tuple[str, ...] = ()


@runtime_checkable
class TakesEvents(Protocol):
    """An estimate sink that wants events too."""

    def notify(self, event: Event) -> None: ...


@runtime_checkable
class DeliversLater(Protocol):
    """A sink with a queue of its own, whose failures cannot be raised to the caller."""

    failure: Exception | None
