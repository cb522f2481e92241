"""The sites that one process serves, and their upkeep."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self

from gsmloc_core import InputError
from gsmloc_core.launcher import open_sinks
from gsmloc_core.toolkit import canonical, redacted, suggestion
from gsmloc_server.find3.passive import Passive
from gsmloc_server.live.feed import Feed
from gsmloc_server.live.outlets import Outlet
from gsmloc_server.live.readings import Readings
from gsmloc_server.live.site import LiveSite
from gsmloc_server.live.tracking import TrackedSite
from gsmloc_server.refusal import Refusal
from gsmloc_server.store import Store, StoreError

SWEEP_SECONDS = 0.25
REVIEWS_A_SECOND = 200
"""Devices whose adapters are looked at, which bounds the time spent on that."""


@dataclass(frozen=True)
class Settings:
    """The options of `serve`. A source or a sink may start with `SITE=`."""

    away_after: float
    sources: Sequence[str] = ()
    sinks: Sequence[str] = ()
    mqtt: str | None = None
    window: float | None = None
    passive: Collection[str] = ()
    first: bool = True
    """Whether this is the worker that tells the sinks what concerns a whole site."""


class Server:
    """Used in a `with` block, which holds the sinks open."""

    def __init__(self, sites: Sequence[LiveSite], settings: Settings, store: Store) -> None:
        self._store = store
        self.sites: list[TrackedSite] = []
        self._named: dict[str, TrackedSite] = {}
        self._open = ExitStack()
        for live in sites:
            if canonical(live.name) in self._named:
                raise InputError(f"two sites are named {live.name!r}; rename one in its site.yaml")
            if "/" in live.name:
                raise InputError(f"{live.name!r} cannot be part of a URL; name the site without /")
            stored = store.site(live.name, live.path)
            site = TrackedSite(live, stored, settings.away_after, first=settings.first)
            self.sites.append(site)
            self._named[canonical(live.name)] = site
        self.readings = {site: Readings(site, settings.window) for site in self.sites}
        self.passive = {
            site: Passive(site, settings.passive, settings.window) for site in self.sites
        }
        sources = self._by_site("--source", settings.sources)
        self._feeds = [Feed(site, own) for site, own in sources.items() if own]
        for site, urls in self._by_site("--to", settings.sinks, shared=True).items():
            site.outlets = _outlets(site.live, urls, settings)

    def __enter__(self) -> Self:
        with ExitStack() as opening:
            for site in self.sites:
                for outlet in site.outlets:
                    opening.enter_context(outlet)
            self._open = opening.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.close()

    def site(self, name: str) -> TrackedSite:
        if site := self._named.get(canonical(name)):
            return site
        raise Refusal(404, f"no site {name!r} is served here; {suggestion(name, self._named)}")

    @asynccontextmanager
    async def upkeep(self, app: object) -> AsyncIterator[None]:
        """The application's lifespan."""
        jobs = [
            self._sweep(),
            self._review(),
            self._follow(),
            *(site.live.watch() for site in self.sites),
        ]
        tasks = [asyncio.create_task(job) for job in (*jobs, *(f.run() for f in self._feeds))]
        yield
        await self._close_windows(math.inf)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        for site in self.sites:
            site.review()
            site.sweep()

    async def _sweep(self) -> None:
        while True:
            # A little late, since a reading may be on its way.
            await self._close_windows(time.monotonic() - SWEEP_SECONDS)
            for site in self.sites:
                site.sweep()
            await asyncio.sleep(SWEEP_SECONDS)

    async def _review(self) -> None:
        while True:
            for site in self.sites:
                heard = 0
                with site.live.problems.catching("saving what the adapter has learned"):
                    heard = site.review()
                await asyncio.sleep(max(SWEEP_SECONDS / len(self.sites), heard / REVIEWS_A_SECOND))

    async def _follow(self) -> None:
        """Show what the other servers and workers on the store have heard."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            with suppress(StoreError):  # the store reports it, and the changes are not lost
                for name, changes in (await asyncio.to_thread(self._store.changes)).items():
                    with (site := self.site(name)).live.problems.catching(
                        "following other servers"
                    ):
                        site.follow(changes)

    async def _close_windows(self, now: float) -> None:
        for site in self.sites:
            await self.readings[site].advance(now)
            await self.passive[site].readings.advance(now)

    def _by_site(
        self, option: str, texts: Sequence[str], *, shared: bool = False
    ) -> dict[TrackedSite, list[str]]:
        """Sort `[SITE=]TEXT` by site. If `shared`, a URL that names no site is for all."""
        found: dict[TrackedSite, list[str]] = {site: [] for site in self.sites}
        for text in texts:
            name, equals, rest = text.partition("=")
            if equals and (site := self._named.get(canonical(name))):
                found[site].append(rest)
            elif equals and not any(sign in name for sign in ":?/."):
                raise InputError(f"{option} names no site here; {suggestion(name, self._named)}")
            elif len(self.sites) == 1 or (shared and "://" in text):
                for own in found.values():
                    own.append(text)
            else:
                example = f"{self.sites[0].live.name}={redacted(text)}"
                raise InputError(f"say which of the sites it is for, as in {option} '{example}'")
        return found


def _outlets(site: LiveSite, urls: Sequence[str], settings: Settings) -> list[Outlet]:
    offers = {"site": site.name, "live": True, "away_after": settings.away_after, "wait": False}
    sinks = open_sinks("estimate_sink", urls, {"mqtt": settings.mqtt}, notified=True, **offers)
    typed = filter(None, [*urls, settings.mqtt])
    return [Outlet(url, sink, site.problems) for url, sink in zip(typed, sinks, strict=True)]
