"""Which devices were asked for, and which are heard.

An iPhone's id may be `irk:KEY`. Whoever has that key can follow the phone anywhere, so an id is
replaced by `public_id` as soon as it is read.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical, tidy

MAX_HEARD = 1_000
MAX_CHANNELS_HEARD = 1_000
LISTED = 40

_KEY = re.compile(r"irk:\s*(\S+)|^([0-9a-f]{32}|[a-z0-9+/]{22}==)$", re.IGNORECASE)
_NAMED = re.compile(r"([^=:]+)=([^=].*)")
_ADDRESS = re.compile(r"[0-9a-f]{2}([:-][0-9a-f]{2}){5}|ibeacon:.*")
_SHARED = re.compile(r"apple:(findmy|[0-9a-f]{4}:)|md:|exp:")


def public_id(id: str) -> str:
    """An id that may be shown. A key becomes `irk-` and the start of its SHA-256."""

    def digest(match: re.Match[str]) -> str:
        return "irk-" + hashlib.sha256((match[1] or match[2]).lower().encode()).hexdigest()[:8]

    return _KEY.sub(digest, tidy(id))


def is_shared(id: str) -> bool:
    """Whether ESPresense gives this id to every device of a kind."""
    return bool(_SHARED.match(canonical(id)))


@lru_cache(maxsize=4_096)
def _canonical_id(id: str) -> str:
    """The same for each way to write one id."""
    id = canonical(public_id(id))
    if not _ADDRESS.fullmatch(id):
        return id
    if not id.startswith("ibeacon:"):
        return re.sub("[:-]", "", id)
    uuid, *numbers = id.rsplit("-", 2)
    return "-".join([uuid.replace("-", ""), *numbers])


class WantedDevices:
    """The devices asked for, each as `ID` or `NAME=ID`. Several ids may share a name."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._names: dict[str, str] = {}
        self.unheard: dict[str, None] = {}
        self.ids: list[str] = []
        for entry in filter(None, map(str.strip, entries)):
            named = _NAMED.fullmatch(entry)
            name, id = map(public_id, named.groups() if named else (entry, entry))
            if canonical(self._names.setdefault(_canonical_id(id), name)) != canonical(name):
                raise InputError(f"the device {id} has two names; give it one")
            self.unheard[name] = None
            self.ids.append(id)

    def name(self, ids: Sequence[str]) -> str | None:
        """The name of the device that has these ids, if it was asked for."""
        for id in ids:
            if name := self._names.get(_canonical_id(id)):
                self.unheard.pop(name, None)
                return name
        return None


@dataclass
class _Heard:
    readings: int = 0
    level: float = -1000
    nearest: str = ""
    channels: set[str] = field(default_factory=set)


class HeardDevices:
    """The devices that are heard, for the user to choose from. Nothing of it is stored."""

    def __init__(self) -> None:
        self._heard: dict[str, _Heard] = {}

    def add(self, id: str, channel: str, level: float) -> None:
        if len(self._heard) >= 2 * MAX_HEARD:
            self._heard = {id: self._heard[id] for id in self.ids()[:MAX_HEARD]}
        heard = self._heard.setdefault(public_id(id), _Heard())
        heard.readings += 1
        if level > heard.level:
            heard.level, heard.nearest = level, tidy(channel)
        if len(heard.channels) < MAX_CHANNELS_HEARD:
            heard.channels.add(channel)

    def ids(self) -> list[str]:
        """The strongest first, which are likely the user's own. Shared ids come last."""
        return sorted(self._heard, key=lambda id: (is_shared(id), -self._heard[id].level))

    def table(self) -> str:
        ids = self.ids()
        width = max(map(len, ["device", *ids[:LISTED]]))
        lines = [f"{'device':<{width}}  readings  channels  strongest"]
        for id in ids[:LISTED]:
            heard = self._heard[id]
            lines.append(
                f"{id:<{width}}  {heard.readings:>8}  {len(heard.channels):>8}  "
                f"{heard.level:.0f} dBm on {heard.nearest}"
                + " (many devices share this id)"
                * is_shared(id)
            )
        if len(ids) > LISTED:
            lines.append("Weaker ones are left out: hold your device beside a receiver.")
        return "\n".join(lines)
