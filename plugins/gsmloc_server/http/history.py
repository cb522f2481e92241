"""Answers about the past, from the store's visits."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical
from gsmloc_server import limits
from gsmloc_server import messages as m
from gsmloc_server.live.tracking import TrackedSite
from gsmloc_server.refusal import Refusal
from gsmloc_server.store import MAX_VISITS, Store, Visit

T = TypeVar("T")


class Past:
    """That of one site. A period includes its start and not its end, and None leaves it open."""

    def __init__(self, store: Store, site: TrackedSite) -> None:
        self._store, self._site, self._history = store, site, site.stored.history

    async def moves(
        self, device: str, start: float | None, end: float | None, count: int | None
    ) -> list[m.Move]:
        """The latest `count`, or else all, oldest first."""
        if self._store.keep:
            wanted = count or limits.MOVES + 1
            visits = await self._ask(self._visits, device, start, end, wanted)
            moves = sorted(self._as_moves(visits), key=lambda move: move.time)
        else:
            key = canonical(device)
            moves = [move for move in self._site.history if key in ("", canonical(move.device))]
        moves = [
            each for each in moves if (start or 0) <= each.time and (end is None or each.time < end)
        ]
        if not count and len(moves) > limits.MOVES:
            raise InputError(
                f"that is over {limits.MOVES:,} moves; ask for less, or use `gsmloc history`"
            )
        return moves[-(count or len(moves)) :]

    async def position(self, device: str, moment: float) -> m.Position:
        visit = await self._ask(self._history.at, device, moment)
        if visit is None:
            latest = await self._ask(self._history.visits, device, None, None, 1)
            name = latest[0].device if latest else self._site.device(device).name
            if not (latest and latest[0].end < moment <= time.time() and self._goes_on(latest[0])):
                return m.Position(name, "away", None, moment, None, None)
            (visit,) = latest
        return m.Position(visit.device, _status(visit), visit.zone, moment, visit.start, visit.end)

    async def dwell(self, device: str, start: float | None, end: float | None) -> dict[str, float]:
        return await self._ask(self._history.dwell, device, start, end)

    async def occupancy(self, start: float, end: float, step: float) -> list[m.Headcount]:
        empty = dict.fromkeys(self._site.live.graph.names, 0)
        counts = await self._ask(self._history.occupancy, start, end, step)
        return [m.Headcount(each.time, empty | each.zones, each.unknown) for each in counts]

    async def _ask(self, query: Callable[..., T], *arguments: object) -> T:
        """The answer takes in every scan that this process has answered."""
        if not self._store.keep:
            raise Refusal(409, "this server stores no positions; start it without --keep 0")
        if problem := self._store.problem:
            raise Refusal(503, problem)
        self._site.sweep()
        await asyncio.to_thread(self._store.flush)
        return await asyncio.to_thread(query, *arguments)

    def _visits(
        self, device: str, start: float | None, end: float | None, count: int
    ) -> list[Visit]:
        """Enough for the latest `count` moves: a visit that began earlier may end among them."""
        visits = self._history.visits(device, start, end, count)
        if len(visits) < count or device:
            return visits
        return self._history.visits(device, max(start or 0, visits[0].start), end, MAX_VISITS)

    def _as_moves(self, visits: Sequence[Visit]) -> Iterator[m.Move]:
        latest: dict[str, Visit] = {}
        for visit in visits:
            before = latest.get(visit.device)
            if before and before.end < visit.start:
                yield m.Move(visit.device, "away", None, before.end)
            yield m.Move(visit.device, _status(visit), visit.zone, visit.start)
            latest[visit.device] = visit
        ended = (visit for visit in latest.values() if not self._goes_on(visit))
        yield from (m.Move(visit.device, "away", None, visit.end) for visit in ended)

    def _goes_on(self, visit: Visit) -> bool:
        roster = self._site.roster
        presence = roster.get(visit.device)
        if presence is None:  # if it is recent, another server has heard it and we soon will
            return time.time() - visit.end < roster.away_after
        return not presence.away and (presence.estimate.time or 0) - visit.end <= roster.away_after


def _status(visit: Visit) -> m.Status:
    return "present" if visit.zone else "unknown"
