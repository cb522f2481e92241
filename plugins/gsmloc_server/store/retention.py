"""Deletes what is older than each site's `--keep`, whether or not the site is still served."""

import time

import sqlalchemy as sa

from gsmloc_server.store.database import Database
from gsmloc_server.store.records import KEEP_DAYS
from gsmloc_server.store.schema import devices, forgotten, sites, states, visits
from gsmloc_server.store.times import micros

EVERY_SECONDS = 600
VISITS_AT_ONCE = 10_000
NOTICE_SECONDS = 3_600
"""How long other servers have to learn that a device was forgotten."""


class Retention:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.due = float("inf")
        """On the monotonic clock."""

    def step(self) -> None:
        """Do a little, if it is due, so that no flush waits long."""
        self._database.empty_log()
        if time.monotonic() >= self.due:
            self.due = time.monotonic() + EVERY_SECONDS
            if not self._expire():
                self.due = 0

    def _expire(self) -> bool:
        """Whether nothing is left to delete."""
        with self._database.writing() as (connection, _):
            now, room = time.time(), VISITS_AT_ONCE
            for site, days in connection.execute(sa.select(sites.c.id, sites.c.keep_days)).all():
                oldest = _days_before(now, days)
                old = sa.select(*visits.primary_key).where(
                    visits.c.site == site, visits.c.start < oldest, visits.c.end < oldest
                )
                some = sa.tuple_(*visits.primary_key).in_(old.limit(room).correlate(None))
                room -= connection.execute(visits.delete().where(some)).rowcount
                if not room:
                    return False
                _expire_devices(connection, site, oldest, _days_before(now, days or KEEP_DAYS))
            stale = forgotten.c.time < micros(now - NOTICE_SECONDS)
            connection.execute(forgotten.delete().where(stale))
        return True


def _expire_devices(connection: sa.Connection, site: int, oldest: int, oldest_state: int) -> None:
    here = devices.c.site == site
    silent = devices.update().where(here, devices.c.heard < oldest)
    connection.execute(silent.values(zone=None, heard=None, details=None, revision=None))
    ours = states.c.device.in_(sa.select(devices.c.id).where(here))
    connection.execute(states.delete().where(ours, states.c.saved < oldest_state))
    unused = (~sa.exists().where(table.c.device == devices.c.id) for table in (visits, states))
    connection.execute(devices.delete().where(here, devices.c.heard.is_(None), *unused))


def _days_before(now: float, days: float) -> int:
    return micros(max(0, now - days * 86_400))
