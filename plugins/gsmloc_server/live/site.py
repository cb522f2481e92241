"""A site on disk while it is served: reloaded when it changes, and retrained after uploads."""

from __future__ import annotations

import asyncio
import logging
import math
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gsmloc_core import Engine, GsmlocError, ScanTable, Site, SiteError, ZoneGraph, toolkit
from gsmloc_core.toolkit import Unit
from gsmloc_server.live.problems import Problems
from gsmloc_server.live.uploads import Uploads
from gsmloc_server.messages import SiteState
from gsmloc_server.refusal import Refusal

POLL_SECONDS = 0.5

log = logging.getLogger("gsmloc")


class _Loaded(NamedTuple):
    site: Site
    engine: Engine | None
    channels: frozenset[str]


class LiveSite:
    """A folder without a model is served too, so that it can be surveyed over the network."""

    def __init__(
        self,
        site: Site,
        retrain_after: float = math.inf,
        tracker: str | None = None,
        adapter: str | None = None,
    ) -> None:
        self.name = site.name
        self.problems = Problems(self.name)
        self.on_change: Callable[[], None] = lambda: None
        self._stages = tracker, adapter
        self._path = site.path
        self._stamp = _stamp(self._path)
        self._loaded = self._load(site)
        self._uploads = Uploads(site)
        self._retrain_after = retrain_after
        self._retrain_at = math.inf
        self._storing, self._training, self._reloading = (asyncio.Lock() for _ in range(3))
        self._generation = 0
        self._problem: str | None = None
        if stale := site.staleness():
            log.warning("%s", stale)

    @property
    def trained(self) -> bool:
        return self._loaded.engine is not None

    @property
    def engine(self) -> Engine:
        if self._loaded.engine is None:
            raise SiteError(self.no_model)
        return self._loaded.engine

    @property
    def no_model(self) -> str:
        return f"the site {self.name!r} has no model yet; survey two zones and train"

    @property
    def channels(self) -> frozenset[str]:
        return self._loaded.channels

    @property
    def graph(self) -> ZoneGraph:
        return (self._loaded.engine or self._loaded.site).graph

    def state(self) -> SiteState:
        writable, training = self._loaded.site.folder is not None, self._training.locked()
        problem = "; ".join(filter(None, [self._problem, *self.problems.all()])) or None
        return SiteState(self.name, self.trained, writable, training, self._generation, problem)

    def check_writable(self) -> None:
        self._folder()

    async def store(self, blocks: Sequence[ScanTable], unit: Unit | None = None) -> None:
        """Add labelled scans to the surveys. They are on disk when this returns."""
        self.check_writable()
        try:
            async with self._storing:
                await asyncio.to_thread(self._uploads.append, blocks, unit)
        except OSError as error:
            cause = error.strerror or toolkit.first_line(error)
            message = f"the scans were not stored ({cause}); check the server's disk"
            log.error("%s: %s", self.name, message)
            raise Refusal(507, message) from None
        self._retrain_at = time.monotonic() + self._retrain_after

    async def retrain(self) -> None:
        """Train in another process if the surveys have changed, and serve the result."""
        folder = self._folder()
        try:
            async with self._training:
                self._retrain_at = math.inf
                self.on_change()
                await self._reload_if_changed()
                stale = await asyncio.to_thread(self._loaded.site.staleness)
                if stale or not self.trained:
                    log.info("%s: training", self.name)
                    await _train(folder)
                    await self._reload_if_changed()
                    if self._problem:
                        raise SiteError(self._problem)
        except (GsmlocError, OSError) as error:
            self._report(f"training failed: {toolkit.first_line(error)}")
            raise SiteError(self._problem) from None
        finally:
            self.on_change()

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                await self._reload_if_changed()
                if time.monotonic() > self._retrain_at and not self._training.locked():
                    group.create_task(self._retrain_unasked())

    async def _retrain_unasked(self) -> None:
        with suppress(SiteError):  # reported through `problem`
            await self.retrain()

    async def _reload_if_changed(self) -> None:
        async with self._reloading:
            if (stamp := _stamp(self._path)) == self._stamp:
                return
            self._stamp = stamp
            try:
                self._loaded = await asyncio.to_thread(self._reopen)
            except Exception as error:  # whatever is wrong with it, the old one keeps serving
                self._report(f"the changed site was refused: {toolkit.first_line(error)}")
            else:
                self._generation += 1
                self._problem = None
                log.info("%s: reloaded", self.name)
            self.on_change()

    def _reopen(self) -> _Loaded:
        site = Site.open(self._path, self._loaded.site.registry)
        if toolkit.canonical(site.name) != toolkit.canonical(self.name):
            raise SiteError(f"it is now named {site.name!r}; restart the server to rename a site")
        return self._load(site, needs_model=self.trained)

    def _load(self, site: Site, *, needs_model: bool = False) -> _Loaded:
        if not needs_model and site.folder and site.provenance() is None:
            return _Loaded(site, None, frozenset())
        model = site.model()
        engine = site.engine_for(model, *self._stages)
        # A model that loads but cannot answer fails here, not in a request.
        engine.track(ScanTable.of(model.spectra.channels, model.spectra.mean[:1]))
        engine.forget("")
        return _Loaded(site, engine, frozenset(model.channels))

    def _folder(self) -> Path:
        if (folder := self._loaded.site.folder) is None:
            raise SiteError(
                f"the site {self.name!r} is packed or installed, so it is read-only; "
                "serve its folder to add surveys or to train"
            )
        return folder

    def _report(self, problem: str) -> None:
        self._problem = problem
        log.warning("%s: %s", self.name, problem)


def _stamp(path: Path) -> object:
    """Changes when the bundle, or the folder's settings or model, are written."""
    stamps = []
    for file in (path / "site.yaml", path / "model.zip") if path.is_dir() else (path,):
        with suppress(OSError):
            found = file.stat()
            stamps.append((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    return stamps


async def _train(folder: Path) -> None:
    command = [sys.executable, "-P", "-X", "utf8", "-m", "gsmloc_server.live.retrain", str(folder)]
    child = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8"
    )
    try:
        _, errors = await asyncio.to_thread(child.communicate)
    finally:
        child.kill()
    if status := child.returncode:
        raise SiteError(errors.strip().rpartition("\n")[2] or f"it ended with status {status}")
