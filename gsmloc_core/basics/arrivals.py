"""Waits on several blocking iterators at once, and never for long."""

import queue
import threading
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

TICK = 0.1
BACKLOG = 10_000

T = TypeVar("T")


def arrivals(
    sources: Sequence[Iterable[T]], backlog: int = BACKLOG
) -> Generator[tuple[int, T] | None]:
    """Each item with its source's index, until all have ended or one raises.

    None means that nothing is waiting: it comes on catching up, and then every `TICK` seconds.
    Each source runs in a thread, which ends at its next item once this generator is closed.
    """
    arrived: queue.Queue[tuple[int, T] | BaseException | None] = queue.Queue(backlog)
    closed = threading.Event()

    def put(item: tuple[int, T] | BaseException | None) -> bool:
        while not closed.is_set():
            with suppress(queue.Full):
                arrived.put(item, timeout=TICK)
                return True
        return False

    def pump(index: int) -> None:
        try:
            if all(put((index, item)) for item in sources[index]):
                put(None)
        except BaseException as error:
            put(error)

    for index in range(running := len(sources)):
        threading.Thread(target=pump, args=[index], daemon=True).start()
    try:
        while running:
            if arrived.empty():
                yield None
            try:
                item = arrived.get(timeout=TICK)
            except queue.Empty:
                continue
            if isinstance(item, BaseException):
                raise item
            if item is None:
                running -= 1
            else:
                yield item
    finally:
        closed.set()
