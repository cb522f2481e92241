"""Scanners that gather: from single readings, into a given window, and from several sources."""

from __future__ import annotations

import heapq
import math
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, groupby
from typing import TypeVar

from gsmloc_core.basics.arrivals import TICK, arrivals
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical
from gsmloc_core.data.blocks import in_blocks
from gsmloc_core.data.gather import Gather, Reading, Status
from gsmloc_core.data.merge import Merge
from gsmloc_core.data.scans import Scan, ScanTable
from gsmloc_core.plugin.contracts import Scanner

FIRST_SCAN_SECONDS = 30.0
"""How long the other sources wait for one that has given no scan yet."""

T = TypeVar("T")


class ReadingScanner(Scanner):
    """A receiver whose readings arrive singly. Supply `readings`, and they are gathered.

        def readings(self):
            for address, level in self.radio:
                yield Reading(time.time(), "", f"ble:{address}", level)

    A live scanner's `readings` runs in a thread of its own and may block, so that windows close on
    time meanwhile. Let `close` end it. For a library with callbacks, put readings in a queue, have
    `close` put None, and return `iter(queue.get, None)`.
    """

    window: float | None = None
    """Set by `open_scanner`, from the option that every source has."""

    @abstractmethod
    def readings(self) -> Iterable[Reading | Status]:
        """Yield each reading as it arrives, and a `Status` when a receiver goes off or on."""

    def scans(self) -> Iterator[Scan]:
        gather = Gather(self.window)
        if self.live:
            return _on_time(gather, gather.add, self.readings())
        return gather.replay(self.readings())

    def blocks(self) -> Iterator[ScanTable]:
        return super().blocks() if self.live else in_blocks(self.scans())


class _Wrapper(Scanner):
    """Opens and closes other scanners as one."""

    def __init__(self, parts: Sequence[Scanner]) -> None:
        self.parts = parts
        self._opened = ExitStack()
        self.target = getattr(parts[0], "target", "")
        self.registry = parts[0].registry
        self._describe()

    def open(self) -> None:
        for part in self.parts:
            self._opened.enter_context(part)
        self._describe()

    def close(self) -> None:
        self._opened.close()

    def blocks(self) -> Iterator[ScanTable]:
        return super().blocks() if self.live else in_blocks(self.scans())

    def _describe(self) -> None:
        units = {part.unit for part in self.parts}
        self.unit = "dB" if "dB" in units else None if None in units else "dBm"
        self.live = any(part.live for part in self.parts)


class Windowed(_Wrapper):
    """A scanner's scans, merged into one for each device and `window` seconds."""

    def __init__(self, scanner: Scanner, window: float) -> None:
        super().__init__([scanner])
        self.window = window

    def scans(self) -> Iterator[Scan]:
        gather, (scanner,) = Gather(self.window), self.parts
        if self.live:
            yield from _on_time(gather, gather.add_scan, _timed(scanner))
            return
        for scan in scanner:
            yield from gather.add_scan(scan)
        yield from gather.flush()


class Combined(_Wrapper):
    """Several scanners as one, through `Merge`. They are all live, or all recordings.

    Scans that name no device are those of the one device that the other sources name.
    """

    def __init__(self, scanners: Sequence[Scanner]) -> None:
        super().__init__(scanners)
        if self.live and not all(scanner.live for scanner in scanners):
            raise InputError("a recording and a live source share no times; give one kind only")

    def scans(self) -> Iterator[Scan]:
        merge = Merge()
        moments = self._live_moments() if self.live else self._recorded_moments()
        first_devices: dict[int, str] = {}

        def named(source: int, scan: Scan) -> Scan:
            first_devices.setdefault(source, scan.device)
            name = next(filter(None, first_devices.values()), "")
            if not name or all(first_devices.values()):
                return scan
            if canonical(scan.device) not in ("", canonical(name)):
                raise InputError(
                    f"one source names no device, and another names {name!r} and "
                    f"{scan.device!r}; read one device at a time"
                )
            return replace(scan, device=name)

        firsts = next(moments)
        first_devices.update((source, scan.device) for source, scan in firsts)
        # Or else a fast source's first scans would say that a slow one's channels are not heard.
        for source, scan in firsts:
            merge.expect(source, named(source, scan))
        for moment in moments:
            for source, scan in moment:
                merge.add(source, named(source, scan))
            yield from merge.flush()

    def _recorded_moments(self) -> Iterator[list[tuple[int, Scan]]]:
        """Each source's first scan, and then all the scans, those with one time together."""
        streams = [_numbered(source, scanner) for source, scanner in enumerate(self.parts)]
        firsts = [first for stream in streams if (first := next(stream, None))]
        yield firsts
        yield from _moments(chain([each], streams[each[0]]) for each in firsts)

    def _live_moments(self) -> Iterator[list[tuple[int, Scan]]]:
        """Each source's first scan, if it comes in time, and then all the scans.

        A source that gathers gives its first seconds all at once, so these are put in time order.
        """
        early: dict[int, list[tuple[int, Scan]]] = {}
        deadline = math.inf
        with closing(arrivals([_timed(scanner) for scanner in self.parts], 64)) as arriving:
            for arrival in arriving:
                if arrival:
                    early.setdefault(arrival[0], []).append(arrival)
                    wait = TICK if len(early) == len(self.parts) else FIRST_SCAN_SECONDS
                    deadline = min(deadline, time.monotonic() + wait)
                if time.monotonic() > deadline:
                    break
            yield [early[source][0] for source in sorted(early)]
            yield from _moments(early.values())
            yield from ([arrival] for arrival in arriving if arrival)


def parts_of(scanner: Scanner) -> list[Scanner]:
    """The scanner of each source behind what `open_scanner` gave, to learn their targets."""
    if isinstance(scanner, _Wrapper):
        return [inner for part in scanner.parts for inner in parts_of(part)]
    return [scanner]


def _on_time(
    gather: Gather, add: Callable[[T, float], list[Scan]], items: Iterable[T]
) -> Iterator[Scan]:
    """Gather from a live source, closing each window when its time is up."""
    advanced = -math.inf
    with closing(arrivals([items])) as arriving:
        try:
            for arrival in arriving:
                now = time.monotonic()
                if arrival:
                    yield from add(arrival[1], now)
                elif now - advanced > TICK / 2:
                    advanced = now
                    yield from gather.advance(now - TICK)  # a reading may be on its way
        except Exception:
            yield from gather.flush()
            raise
    yield from gather.flush()


def _timed(scanner: Scanner) -> Iterator[Scan]:
    for scan in scanner:
        yield replace(scan, time=time.time()) if scan.time is None else scan


def _numbered(source: int, scanner: Scanner) -> Iterator[tuple[int, Scan]]:
    for scan in scanner:
        if scan.time is None:
            raise InputError(
                f"{scanner.target}: scans without times cannot be joined to another source's; "
                "add a column of times"
            )
        yield source, scan


def _moments(streams: Iterable[Iterable[tuple[int, Scan]]]) -> Iterator[list[tuple[int, Scan]]]:
    """The sources' scans in time order, those with one time together."""
    return (list(moment) for _, moment in groupby(heapq.merge(*streams, key=_time), _time))


def _time(numbered: tuple[int, Scan]) -> float:
    return numbered[1].time or 0.0
