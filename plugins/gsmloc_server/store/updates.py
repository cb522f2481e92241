"""The statements that change what is stored about devices. Each can safely be repeated."""

import secrets
import time
from itertools import chain

import msgspec
import sqlalchemy as sa
from sqlalchemy import BigInteger, Text

from gsmloc_core.toolkit import canonical, tidy
from gsmloc_server.store.database import Database, packed
from gsmloc_server.store.records import digest
from gsmloc_server.store.schema import devices, forgotten, sites, states, visits
from gsmloc_server.store.times import micros
from gsmloc_server.store.writer import Batch


class Updates:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.writer = secrets.randbits(52)
        """Marks this server's rows, which it need not read back."""
        self._put_names = self._name_statement()
        self._put_presences = self._presence_statement()
        self._put_visits = self._visit_statements()
        self._put_states = self._state_statement()

    def write(self, batch: Batch) -> None:
        named = chain(
            ((key, held[0].device) for key, held in batch.visits.items()),
            ((key, name) for key, (name, _) in batch.device_states.items()),
        )
        names = [(*key, tidy(name)) for key, name in named if key not in batch.presences]
        presences = [
            (*key, tidy(name), zone, micros(heard), packed(details))
            for key, (name, zone, heard, details) in batch.presences.items()
        ]
        stays = [
            (*key, zone, micros(start), micros(end))
            for key, held in batch.visits.items()
            for _, zone, start, end in held
        ]
        # Of two visits that start in one microsecond, the second counts.
        stays = list({(row[0], row[1], row[3]): row for row in stays}.values())
        learned = [(*key, packed(state)) for key, (_, state) in batch.device_states.items()]
        steps = [
            (statements, packed(rows))
            for statements, rows in (
                ([self._put_names], names),
                ([self._put_presences], presences),
                (self._put_visits, stays),
                ([self._put_states], learned),
            )
            if rows
        ]
        with self._database.writing() as (connection, revision):
            stamps = {"new_revision": revision, "now": micros(time.time())}
            for statements, rows in steps:
                for statement in statements:
                    connection.execute(statement, {"rows": rows, **stamps})
            for site, state in batch.site_states.items():
                connection.execute(sites.update().filter_by(id=site).values(state=packed(state)))

    def rename_zone(self, site: int, old: str, new: str) -> None:
        with self._database.writing() as (connection, revision):
            connection.execute(visits.update().filter_by(site=site, zone=old).values(zone=new))
            moved = devices.update().filter_by(site=site, zone=old)
            connection.execute(moved.values(zone=new, revision=revision, writer=self.writer))

    def forget(self, site: int, device: str) -> None:
        key = canonical(device)
        found = sa.select(devices.c.id).filter_by(site=site, key=key).scalar_subquery()
        notice = forgotten.insert().values(site=site, digest=digest(key), writer=self.writer)
        with self._database.writing() as (connection, revision):
            for column in (visits.c.device, states.c.device, devices.c.id):
                connection.execute(sa.delete(column.table).where(column == found))
            if state := connection.scalar(sa.select(sites.c.state).filter_by(id=site)):
                whole = msgspec.json.decode(state)
                state = packed(whole | {"site": _without(key, whole.get("site"))})
                connection.execute(sites.update().filter_by(id=site).values(state=state))
            connection.execute(notice.values(revision=revision, time=micros(time.time())))
        self._database.scrub(devices, sites)

    # SQLite cannot parse INSERT ... SELECT ... ON CONFLICT without a WHERE, hence `sa.true()`.

    def _name_statement(self) -> sa.Executable:
        given = self._database.unpacked(site=BigInteger, key=Text, name=Text)
        insert = self._database.insert(devices)
        rows = sa.select(given).where(sa.true())
        return insert.from_select(given.c.keys(), rows).on_conflict_do_nothing()

    def _presence_statement(self) -> sa.Executable:
        given = self._database.unpacked(
            site=BigInteger, key=Text, name=Text, zone=Text, heard=BigInteger, details=Text
        )
        revision = sa.bindparam("new_revision", type_=BigInteger)
        rows = sa.select(given, revision, sa.literal(self.writer, BigInteger)).where(sa.true())
        columns = [*given.c.keys(), "revision", "writer"]
        insert = self._database.insert(devices).from_select(columns, rows)
        return insert.on_conflict_do_update(
            index_elements=columns[:2],
            set_={name: insert.excluded[name] for name in columns[2:]},
            where=sa.func.coalesce(devices.c.heard, 0) <= insert.excluded.heard,
        )

    def _visit_statements(self) -> list[sa.Executable]:
        given = self._database.unpacked(
            site=BigInteger, key=Text, zone=Text, start=BigInteger, end=BigInteger
        )
        device, old = _device_of(given), visits.alias("old")
        within = (
            sa.select(old.c.site, old.c.start, old.c.device)
            .select_from(given)
            .where(
                old.c.device == device,
                old.c.start > given.c.start,
                old.c.start <= given.c.end,
                (old.c.start < given.c.end) | (old.c.end == given.c.end),
            )
        )
        replace = visits.delete().where(sa.tuple_(*visits.primary_key).in_(within))

        before = sa.select(sa.func.max(old.c.start)).where(
            old.c.device == device, old.c.start < given.c.start
        )
        cut_short = visits.update().where(
            visits.c.site == given.c.site,
            visits.c.start == before.correlate(given).scalar_subquery(),
            visits.c.device == device,
            visits.c.end > given.c.start,
        )

        rows = sa.select(given.c.site, given.c.start, device, given.c.end, given.c.zone)
        insert = self._database.insert(visits).from_select(visits.c.keys(), rows.where(sa.true()))
        upsert = insert.on_conflict_do_update(
            index_elements=list(visits.primary_key),
            set_={"end": insert.excluded.end, "zone": insert.excluded.zone},
        )
        return [replace, cut_short.values(end=given.c.start), upsert]

    def _state_statement(self) -> sa.Executable:
        given = self._database.unpacked(site=BigInteger, key=Text, state=Text)
        rows = sa.select(_device_of(given), given.c.state, sa.bindparam("now", type_=BigInteger))
        insert = self._database.insert(states).from_select(states.c.keys(), rows.where(sa.true()))
        return insert.on_conflict_do_update(
            index_elements=["device"],
            set_={"state": insert.excluded.state, "saved": insert.excluded.saved},
        )


def _device_of(given: sa.Subquery) -> sa.ScalarSelect[int]:
    found = sa.select(devices.c.id).filter_by(site=given.c.site, key=given.c.key)
    return found.correlate(given).scalar_subquery()


def _without(key: str, state: object) -> object:
    """An adapter's state for the site lists the devices that have noticed a change."""
    if isinstance(state, dict):
        return {name: _without(key, value) for name, value in state.items()}
    if isinstance(state, list):
        return [_without(key, value) for value in state if value != key]
    return state
