"""A survey that is written while it is taken: a JSON line a scan, on disk at once.

A line is either `{"channels": [...]}`, which names the levels of the lines below it, or
`[time, device, zone, [levels]]`.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gsmloc_core.basics.atomic import sync_folder
from gsmloc_core.data.scans import ScanTable

_Row = tuple[float | None, str, str, list[float | None]]


class _Channels(msgspec.Struct):
    channels: tuple[str, ...]


class Journal:
    """Appends scans to a new survey. When `append` returns, they would survive a power cut."""

    def __init__(self, path: Path, register: Callable[[], None]) -> None:
        self.path = path
        self.count = 0
        self._register = register
        self._channels: tuple[str, ...] | None = None
        self._size = 0

    def append(self, scans: ScanTable) -> None:
        if not len(scans):
            return
        lines: list[object] = (
            [] if scans.channels == self._channels else [_Channels(scans.channels)]
        )
        # Through text, so that -77.2 does not become -77.19999694824219.
        levels = scans.levels.astype(str).astype(float).tolist()
        lines += zip(scans.times.tolist(), scans.devices, scans.zones, levels, strict=True)
        content = msgspec.json.Encoder().encode_lines(lines)
        self.path.parent.mkdir(exist_ok=True)
        # Opened anew each time, so that a survey removed meanwhile is an error, not a silent loss.
        with self.path.open("r+b" if self.count else "wb") as file:
            file.truncate(file.seek(self._size))  # whatever a failed write left
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if not self.count:
            sync_folder(self.path.parent)
            self._register()
        self._size += len(content)
        self._channels = scans.channels
        self.count += len(scans)


def read_journal(content: bytes) -> ScanTable:
    """The scans of a journal. A last line that a kill cut short is left out."""
    decoder = msgspec.json.Decoder(_Channels | _Row)
    lines = decoder.decode_lines(content[: content.rfind(b"\n") + 1])
    tables = []
    channels: tuple[str, ...] = ()
    for is_heading, group in groupby(lines, lambda line: isinstance(line, _Channels)):
        run: list[Any] = list(group)
        if is_heading:
            channels = run[-1].channels
        else:
            times, devices, zones, levels = zip(*run, strict=True)
            seconds = [math.nan if time is None else time for time in times]
            tables.append(ScanTable.of(channels, np.array(levels, float), seconds, devices, zones))
    return ScanTable.concat(tables)
