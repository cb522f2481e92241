"""What is wrong around a site now: a source or a sink that fails, say."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from gsmloc_core.toolkit import first_line, redacted

log = logging.getLogger("gsmloc")


class Problems:
    """The log hears when a problem begins and ends, not each time. For any thread."""

    def __init__(self, site: str) -> None:
        self._site = site
        self._current: dict[str, str] = {}

    def report(self, subject: str, error: BaseException) -> None:
        self.state(subject, f"{subject} failed: {redacted(first_line(error))}")

    @contextmanager
    def catching(self, subject: str) -> Iterator[None]:
        """For work that no request waits for, and that must be tried again whatever happens."""
        try:
            yield
        except Exception as error:
            self.report(subject, error)
        else:
            self.clear(subject)

    def state(self, subject: str, problem: str) -> None:
        if self._current.get(subject) != problem:
            self._current[subject] = problem
            log.warning("%s: %s", self._site, problem)

    def clear(self, subject: str) -> None:
        if self._current.pop(subject, None):
            log.info("%s: %s works again", self._site, subject)

    def all(self) -> list[str]:
        return list(self._current.values())
