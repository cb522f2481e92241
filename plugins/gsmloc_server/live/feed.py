"""The scanners that the server reads itself: `serve --source`."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np

from gsmloc_core import GsmlocError, Scan, Scanner, ScanTable
from gsmloc_core.launcher import open_source
from gsmloc_core.toolkit import Combined, redacted
from gsmloc_server.live.problems import Problems
from gsmloc_server.live.tracking import TrackedSite

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 30.0
_TRACKING = "tracking from --source"

log = logging.getLogger("gsmloc")


class Feed:
    """Tracks one site's sources, gathered into one scan for each device. Zones are ignored."""

    def __init__(self, site: TrackedSite, sources: Sequence[str]) -> None:
        parts = [Retried(source, site.live.problems) for source in sources]
        self._scanner = parts[0] if len(parts) == 1 else Combined(parts)
        self._site, self._host = site, socket.gethostname()
        self._warned = False
        if site.live.trained:
            site.live.engine.model.check_unit(self._scanner.unit)

    async def run(self) -> None:
        """Until cancelled. The thread is a daemon, since a scanner may block for ever."""
        loop = asyncio.get_running_loop()
        with self._scanner:
            threading.Thread(target=self._read, args=[loop], daemon=True).start()
            await loop.create_future()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            for scans in self._scanner.blocks():
                if loop.is_closed():
                    return
                with suppress(CancelledError):
                    asyncio.run_coroutine_threadsafe(self._track(scans), loop).result()
        except Exception as error:
            self._site.live.problems.report(_TRACKING, error)

    async def _track(self, scans: ScanTable) -> None:
        live = self._site.live
        named = replace(scans, devices=np.where(scans.devices == "", self._host, scans.devices))
        try:
            estimates = self._site.track([named], self._scanner.unit)
        except Exception as error:
            live.problems.report(_TRACKING, error)
            return
        live.problems.clear(_TRACKING)
        if not self._warned and (reason := self._site.mismatch(estimates, scans)):
            self._warned = True
            log.warning("%s: %s, so they are unknown", live.name, reason)


class Retried(Scanner):
    """A source that is opened again whenever it fails, unless it is a recording."""

    def __init__(self, source: str, problems: Problems) -> None:
        super().__init__(redacted(source))
        self._source, self._problems = source, problems
        self._name = f"the source {self.target}"
        first = open_source(source)  # a mistyped source fails here, before the server starts
        self.live, self.unit = first.live, first.unit
        self._opened = ExitStack()
        self._closed = threading.Event()

    def scans(self) -> Iterator[Scan]:
        return (scan for block in self.blocks() for scan in block)

    def blocks(self) -> Iterator[ScanTable]:
        pause = FIRST_RETRY_SECONDS
        while True:
            try:
                with self._opened:
                    scanner = self._opened.enter_context(open_source(self._source))
                    self.unit = scanner.unit
                    self._problems.clear(self._name)
                    for block in scanner.blocks():
                        if self._closed.is_set():
                            return
                        pause = FIRST_RETRY_SECONDS
                        yield block
            except Exception as error:
                if not self._closed.is_set():
                    self._problems.report(self._name, error)
            else:
                if not self._closed.is_set():
                    log.info("%s has ended", self._name)
                return
            if not self.live or self._closed.wait(pause):
                return
            pause = min(2 * pause, LONGEST_RETRY_SECONDS)

    def close(self) -> None:
        self._closed.set()
        with suppress(GsmlocError, OSError):
            self._opened.close()
