import copy
import math
import time
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec

from gsmloc_core import InputError, Scan, Scanner, ScanTable
from gsmloc_core.toolkit import Layout, TableSource, Windowed

LONGEST_WAIT = 300.0
"""Recorded seconds. A longer silence, such as a night between two walks, is skipped."""


@dataclass
class Replay(Layout, Scanner):
    """Reads a scan table. The options of `Layout` apply too."""

    target: str = ""
    _: KW_ONLY
    realtime: bool = False
    speed: Annotated[float, msgspec.Meta(gt=0)] | None = None
    """Keep recorded time, this many times faster."""

    fallback: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not self.target:
            raise InputError("replay needs a file, as in replay:walk.csv")
        self.speed = self.speed or (1.0 if self.realtime else None)
        self.live = bool(self.speed) or not Path(self.target).is_file()
        layout = copy.copy(self)
        layout.window = self.window if self.channel_column else None
        self.table = TableSource(self.target, layout)
        if Path(self.target).is_file():
            self.unit = self.table.unit

    def open(self) -> None:
        self.unit = self.table.unit

    def scans(self) -> Iterator[Scan]:
        if self._merges_scans:
            return self._windowed().scans()
        scans = (scan for block in self.table.blocks() for scan in block)
        return _paced(scans, self.speed) if self.speed else scans

    def blocks(self) -> Iterator[ScanTable]:
        if self._merges_scans:
            return self._windowed().blocks()
        return super().blocks() if self.speed else self.table.blocks()

    @property
    def _merges_scans(self) -> bool:
        """The long form has its window in the reader; whole scans have it as any source's do."""
        return bool(self.window) and not self.channel_column

    def _windowed(self) -> Windowed:
        plain = copy.copy(self)
        plain.window = None
        return Windowed(plain, self.window or 0)


def _paced(scans: Iterator[Scan], speed: float) -> Iterator[Scan]:
    """Each scan when it is due. Scans without times come a second apart."""
    due, latest = time.monotonic(), math.nan
    for count, scan in enumerate(scans):
        moment = count if scan.time is None else scan.time
        step = moment - latest
        if 0 < step <= LONGEST_WAIT:
            due += step / speed
            time.sleep(max(0.0, due - time.monotonic()))
        if not -LONGEST_WAIT <= step <= 0:
            latest = moment
        yield scan
