"""A site's sinks, each in a thread of its own, so that none can slow or fail a request."""

import queue
import re
import threading
from typing import Self

from gsmloc_core import Estimates, GsmlocError, Sink
from gsmloc_core.toolkit import redacted
from gsmloc_server import limits
from gsmloc_server.events import DeliversLater, Event, TakesEvents
from gsmloc_server.live.problems import Problems

PATIENCE_SECONDS = 15


class Outlet:
    """A sink that cannot be opened is an error. Later, a block that it fails on is lost to it."""

    def __init__(self, url: str, sink: Sink[Estimates], problems: Problems) -> None:
        # A webhook's secret may be anywhere past the host.
        self._name = "the sink " + re.sub(r"(://[^/?]*|:(?![/\\])).*", r"\1", redacted(url))
        self._sink, self._problems = sink, problems
        self._waiting: queue.SimpleQueue[Estimates | Event | None] = queue.SimpleQueue()
        self._events = sink if isinstance(sink, TakesEvents) else None
        self._later = sink if isinstance(sink, DeliversLater) else None
        self._queued = self._taken = 0
        self._thread = threading.Thread(target=self._deliver, daemon=True)

    def __enter__(self) -> Self:
        self._sink.__enter__()
        self._thread.start()
        return self

    def notify(self, event: Event) -> None:
        if self._events:
            self.write(event)

    def check(self) -> None:
        """Ask a sink that has a queue of its own how it fares."""
        if self._later and (failure := self._later.failure):
            self._problems.report(self._name, failure)
        elif self._later:
            self._problems.clear(self._name)

    def write(self, block: Estimates | Event) -> None:
        forgets = isinstance(block, Event) and block.event == "forgotten"
        if forgets or self._queued - self._taken < limits.SINK_BACKLOG:
            self._queued += _size(block)
            self._waiting.put(block)
        else:
            self._problems.report(self._name, GsmlocError("it is too slow, and misses estimates"))

    def __exit__(self, *exception: object) -> None:
        self._waiting.put(None)
        self._thread.join(PATIENCE_SECONDS)
        if self._thread.is_alive():
            self._problems.report(self._name, GsmlocError("it did not finish in time"))

    def _deliver(self) -> None:
        while (block := self._waiting.get()) is not None:
            try:
                if not isinstance(block, Event):
                    self._sink.write(block)
                elif self._events:
                    self._events.notify(block)
            except Exception as error:
                self._problems.report(self._name, error)
            else:
                if self._waiting.empty() and not self._later:
                    self._problems.clear(self._name)
            self._taken += _size(block)
        try:
            self._sink.__exit__(None, None, None)
        except Exception as error:
            self._problems.report(self._name, error)


def _size(block: Estimates | Event) -> int:
    return 1 if isinstance(block, Event) else len(block)
