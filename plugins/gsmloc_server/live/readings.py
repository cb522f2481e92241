"""Readings that are posted singly, on their way to being a site's scans."""

import time
from collections.abc import Iterable, Sequence

from gsmloc_core import Estimate, Gather, Reading, Scan, ScanTable, Status
from gsmloc_core.toolkit import Unit, in_blocks
from gsmloc_server.live.tracking import TrackedSite

UNIT: Unit = "dBm"
_SUBJECT = "gathering readings"


class Readings:
    """Each gathered scan is tracked if the site has a model, and stored if it has a zone."""

    def __init__(self, site: TrackedSite, window: float | None, *, strangers: bool = False) -> None:
        """`strangers` are neither stored nor published."""
        self._site, self._strangers = site, strangers
        self._gather = Gather(window)

    async def add(
        self, readings: Sequence[Reading], statuses: Iterable[Status] = ()
    ) -> tuple[list[Estimate], str | None]:
        """The estimates of the scans that these readings complete, and why there can be none."""
        site = self._site
        site.check_room({reading.device for reading in readings})
        if any(reading.zone for reading in readings):
            site.live.check_writable()
        if site.live.trained:
            site.live.engine.model.check_unit(UNIT)
        items: list[Reading | Status] = [*statuses, *readings]
        for item in items:
            if item.channel in site.live.channels:
                site.alarms.note(item.channel, online=not isinstance(item, Status) or item.online)
        now = time.monotonic()
        scans = [scan for item in items for scan in self._gather.add(item, now)]
        estimates, blocks = await self._take(scans)
        if not site.live.trained:
            return [], site.live.no_model
        return estimates, site.mismatch(estimates, blocks[0]) if blocks else None

    async def advance(self, now: float) -> None:
        """Close the windows whose time is up on the monotonic clock."""
        try:
            if scans := self._gather.advance(now):
                await self._take(scans)
                self._site.live.problems.clear(_SUBJECT)
        except Exception as error:  # no request is there to be refused
            self._site.live.problems.report(_SUBJECT, error)

    async def _take(self, scans: list[Scan]) -> tuple[list[Estimate], list[ScanTable]]:
        site, blocks = self._site, list(in_blocks(scans))
        try:
            # Before anything is awaited, so that each device's scans stay in order.
            estimates = site.track(blocks, strangers=self._strangers) if site.live.trained else []
        finally:
            if labelled := list(in_blocks(scan for scan in scans if scan.zone)):
                await site.live.store(labelled, UNIT)
        return estimates, blocks
