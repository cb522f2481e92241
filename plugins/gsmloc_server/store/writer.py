"""Queues what is to be stored, so that tracking never waits for the database."""

import logging
import threading
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from gsmloc_core.toolkit import canonical, first_line
from gsmloc_server.store.records import Presence, StoreError, Visit

FLUSH_SECONDS = 0.4
BACKLOG = 500_000
"""Records that may wait for the database."""
SLOW_SECONDS = 5.0

Key = tuple[int, str]
"""A site's id, and a device's name as it is compared."""

log = logging.getLogger("gsmloc")
_start = attrgetter("start")


@dataclass
class Batch:
    """Only the latest version of each record is held."""

    visits: dict[Key, list[Visit]] = field(default_factory=dict)
    presences: dict[Key, Presence] = field(default_factory=dict)
    device_states: dict[Key, tuple[str, Any]] = field(default_factory=dict)
    site_states: dict[int, Any] = field(default_factory=dict)
    visit_count: int = 0

    def __len__(self) -> int:
        states = len(self.device_states) + len(self.site_states)
        return self.visit_count + len(self.presences) + states

    def add(self, key: Key, visit: Visit) -> None:
        """By the rule of `StoredSite.record`."""
        held = self.visits.setdefault(key, [])
        first = last = bisect_left(held, visit.start, key=_start)
        while last < len(held) and (
            held[last].start == visit.start
            or held[last].start < visit.end
            or held[last].end <= visit.end
        ):
            last += 1
        held[first:last] = [visit]
        self.visit_count += 1 - (last - first)
        if first and held[first - 1].end > visit.start:
            held[first - 1] = held[first - 1]._replace(end=visit.start)


class _Job(NamedTuple):
    work: Callable[[], object]
    done: Future[None]
    size: int


class Writer:
    """One thread does all jobs in order, and repeats one until the database takes it.

    `tidy` is called between flushes, and must be brief.
    """

    def __init__(self, write: Callable[[Batch], None], tidy: Callable[[], None]) -> None:
        self._write = write
        self._tidy = tidy
        self._lock = threading.RLock()
        self._batch = Batch()
        self._jobs: deque[_Job] = deque()
        self._queued = 0
        self._dropped = 0
        self._failure: str | None = None
        self._last_idle = time.monotonic()
        self._closing = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="gsmloc-store", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self._queued + len(self._batch)

    @property
    def problem(self) -> str | None:
        slow = self._jobs and time.monotonic() - self._last_idle > SLOW_SECONDS
        if not (cause := self._failure or (slow and "the store is not keeping up")):
            return None
        dropped = f", and {self._dropped:,} were dropped" if self._dropped else ""
        return f"{cause}; {self.waiting:,} records are waiting{dropped}"

    def add_visits(self, site: int, visits: Iterable[Visit]) -> None:
        with self._lock:
            for visit in visits:
                if self._has_room():
                    self._batch.add((site, canonical(visit.device)), visit)

    def add_presence(self, site: int, presence: Presence) -> None:
        key = site, canonical(presence.device)
        with self._lock:
            if key in self._batch.presences or self._has_room():
                self._batch.presences[key] = presence

    def add_states(self, site: int, own: Any, devices: dict[str, Any]) -> None:
        with self._lock:
            self._batch.site_states[site] = own
            for name, state in devices.items():
                if self._has_room():
                    self._batch.device_states[site, canonical(name)] = name, state

    def submit(self, work: Callable[[], object]) -> Future[None]:
        """Do this after all that is queued now, even if the caller stops waiting."""
        with self._lock:
            self._seal()
            done = self._enqueue(work, 0)
        self._wake.set()
        return done

    def close(self, patience: float) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(patience)
        if self._jobs or self.waiting:
            log.warning("stopping before all was stored: %s", self.problem)

    def _has_room(self) -> bool:
        full = self.waiting >= BACKLOG
        self._dropped += full
        return not full

    def _seal(self) -> None:
        if batch := self._batch:
            self._batch = Batch()
            self._enqueue(lambda: self._write(batch), len(batch))

    def _enqueue(self, work: Callable[[], object], size: int) -> Future[None]:
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()
        self._jobs.append(_Job(work, done, size))
        self._queued += size
        return done

    def _run(self) -> None:
        last, due = False, time.monotonic() + FLUSH_SECONDS
        while not last:
            self._wake.wait(max(0, due - time.monotonic()))
            self._wake.clear()
            last, due = self._closing, time.monotonic() + FLUSH_SECONDS
            try:
                self._drain()  # While this fails, newer records merge in the open batch.
                with self._lock:
                    self._seal()
                self._drain()
                self._tidy()
            except StoreError as error:
                if not self._failure:
                    log.warning("%s; tracking goes on, and writes are queued", error)
                self._failure = str(error)
            else:
                if self._failure or self._dropped:
                    log.info("the store has caught up; records dropped: %d", self._dropped)
                self._failure, self._dropped, self._last_idle = None, 0, time.monotonic()

    def _drain(self) -> None:
        while self._jobs:
            job = self._jobs[0]
            try:
                job.work()
            except StoreError:
                raise
            except Exception as error:  # Trying again would hold up every later job for ever.
                log.warning("could not store %d records: %s", job.size, first_line(error))
                job.done.set_exception(error)
            with self._lock:
                self._queued -= self._jobs.popleft().size
            if not job.done.done():
                job.done.set_result(None)
