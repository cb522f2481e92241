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
from typing import Literal, NamedTuple

from gsmloc_core import Engine, GsmlocError, ScanTable, Site, SiteError, ZoneGraph, toolkit
from gsmloc_core.toolkit import Unit
from gsmloc_server.live.problems import Problems
from gsmloc_server.live.uploads import Uploads
from gsmloc_server.messages import SiteState
from gsmloc_server.refusal import Refusal

POLL_SECONDS = 0.5

Training = Literal["automatic", "asked", "forced"]

log = logging.getLogger("gsmloc")


class _Loaded(NamedTuple):
    site: Site
    engine: Engine | None
    channels: frozenset[str]
    strangers_engine: Engine | None = None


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
        self.on_engine: Callable[[Engine | None, Engine], None] = lambda old, new: None
        self._stages = tracker, adapter
        self.path = site.path
        self._stamp = site.stamp()
        self._loaded = self._load(site)
        self._uploads = Uploads(site)
        self._retrain_after = retrain_after
        self._retrain_at = math.inf
        self._storing, self._training, self._reloading = (asyncio.Lock() for _ in range(3))
        self._generation = 0
        self._problem: str | None = None
        if retrain_after < math.inf and self._uploads.exist() and site.training_due():
            self._retrain_at = time.monotonic() + retrain_after
        elif stale := site.staleness():
            log.warning("%s", stale)

    @property
    def site(self) -> Site:
        return self._loaded.site

    @property
    def trained(self) -> bool:
        return self._loaded.engine is not None

    @property
    def engine(self) -> Engine:
        if self._loaded.engine is None:
            raise SiteError(self.no_model)
        return self._loaded.engine

    @property
    def strangers_engine(self) -> Engine:
        """One apart, so that what is stored of the adapter can never name a stranger."""
        if self._loaded.strangers_engine is None:
            engine = self.site.engine_for(self.engine.model, *self._stages)
            self._loaded = self._loaded._replace(strangers_engine=engine)
            return engine
        return self._loaded.strangers_engine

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
        writable, training = self.site.folder is not None, self._training.locked()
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

    async def retrain(self, how: Training = "asked") -> None:
        """Train in another process if the surveys have changed, and serve the result.

        Unless `forced`, the core keeps the old model if the new one is clearly worse.
        """
        folder = self._folder()
        try:
            async with self._training:
                self._retrain_at = math.inf
                self.on_change()
                await self.reload()
                due = self.site.training_due if how == "automatic" else self.site.staleness
                if await asyncio.to_thread(due) or how == "forced" or not self.trained:
                    log.info("%s: training", self.name)
                    await _train(folder, how)
                    self._problem = None
                    await self.reload()
                    if self._problem:
                        raise SiteError(self._problem)
        except (GsmlocError, OSError) as error:
            self._report(f"training failed: {toolkit.first_line(error)}")
            raise SiteError(self._problem) from None
        finally:
            self.on_change()

    async def rollback(self, number: int | None = None) -> None:
        """Serve a kept model: by default, the one that the present one replaced."""
        self.check_writable()
        async with self._training:
            self._retrain_at = math.inf
            await asyncio.to_thread(self.site.models.rollback, number)
            await self.reload()
        if self._problem:
            raise SiteError(self._problem)

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                await self.reload()
                if time.monotonic() > self._retrain_at and not self._training.locked():
                    group.create_task(self._retrain_unasked())

    async def _retrain_unasked(self) -> None:
        with suppress(SiteError):  # reported through `problem`
            await self.retrain("automatic")

    async def reload(self) -> None:
        """Take up the site on disk, if it has changed."""
        async with self._reloading:
            if (stamp := self.site.stamp()) == self._stamp:
                return
            self._stamp = stamp
            try:
                loaded = await asyncio.to_thread(self._reopen)
            except Exception as error:  # whatever is wrong with it, the old one keeps serving
                self._report(f"the changed site was refused: {toolkit.first_line(error)}")
            else:
                old, self._loaded = self._loaded.engine, loaded
                if loaded.engine:
                    self.on_engine(old, loaded.engine)
                self._generation += 1
                self._problem = None
                log.info("%s: reloaded", self.name)
            self.on_change()

    def _reopen(self) -> _Loaded:
        site = Site.open(self.path, self.site.registry)
        if toolkit.canonical(site.name) != toolkit.canonical(self.name):
            raise SiteError(f"it is now named {site.name!r}; restart the server to rename a site")
        return self._load(site, needs_model=self.trained)

    def _load(self, site: Site, *, needs_model: bool = False) -> _Loaded:
        if not needs_model and site.folder and site.provenance() is None:
            return _Loaded(site, None, frozenset())
        model = site.model()
        # A model that loads but cannot answer fails here, not in a request.
        trial = ScanTable.of(model.spectra.channels, model.spectra.mean[:1])
        site.engine_for(model, *self._stages).track(trial)
        return _Loaded(site, site.engine_for(model, *self._stages), frozenset(model.channels))

    def _folder(self) -> Path:
        if (folder := self.site.folder) is None:
            raise SiteError(
                f"the site {self.name!r} is packed or installed, so it is read-only; "
                "serve its folder to add surveys or to train"
            )
        return folder

    def _report(self, problem: str) -> None:
        self._problem = problem
        log.warning("%s: %s", self.name, problem)


async def _train(folder: Path, how: Training) -> None:
    command = [sys.executable, "-P", "-X", "utf8", "-m", f"{__package__}.retrain", str(folder), how]
    child = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8"
    )
    try:
        _, errors = await asyncio.to_thread(child.communicate)
    finally:
        child.kill()
    if status := child.returncode:
        raise SiteError(errors.strip().rpartition("\n")[2] or f"it ended with status {status}")
