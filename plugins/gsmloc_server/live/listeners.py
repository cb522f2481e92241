"""WebSocket clients. News waits per device, so a slow client misses steps but costs no memory."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from gsmloc_core.toolkit import canonical
from gsmloc_server import limits
from gsmloc_server.live.roster import Presence
from gsmloc_server.messages import Move

EVERYONE = ""


class Listener:
    """What one client has not been told yet."""

    def __init__(self) -> None:
        self.devices: dict[Presence, None] = {}
        self.moves: deque[Move] = deque(maxlen=limits.HISTORY)
        self.forgotten: deque[str] = deque(maxlen=limits.DEVICES)
        self.news = asyncio.Event()

    def clear(self) -> None:
        for pending in (self.devices, self.moves, self.forgotten, self.news):
            pending.clear()


class Listeners:
    """A site's clients, by the device that they follow."""

    def __init__(self) -> None:
        self._following: dict[str, set[Listener]] = {}

    def heard(self, presence: Presence) -> None:
        for listener in self._woken(presence.name):
            listener.devices[presence] = None

    def moved(self, presence: Presence) -> None:
        for listener in self._woken(presence.name):
            listener.devices[presence] = None
            listener.moves.append(presence.move())

    def dropped(self, presence: Presence) -> None:
        for listener in self._woken(presence.name):
            listener.devices.pop(presence, None)
            moves = [move for move in listener.moves if move.device != presence.name]
            listener.moves = deque(moves, maxlen=limits.HISTORY)
            listener.forgotten.append(presence.name)

    def wake(self) -> None:
        self._woken(EVERYONE)

    def __len__(self) -> int:
        return sum(map(len, self._following.values()))

    @contextmanager
    def following(self, device: str, listener: Listener) -> Iterator[None]:
        followers = self._following.setdefault(canonical(device), set())
        followers.add(listener)
        try:
            yield
        finally:
            followers.remove(listener)
            if not followers:
                del self._following[canonical(device)]

    def _woken(self, device: str) -> list[Listener]:
        if not self._following:
            return []
        woken = [
            each for key in {EVERYONE, canonical(device)} for each in self._following.get(key, ())
        ]
        for listener in woken:
            listener.news.set()
        return woken
