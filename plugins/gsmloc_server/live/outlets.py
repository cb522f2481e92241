"""A site's sinks, each in a thread of its own, so that none can slow or fail a request."""

import queue
import re
import threading
from typing import Self

from gsmloc_core import Estimates, GsmlocError, Sink
from gsmloc_core.toolkit import redacted
from gsmloc_server import limits
from gsmloc_server.live.problems import Problems

PATIENCE_SECONDS = 15


class Outlet:
    """A sink that cannot be opened is an error. Later, a block that it fails on is lost to it."""

    def __init__(self, url: str, sink: Sink[Estimates], problems: Problems) -> None:
        # A webhook's secret may be anywhere past the host.
        self._name = "the sink " + re.sub(r"(://[^/?]*|:(?![/\\])).*", r"\1", redacted(url))
        self._sink, self._problems = sink, problems
        self._waiting: queue.SimpleQueue[Estimates | None] = queue.SimpleQueue()
        self._queued = self._taken = 0
        self._thread = threading.Thread(target=self._deliver, daemon=True)

    def __enter__(self) -> Self:
        self._sink.__enter__()
        self._thread.start()
        return self

    def write(self, block: Estimates) -> None:
        if self._queued - self._taken < limits.SINK_BACKLOG:
            self._queued += len(block)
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
                self._sink.write(block)
            except Exception as error:
                self._problems.report(self._name, error)
            else:
                if self._waiting.empty():
                    self._problems.clear(self._name)
            self._taken += len(block)
        try:
            self._sink.__exit__(None, None, None)
        except Exception as error:
            self._problems.report(self._name, error)
