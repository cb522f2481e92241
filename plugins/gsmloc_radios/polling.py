"""Asks a radio for one scan after another, and tries again when it fails."""

import logging
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Annotated, TypeVar

from msgspec import Meta

from gsmloc_core import Scan, Scanner, ScannerError

RETRY_SECONDS = 0.5
FIRST_SCAN_SECONDS = 10.0
QUIET_SECONDS = 10.0

Seconds = Annotated[float, Meta(ge=0, le=86_400)]
T = TypeVar("T")

log = logging.getLogger("gsmloc")


class TransientError(ScannerError):
    """This scan failed, and the next may well work."""


class PolledScanner(Scanner):
    """Supply `measure`.

    Before the first scan, only a transient failure is tried again. After it any failure is, for
    `reconnect` seconds: a laptop that wakes from sleep has no radio for a while.
    """

    def __init__(self, target: str, pause: float, reconnect: float) -> None:
        super().__init__(target.strip())
        self._pause = pause
        self._reconnect = reconnect

    @abstractmethod
    def measure(self) -> dict[str, float]:
        """The levels of one new scan, never empty."""

    def scans(self) -> Iterator[Scan]:
        yield Scan(retried(self.measure, FIRST_SCAN_SECONDS, TransientError), time.time())
        while True:
            time.sleep(self._pause)
            yield Scan(retried(self.measure, self._reconnect), time.time())


def retried(
    attempt: Callable[[], T], seconds: float, tolerated: type[ScannerError] = ScannerError
) -> T:
    """The first result within `seconds`. A transient failure is mentioned only if it lasts."""
    began, warned = time.monotonic(), False
    while True:
        try:
            return attempt()
        except tolerated as error:
            waited = time.monotonic() - began
            if waited >= seconds:
                raise
            if not warned and (waited > QUIET_SECONDS or not isinstance(error, TransientError)):
                log.warning("%s (trying again for %.0f s)", error, seconds - waited)
                warned = True
        time.sleep(RETRY_SECONDS)
