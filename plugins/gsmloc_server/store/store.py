"""The store as a server uses it: writes are queued, and reads wait for the database."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote_to_bytes

import msgspec
import sqlalchemy as sa

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical, suggestion
from gsmloc_server.store.database import WAIT_SECONDS, Database
from gsmloc_server.store.history import History
from gsmloc_server.store.records import KEEP_DAYS, Changes, Presence, StoreError, Visit
from gsmloc_server.store.retention import Retention
from gsmloc_server.store.schema import counter, devices, forgotten, sites, states
from gsmloc_server.store.tokens import Tokens
from gsmloc_server.store.updates import Updates
from gsmloc_server.store.writer import Writer

log = logging.getLogger("gsmloc")

_PRESENCE = devices.c.name, devices.c.zone, devices.c.heard, devices.c.details


class Store:
    """Opens `url`, or the user's default file. Any thread may use it, but no forked process."""

    def __init__(
        self, url: str | None = None, keep: float = KEEP_DAYS, *, create: bool = True
    ) -> None:
        if not keep >= 0:
            raise InputError("--keep is a number of days, or 0 to store no positions")
        self.keep = keep
        self._is_default = not url
        self._database = Database(url, create=create)
        self.label = self._database.label
        """The file, or the URL without its secrets."""
        self.tokens = Tokens(self._database)
        self._names: dict[int, str] = {}
        self._seen = self._revision()
        self._updates = Updates(self._database)
        self._retention = Retention(self._database)
        self._writer = Writer(self._updates.write, self._retention.step)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Write what is queued, if the database is there."""
        self._writer.close(WAIT_SECONDS)
        self._database.close()

    def describe(self) -> str:
        """For a server to say as it starts."""
        if not self.keep:
            return f"No positions are stored. Tokens and adaptation are kept in {self.label}."
        days = f"{self.keep:g} day" + "s" * (self.keep != 1)
        return f"Positions are kept for {days} in {self.label} (--keep 0 stores none)."

    @property
    def problem(self) -> str | None:
        """Why writes are not getting through. It never waits."""
        return self._writer.problem

    def flush(self, patience: float = WAIT_SECONDS) -> None:
        """Wait until all that was queued before is stored."""
        try:
            self._writer.submit(lambda: None).result(patience)
        except TimeoutError:
            raise StoreError(self.problem or f"the store {self.label} is busy") from None

    def site(self, name: str, path: Path) -> "StoredSite":
        """Start to serve a site, whose folder or bundle is at `path`.

        The default file tells sites of one name apart by their paths. A store that was named does
        not, so that several machines can share it.
        """
        with self._database.writing() as (connection, _):
            known = _paths(connection, name)
            site, place = self._match(known, path), _place(path) if self._is_default else ""
            if site is None:
                if known:
                    other = _path(min(known))
                    log.info("%s gets a history of its own; %s has the same name", path, other)
                new = sites.insert().values(key=canonical(name), path=place, keep_days=self.keep)
                connection.execute(new)
                site = _paths(connection, name)[place]
            moved = {"path": place} if place else {}
            connection.execute(
                sites.update().filter_by(id=site).values(keep_days=self.keep, **moved)
            )
        self._names[site], self._retention.due = name, 0
        return StoredSite(site, self._database, self._writer, self._updates, self.keep > 0)

    def history(self, name: str, path: Path | None = None) -> History:
        """That of a site which some server has stored. It changes nothing."""
        with self._database.connect() as connection:
            known = _paths(connection, name)
            names = connection.scalars(sa.select(sites.c.key).distinct()).all()
        site = self._match(known, path) if path else None
        if site is None and len(known) == 1 and not path:
            (site,) = known.values()
        if site is not None:
            return History(self._database, site)
        if known:
            paths = " or ".join(map(_path, known))
            raise InputError(f"the store knows {name!r} by its path; give {paths}")
        raise InputError(f"{self.label} has no site {name!r}; {suggestion(name, names)}")

    def changes(self) -> dict[str, Changes]:
        """What other servers have written since the last call, by the name of the site.

        A server that itself tracks a forgotten device should forget it again, since it may have
        stored more of it before it knew.
        """
        seen, latest = self._seen, self._revision()

        def news(table: sa.Table, *columns: sa.Column[Any]) -> list[list[Any]]:
            query = sa.select(table.c.site, *columns).where(
                table.c.revision.between(seen + 1, latest), table.c.writer != self._updates.writer
            )
            return [row for row in self._database.rows(query) if row[0] in self._names]

        changes: dict[str, Changes] = defaultdict(Changes)
        if latest > seen:
            for site, *row in news(devices, *_PRESENCE):
                changes[self._names[site]].presences.append(_presence(*row))
            for site, hashed in news(forgotten, forgotten.c.digest):
                changes[self._names[site]].forgotten_digests.add(hashed)
        self._seen = latest
        return dict(changes)

    def _revision(self) -> int:
        with self._database.connect() as connection:
            return int(connection.execute(sa.select(counter.c.revision)).scalar_one())

    def _match(self, known: dict[str, int], path: Path) -> int | None:
        if not self._is_default:
            return known.get(_place(path), min(known.values(), default=None))
        # A site whose folder is gone has been moved here.
        gone = (site for place, site in known.items() if not os.path.exists(_path(place)))
        return known.get(_place(path), max(gone, default=None))


class StoredSite:
    """What is handed over is encoded later, in another thread, and so must not be changed."""

    def __init__(
        self, site: int, database: Database, writer: Writer, updates: Updates, keeps: bool
    ) -> None:
        self._id = site
        self._database = database
        self._writer = writer
        self._updates = updates
        self._keeps_positions = keeps
        self.history = History(database, site)

    def record(self, visits: Iterable[Visit]) -> None:
        """Queue visits. Each replaces those that start within it, and cuts the one before short.

        So the open visit grows, and the last seconds are corrected, by recording them again.
        """
        if self._keeps_positions:
            self._writer.add_visits(self._id, visits)

    def save_presence(self, presence: Presence) -> None:
        """Queue a device's presence. Among servers, the one that heard it last prevails."""
        if self._keeps_positions:
            self._writer.add_presence(self._id, presence)

    def save_state(self, state: dict[str, Any]) -> None:
        """Queue an `Engine.to_state()`. Devices that it leaves out keep what they had."""
        own = {key: value for key, value in state.items() if key != "devices"}
        self._writer.add_states(self._id, own, state["devices"])

    def rename_zone(self, old: str, new: str) -> Future[None]:
        """Queue the renaming, in all visits and presences so far. `new` may exist already."""
        return self._writer.submit(lambda: self._updates.rename_zone(self._id, old, new))

    def forget(self, device: str) -> Future[None]:
        """Queue the deletion of all that is stored or queued about a device here."""
        return self._writer.submit(lambda: self._updates.forget(self._id, device))

    def presences(self, count: int = 5_000) -> list[Presence]:
        """Read those of the devices heard last, by any server. The longest silent is first."""
        heard = sa.select(*_PRESENCE).filter_by(site=self._id).where(devices.c.heard.is_not(None))
        rows = self._database.rows(heard.order_by(devices.c.heard.desc()).limit(count))
        return sorted((_presence(*row) for row in rows), key=lambda presence: presence.heard)

    def state(self, count: int = 5_000) -> dict[str, Any] | None:
        """Read a state for `Engine.restore`, with the devices saved last. None if there is none."""
        ((own,),) = self._database.rows(sa.select(sites.c.state).filter_by(id=self._id))
        if own is None:
            return None
        learned = sa.select(devices.c.name, states.c.state).where(
            devices.c.site == self._id, states.c.device == devices.c.id
        )
        rows = self._database.rows(learned.order_by(states.c.saved.desc()).limit(count))
        found = {name: msgspec.json.decode(state) for name, state in rows}
        return {**msgspec.json.decode(own), "devices": found}


def _paths(connection: sa.Connection, name: str) -> dict[str, int]:
    named = sa.select(sites.c.path, sites.c.id).filter_by(key=canonical(name))
    return {path: site for path, site in connection.execute(named)}  # noqa: C416


def _place(path: Path) -> str:
    """Quoted, since a path need not be valid text."""
    return quote(os.fsencode(path.resolve()))


def _path(place: str) -> str:
    return os.fsdecode(unquote_to_bytes(place))


def _presence(name: str, zone: str | None, heard: int, details: str) -> Presence:
    return Presence(name, zone, heard / 1e6, msgspec.json.decode(details))
