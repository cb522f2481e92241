"""A survey that is written while it is taken: a JSON line a scan, on disk at once.

A line is `["CRC",RECORD]`; in format 1 it is the record alone. The record `{"channels": [...]}`
names the levels of the records `[time, device, zone, [levels]]` below it. Their CRC-32 continues
from that line's, so a damaged scan can be deleted, but none is ever read under the wrong names.
"""

from __future__ import annotations

import io
import os
import zlib
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from pathlib import Path

import msgspec
import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.basics.errors import InputError
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.data.sparse import SparseScans, is_wasteful
from gsmloc_core.data.zones import MAX_ZONES, ZoneGraph
from gsmloc_core.site.index import Survey
from gsmloc_core.tables.times import LATEST

ROWS_AT_ONCE = 1_024

_Row = tuple[float | None, str, str, list[float | None]]


class _Heading(msgspec.Struct, omit_defaults=True):
    channels: tuple[str, ...]
    survey: Survey | None = None
    """On the first line: the entry in the index, from which a lost index can be made again."""


class Journal:
    """Appends scans to a new survey. When `append` returns, they would survive a power cut."""

    def __init__(self, path: Path, survey: Survey, create: Callable[[bytes], None]) -> None:
        self.path = path
        self.count = 0
        self._survey = survey
        self._create = create
        self._channels: tuple[str, ...] | None = None
        self._size = self._crc = 0
        self._zones: set[str] = set()

    def append(self, scans: ScanTable) -> None:
        if not len(scans):
            return
        check_storable(scans.times, zones := self._zones.union(scans.zones))
        channels, crc, lines = self._channels, self._crc, list[bytes]()
        for part in _compact(scans):
            if part.channels != channels:
                entry = self._survey if channels is None else None
                heading = msgspec.json.encode(_Heading(part.channels, entry))
                channels, crc = part.channels, zlib.crc32(heading)
                lines.append(_line(heading, 0))
            # Through text, so that -77.2 does not become -77.19999694824219.
            levels = part.levels.astype(str).astype(float).tolist()
            rows = zip(part.times.tolist(), part.devices, part.zones, levels, strict=True)
            lines += (_line(msgspec.json.encode(row), crc) for row in rows)
        content = b"\n".join(lines) + b"\n"
        if self.count:
            self._write(content)
        else:
            self._create(content)
        self._size += len(content)
        self._channels, self._crc, self._zones = channels, crc, zones
        self.count += len(scans)

    def _write(self, content: bytes) -> None:
        try:
            # Opened anew each time, so that a survey removed meanwhile is an error, not a loss.
            with self.path.open("r+b") as file:
                file.truncate(file.seek(self._size))  # whatever an interrupted write left
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except FileNotFoundError:
            raise
        except OSError as error:
            os.truncate(self.path, self._size)  # or scans that were refused would be there in part
            error.filename = str(self.path)
            raise


def check_storable(times: Floats, zones: set[str]) -> None:
    """Refuse a survey that later commands could not use."""
    if len(zones) > MAX_ZONES:
        ZoneGraph(zones - {""})  # raises, unless they are spellings of fewer
    if (np.abs(times) > LATEST).any():
        raise InputError("a scan's time is past the year 9999; give times in Unix seconds")


def read_journal(content: bytes) -> SparseScans:
    """The scans of a journal. A last line that a kill cut short is left out."""
    return SparseScans.concat(_tables(_records(content)))


def stored_entry(content: bytes) -> Survey | None:
    """The entry that the survey had when it was added. Journals of format 1 hold none."""
    first = next(_records(content), None)
    return first.survey if isinstance(first, _Heading) else None


def _compact(scans: ScanTable) -> Iterator[ScanTable]:
    """The table, or if it is mostly empty, each scan with the channels that it heard."""
    heard = ~np.isnan(scans.levels)
    if not is_wasteful(len(scans), len(scans.channels), int(np.count_nonzero(heard))):
        yield scans
        return
    for row, columns in enumerate(map(np.flatnonzero, heard)):
        scan = scans[row : row + 1]
        channels = tuple(scans.channels[column] for column in columns)
        yield ScanTable(channels, scan.levels[:, columns], scan.times, scan.devices, scan.zones)


def _line(record: bytes, crc: int) -> bytes:
    return b'["%08x",%b]' % (zlib.crc32(record, crc), record)


def _records(content: bytes) -> Iterator[_Heading | _Row]:
    decoder = msgspec.json.Decoder(_Heading | _Row)
    checked, crc = not content.startswith(b"{"), 0
    for number, line in enumerate(io.BytesIO(content), 1):
        record, ended = line.rstrip(b"\r\n"), line.endswith(b"\n")
        if checked:
            # The last byte of a whole line is its line end, even if that is what was damaged.
            line = record if ended else line[:-1]
            record = line[12:-1]
            start = 0 if record.startswith(b"{") else crc
            if line != _line(record, start):
                if not ended:
                    return
                raise ValueError(f"line {number} fails its checksum")
            crc = zlib.crc32(record) if record.startswith(b"{") else crc
        if checked or ended:
            yield decoder.decode(record)


def _tables(records: Iterator[_Heading | _Row]) -> Iterator[ScanTable]:
    channels: tuple[str, ...] = ()
    for _, run in groupby(records, type):
        while chunk := list(islice(run, ROWS_AT_ONCE)):
            if isinstance(chunk[-1], _Heading):
                channels = chunk[-1].channels
                continue
            times, devices, zones, levels = zip(*chunk, strict=True)
            yield ScanTable.of(
                channels, np.array(levels, float), np.array(times, float), devices, zones
            )
