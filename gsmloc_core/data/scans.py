"""One scan, and many scans as columns."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from gsmloc_core.basics.arrays import Flags, Floats, Ints, Names
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import Spellings, canonical

MAX_CHANNELS = 50_000
MAX_CELLS = 1_000_000_000
"""Scans times channels in one table in memory: 4 GB."""


class Levels(Mapping[str, float]):
    """The heard channels of one scan, as a view of an array in which NaN is "not heard"."""

    __slots__ = ("array", "channels")

    def __init__(self, channels: tuple[str, ...], array: Floats) -> None:
        self.channels = channels
        self.array = array

    def __getitem__(self, channel: str) -> float:
        level = float(self.array[_positions(self.channels)[canonical(channel)]])
        if math.isnan(level):
            raise KeyError(channel)
        return level

    def __iter__(self) -> Iterator[str]:
        return (self.channels[index] for index in np.flatnonzero(~np.isnan(self.array)))

    def __len__(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.array)))

    def __repr__(self) -> str:
        return repr(dict(self))


@dataclass(frozen=True, slots=True)
class Scan:
    """What a receiver heard at one moment: `Scan({"gsm900:17": -73})`.

    Levels are in dBm (relative dB from an SDR), `time` is in Unix seconds, and `zone` is the
    true zone where it is known. `offline` names the channels whose receivers are known to be off,
    so that their silence says nothing.
    """

    levels: Mapping[str, float]
    time: float | None = None
    device: str = ""
    zone: str = ""
    offline: frozenset[str] = frozenset()

    def as_table(self) -> ScanTable:
        """This scan as a block of one."""
        levels = self.levels if type(self.levels) is Levels else _checked(self.levels)
        try:
            times = np.array([self.time], dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError(f"a scan's time is in Unix seconds, not {self.time!r}") from None
        names = np.array([self.device or "", self.zone or ""], dtype=object)
        matrix = levels.array[None]
        return ScanTable(levels.channels, matrix, times, names[:1], names[1:], self.offline)


@dataclass(slots=True, eq=False)
class ScanTable:
    """Scans as columns. A missing level or time is NaN; a missing device or zone is ""."""

    channels: tuple[str, ...]
    levels: Floats
    times: Floats
    devices: Names
    zones: Names
    offline: frozenset[str] = frozenset()
    """As in `Scan`, for every scan of the table."""

    @classmethod
    def of(
        cls,
        channels: Iterable[str],
        levels: Floats | Sequence[Sequence[float]],
        times: Floats | Sequence[float] | None = None,
        devices: Names | Sequence[str] | str = "",
        zones: Names | Sequence[str] | str = "",
    ) -> ScanTable:
        """A table from plain columns. One device or zone name stands for every scan."""
        names = _folded(tuple(channels))
        matrix = np.asarray(levels, dtype=np.float32)
        if matrix.ndim != 2 or matrix.shape[1] != len(names):
            raise InputError(f"levels of shape {matrix.shape} do not fit {len(names)} channels")
        count = len(matrix)
        return cls(
            names,
            _without_infinities(matrix),
            np.full(count, np.nan if times is None else times, dtype=np.float64),
            np.full(count, devices, dtype=object),
            np.full(count, zones, dtype=object),
        )

    @classmethod
    def from_scans(cls, scans: Iterable[Scan]) -> ScanTable:
        return cls.concat(scan.as_table() for scan in scans)

    @classmethod
    def concat(cls, tables: Iterable[ScanTable]) -> ScanTable:
        """Tables end to end, over the union of their channels."""
        parts: list[ScanTable] = []
        names: dict[str, None] = {}
        count = 0
        for part in tables:
            if not parts or part.channels != parts[-1].channels:
                names |= dict.fromkeys(part.channels)
            parts.append(part)
            check_size(count := count + len(part), len(names))
        if not parts:
            return cls.of((), np.empty((0, 0)))
        if len(parts) == 1:
            return parts[0]
        channels = _folded(tuple(names))
        return cls(
            channels,
            np.concatenate([part.aligned(channels) for part in parts]),
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.devices for part in parts]),
            np.concatenate([part.zones for part in parts]),
            frozenset.intersection(*(part.offline for part in parts)),
        )

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, rows: slice | Ints | Flags) -> ScanTable:
        columns = self.levels[rows], self.times[rows], self.devices[rows], self.zones[rows]
        return ScanTable(self.channels, *columns, self.offline)

    def __iter__(self) -> Iterator[Scan]:
        rows = zip(self.levels, self.times.tolist(), self.devices, self.zones, strict=True)
        for levels, time, device, zone in rows:
            moment = None if math.isnan(time) else time
            yield Scan(Levels(self.channels, levels), moment, device, zone, self.offline)

    def aligned(self, channels: tuple[str, ...]) -> Floats:
        """The levels with exactly these columns, matched by name. May be a view: do not write."""
        if channels is self.channels:
            return self.levels
        sources, absent = _alignment(self.channels, channels)
        if sources is None:
            return self.levels
        if not self.channels:
            return np.full((len(self), len(channels)), np.nan, dtype=np.float32)
        levels = self.levels.take(sources, axis=1)
        if absent.size:
            levels[:, absent] = np.nan
        return levels

    def heard_channels(self) -> tuple[str, ...]:
        """The channels that some scan heard."""
        columns = np.flatnonzero(~np.isnan(self.levels).all(axis=0))
        return tuple(self.channels[column] for column in columns)

    def with_channels(self, channels: Iterable[str]) -> ScanTable:
        names = _folded(tuple(channels))
        return replace(self, channels=names, levels=self.aligned(names))

    def with_zones(self, zones: Names | str) -> ScanTable:
        return replace(self, zones=np.full(len(self), zones, dtype=object))

    def sorted_by_time(self) -> ScanTable:
        """In time order. A scan without a time stays behind the one before it."""
        return self[time_order(self.times)]

    def rows_by_device(self) -> dict[str, Ints]:
        """Each device's rows, in order."""
        return rows_by_name(self.devices)


def time_order(times: Floats) -> Ints:
    latest_timed = np.maximum.accumulate(np.arange(len(times)) * ~np.isnan(times))
    return np.argsort(np.nan_to_num(times[latest_timed], nan=-np.inf), kind="stable")


def rows_by_name(names: Iterable[str]) -> dict[str, Ints]:
    """The rows at which each name stands, under any of its spellings."""
    column, spelling = list(names), Spellings()
    groups: dict[str, list[int]] = {}
    rows_of = {name: groups.setdefault(spelling(name), []) for name in dict.fromkeys(column)}
    for row, name in enumerate(column):
        rows_of[name].append(row)
    return {name: np.array(rows) for name, rows in groups.items()}


def check_size(scans: int, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise InputError(f"{channels:,} channels is past the limit of {MAX_CHANNELS:,}")
    if scans * channels > MAX_CELLS:
        raise InputError(
            f"{scans:,} scans of {channels:,} channels are past the limit of {MAX_CELLS:,} "
            "levels in memory; use fewer scans or channels"
        )


def respelled(names: Names, spelling: Spellings) -> Names:
    """A column of names in which each has one spelling."""
    spelled = {name: spelling(name) for name in dict.fromkeys(names)}
    return np.array([spelled[name] for name in names], dtype=object)


def _checked(levels: Mapping[str, float]) -> Levels:
    try:
        array = np.fromiter(levels.values(), np.float32, len(levels))
        return Levels(_folded(tuple(levels)), _without_infinities(array))
    except InputError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"a scan's levels must map channel names to numbers: {error}") from None


def _without_infinities(levels: Floats) -> Floats:
    infinite = np.isinf(levels)
    return np.where(infinite, np.float32("nan"), levels) if np.count_nonzero(infinite) else levels


@lru_cache(maxsize=64)
def _folded(channels: tuple[str, ...]) -> tuple[str, ...]:
    check_size(0, len(channels))
    folded = tuple(map(canonical, channels))
    if len(set(folded)) < len(folded):
        twice = next(a for a, b in pairwise(sorted(folded)) if a == b)
        raise InputError(f"channel {twice!r} is named twice; keep one")
    return folded


@lru_cache(maxsize=64)
def _positions(channels: tuple[str, ...]) -> dict[str, int]:
    return {name: index for index, name in enumerate(channels)}


_Alignment = tuple[Ints | None, Ints]
_latest: dict[tuple[int, int], tuple[_Alignment, object]] = {}


def _alignment(have: tuple[str, ...], want: tuple[str, ...]) -> _Alignment:
    """Looked up by identity first: comparing hundreds of names would slow every live scan."""
    if not (found := _latest.get(key := (id(have), id(want)))):
        if len(_latest) >= 256:
            _latest.clear()
        # Holding the tuples keeps their ids from being reused.
        found = _latest[key] = _sources(have, want), (have, want)
    return found[0]


@lru_cache(maxsize=256)
def _sources(have: tuple[str, ...], want: tuple[str, ...]) -> _Alignment:
    """Where each wanted column comes from (None if nothing moves), and which are absent."""
    positions = _positions(have)
    sources = np.array([positions.get(name, -1) for name in want], dtype=np.intp)
    return (None if have == want else sources), np.flatnonzero(sources < 0)
