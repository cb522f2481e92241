"""Questions about a site's past. A period includes its start, and not its end."""

import math
from collections import Counter
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical, natural_key
from gsmloc_server.store.database import Database
from gsmloc_server.store.records import MAX_STEPS, MAX_VISITS, Headcount, Visit
from gsmloc_server.store.schema import devices, visits
from gsmloc_server.store.times import LATEST, micros


class History:
    """Each method waits for the database. `device`, `start` and `end` may be None, for all."""

    def __init__(self, database: Database, site: int) -> None:
        self._database = database
        self._site = site

    def visits(
        self,
        device: str | None = None,
        start: float | None = None,
        end: float | None = None,
        count: int = MAX_VISITS,
    ) -> list[Visit]:
        """The latest `count` visits that overlap the period, whole, and oldest first."""
        if not 1 <= count <= MAX_VISITS:
            raise InputError(f"a count is from 1 to {MAX_VISITS:,}")
        first, last = _period(start, end)
        latest = self._starting(device, first, last).order_by(
            visits.c.start.desc(), visits.c.device.desc()
        )
        rows = self._named(latest.limit(count))
        if len(rows) < count:
            rows = self._named(self._under_way(device, first, last)) + rows
        return list(map(_visit, rows[-count:]))

    def pages(
        self, device: str | None = None, start: float | None = None, end: float | None = None
    ) -> Iterator[list[Visit]]:
        """All visits that overlap the period, oldest first, a bounded number at a time."""
        first, last = _period(start, end)
        yield list(map(_visit, self._named(self._under_way(device, first, last))))
        order = visits.c.start, visits.c.device
        page = self._starting(device, first, last)
        while rows := self._named(page.order_by(*order).limit(MAX_VISITS)):
            yield list(map(_visit, rows))
            time, number = rows[-1][:2]
            later = (visits.c.start > time) | (visits.c.device > number)
            page = self._starting(device, time, last).where(later)

    def at(self, device: str, time: float) -> Visit | None:
        """The visit that the device was on, or None if it was away."""
        moment, _ = _period(time, None)
        latest = self._starting(device, 0, moment + 1).order_by(visits.c.start.desc()).limit(1)
        return next((_visit(row) for row in self._named(latest) if row[2] >= moment), None)

    def dwell(
        self, device: str | None = None, start: float | None = None, end: float | None = None
    ) -> dict[str, float]:
        """The seconds spent in each zone during the period, summed over devices."""
        first, last = _period(start, end)
        stay = self._overlapping(device, first, last).c
        entered = sa.case((stay.start < first, first), else_=stay.start)
        left = sa.case((stay.end > last, last), else_=stay.end)
        totals = sa.select(stay.zone, sa.func.sum(left - entered)).group_by(stay.zone)
        found = {zone: total / 1e6 for zone, total in self._database.rows(totals) if zone}
        return {zone: found[zone] for zone in sorted(found, key=natural_key)}

    def occupancy(self, start: float, end: float, step: float) -> list[Headcount]:
        """Who was where at `start`, and every `step` seconds after it."""
        first, last = _period(start, end)
        if not 0.001 <= step < LATEST:
            raise InputError("a step is a number of seconds, and at least 0.001")
        stride = micros(step)
        if (steps := math.ceil((last - first) / stride)) > MAX_STEPS:
            raise InputError(
                f"that is {steps:,} steps, and {MAX_STEPS:,} is the most; lengthen the step"
            )
        stay = self._overlapping(None, first, last).c

        def step_after(time: sa.ColumnElement[int]) -> sa.ColumnElement[int]:
            return sa.case((time < first, 0), else_=(time - first + stride - 1) // stride)

        span = sa.select(
            stay.zone, step_after(stay.start).label("entry"), step_after(stay.end).label("exit")
        ).subquery()
        counted = sa.select(span, sa.func.count()).where(span.c.entry < span.c.exit)
        arrivals: list[Counter[str]] = [Counter() for _ in range(steps + 1)]
        for zone, entry, exit, count in self._database.rows(counted.group_by(*span.c)):
            arrivals[entry][zone or ""] += count
            arrivals[min(exit, steps)][zone or ""] -= count
        counts, present = [], Counter[str]()
        for number, change in enumerate(arrivals[:steps]):
            present += change
            zones = {zone: count for zone, count in present.items() if zone}
            counts.append(Headcount((first + number * stride) / 1e6, zones, present[""]))
        return counts

    def _devices(self, device: str | None) -> sa.Select[Any]:
        found = sa.select(devices.c.id).filter_by(site=self._site)
        return found.filter_by(key=canonical(device)) if device else found

    def _starting(self, device: str | None, first: int, last: int) -> sa.Select[Any]:
        """Visits that start in the period."""
        whose = visits.c.site == self._site
        if device:
            whose = visits.c.device == self._devices(device).scalar_subquery()
        return sa.select(visits).where(whose, visits.c.start >= first, visits.c.start < last)

    def _under_way(self, device: str | None, first: int, last: int) -> sa.Select[Any]:
        """Visits that reach into the period. Only each device's last one before it can."""
        earlier = visits.alias("earlier").c
        latest = sa.select(sa.func.max(earlier.start)).where(
            earlier.device == devices.c.id, earlier.start < first
        )
        keys = self._devices(device).add_columns(latest.scalar_subquery())
        is_latest = sa.tuple_(visits.c.device, visits.c.start).in_(keys)
        return sa.select(visits).where(is_latest, visits.c.end > first, sa.literal(first < last))

    def _overlapping(self, device: str | None, first: int, last: int) -> sa.Subquery:
        parts = self._under_way(device, first, last), self._starting(device, first, last)
        return sa.union_all(*parts).subquery()

    def _named(self, query: sa.Select[Any]) -> list[list[Any]]:
        stay = query.subquery().c
        name = sa.select(devices.c.name).where(devices.c.id == stay.device).scalar_subquery()
        rows = self._database.rows(sa.select(stay.start, stay.device, stay.end, stay.zone, name))
        return sorted(rows, key=itemgetter(0, 1))


def _visit(row: list[Any]) -> Visit:
    start, _, end, zone, name = row
    return Visit(name, zone, start / 1e6, end / 1e6)


def _period(start: float | None, end: float | None) -> tuple[int, int]:
    start, end = start or 0, LATEST if end is None else end
    if not (0 <= start <= LATEST and 0 <= end <= LATEST):
        raise InputError("a time is in Unix seconds, from 1970 on")
    if start > end:
        raise InputError("the period ends before it starts; swap `from` and `to`")
    return micros(start), micros(end)
