"""The sites that one process serves, and their upkeep."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import Self

from gsmloc_core import InputError, fold, suggestion
from gsmloc_server.endpoints import Refusal
from gsmloc_server.live import LiveSite
from gsmloc_server.metrics import Metrics
from gsmloc_server.mqtt import MqttSink
from gsmloc_server.tracking import TrackedSite

SWEEP_SECONDS = 0.25


class Server:
    """Used in a `with` block, which holds the connections to the broker."""

    def __init__(self, sites: Sequence[LiveSite], away_after: float, mqtt: str | None) -> None:
        self.sites: list[TrackedSite] = []
        self.metrics = Metrics(self.sites)
        self._named: dict[str, TrackedSite] = {}
        self._sinks: list[MqttSink] = []
        self._open = ExitStack()
        for live in sites:
            if fold(live.name) in self._named:
                raise InputError(f"two sites are named {live.name!r}; rename one in its site.yaml")
            if "/" in live.name:
                raise InputError(f"{live.name!r} cannot be part of a URL; name the site without /")
            sink = None
            if mqtt:
                sink = MqttSink(mqtt, site=live.name, away_after=away_after, wait=False)
                self._sinks.append(sink)
            site = TrackedSite(live, away_after, self.metrics.of(live.name), sink)
            self.sites.append(site)
            self._named[fold(live.name)] = site

    def __enter__(self) -> Self:
        with ExitStack() as opening:
            for sink in self._sinks:
                opening.enter_context(sink)
            self._open = opening.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.close()

    def site(self, name: str) -> TrackedSite:
        if site := self._named.get(fold(name)):
            return site
        raise Refusal(404, f"no site {name!r} is served here; {suggestion(name, self._named)}")

    @asynccontextmanager
    async def upkeep(self, app: object) -> AsyncIterator[None]:
        """The application's lifespan."""
        jobs = [self._sweep(), *(site.live.watch() for site in self.sites)]
        tasks = [asyncio.create_task(job) for job in jobs]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            for site in self.sites:
                site.roster.sweep()
