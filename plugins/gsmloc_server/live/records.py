"""A device's presence as the store holds it, for the next start and for the other servers."""

import time
from typing import Any

import msgspec

from gsmloc_core import Estimate
from gsmloc_server import store
from gsmloc_server.live.roster import Presence, Roster
from gsmloc_server.live.timeline import Timeline
from gsmloc_server.messages import Drift


class _Details(msgspec.Struct, omit_defaults=True):
    """The fields' names are part of the store's format. A new one needs a default."""

    confidence: float = 0.0
    first_seen: float = 0.0
    entered: float = 0.0
    since: float | None = None
    time: float | None = None
    away: bool = False
    recent: str = ""
    timeline: Timeline | None = None
    origin: str | None = None
    offline: frozenset[str] = frozenset()
    changed: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    gain: float | None = None


def record_of(presence: Presence) -> store.Presence:
    details = _Details(
        round(presence.estimate.confidence, 4),
        presence.first_seen,
        presence.entered,
        presence.visits.since if presence.visits else presence.since,
        presence.estimate.time,
        presence.away,
        presence.recent,
        presence.timeline,
        presence.origin,
        presence.offline,
        presence.drift.changed,
        presence.drift.new,
        presence.gain,
    )
    plain: dict[str, Any] = msgspec.to_builtins(details)
    return store.Presence(presence.name, presence.estimate.zone, presence.last_seen, plain)


def take_up(record: store.Presence, roster: Roster, zones: tuple[str, ...]) -> Presence:
    """Put it in the roster, which tells nobody. A zone that is not among `zones` is unknown."""
    details = msgspec.convert(record.details, _Details)
    presence, age = roster.heard(record.device), max(time.time() - record.heard, 0.0)
    zone, confidence = (record.zone, details.confidence) if record.zone in zones else (None, 0.0)
    presence.estimate = Estimate(zone, confidence, zone, details.time, record.device, zones)
    presence.heard, presence.last_seen = time.monotonic() - age, record.heard
    presence.first_seen, presence.entered = details.first_seen, details.entered
    presence.away, presence.recent = details.away, details.recent
    presence.since = details.since if zone == record.zone else None
    presence.timeline, presence.origin = details.timeline, details.origin
    presence.drift, presence.gain = Drift(details.changed, details.new), details.gain
    presence.offline, presence.stranger = details.offline, False
    presence.visits = presence.scan = None
    return presence
