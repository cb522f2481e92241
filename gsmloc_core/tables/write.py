"""Writes scans and estimates as tables, block by block."""

from __future__ import annotations

import csv
import gzip
import io
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from gsmloc_core.basics.arrays import Floats, Names
from gsmloc_core.basics.atomic import replacing
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.sheets import SPREADSHEETS
from gsmloc_core.basics.text import STDIN
from gsmloc_core.data.estimates import Estimates
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.tables.formulas import guarded
from gsmloc_core.tables.layout import Layout
from gsmloc_core.tables.read import PARQUET, read_blocks
from gsmloc_core.tables.times import format_times

ROWS_A_GROUP = 4_096


class _Writer:
    """Frames to a file, or to standard output for `-`. The name's ending picks the format.

    The file appears, whole, when the `with` block ends well. With `live`, text is on disk as it
    comes, and what was written is kept whatever ends the block.
    """

    def __init__(self, target: str | Path = STDIN, *, live: bool = False) -> None:
        self.path = None if target == STDIN else Path(target)
        self.live = live
        name = str(target).lower()
        if name.endswith(SPREADSHEETS):
            raise InputError(f"cannot write {target}; choose .csv, .tsv, their .gz, or .parquet")
        self._parquet = name.endswith(PARQUET)
        self._separator = "\t" if name.endswith((".tsv", ".tsv.gz")) else ","
        self._columns: list[str] = []
        self._waiting: list[pl.DataFrame] = []
        self._parts: list[Path] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._file: Any = sys.stdout.buffer
            if path := self.path:
                direct = self.live or (path.exists() and not path.is_file())
                self._written = path if direct else stack.enter_context(replacing(path))
                self._file = stack.enter_context(self._written.open("wb"))
                if path.suffix.lower() == ".gz":
                    self._file = stack.enter_context(gzip.GzipFile("", "wb", 4, self._file, 0))
                if self._parquet:
                    spool = tempfile.TemporaryDirectory(prefix=".parts.", dir=path.parent)
                    self._spool = Path(stack.enter_context(spool))
                    stack.push(self._join_parts)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def _write(self, times: Floats, names: dict[str, Names], numbers: pl.DataFrame) -> None:
        if self._parquet:
            time = (pl.Series("time", times, nan_to_null=True) * 1e6).round().cast(pl.Int64)
            columns = [time.cast(pl.Datetime("us", "UTC"))]
        else:
            columns = [_text("time", format_times(times))]
        for role, column in names.items():
            safe = {name: name if self._parquet else guarded(name) for name in set(column)}
            columns.append(_text(role, [safe[name] for name in column]))
        frame = pl.DataFrame(columns).hstack(numbers)
        if self._parquet:
            self._waiting.append(frame)
            if sum(map(len, self._waiting)) >= ROWS_A_GROUP:
                self._spill()
            return
        if frame.columns != self._columns:
            self._columns = frame.columns
            header = io.StringIO()
            line = csv.writer(header, delimiter=self._separator, lineterminator="\n")
            line.writerow(map(guarded, self._columns))
            self._file.write(header.getvalue().encode())
        text = frame.write_csv(include_header=False, separator=self._separator)
        self._file.write(text.encode())
        self._file.flush()

    def _spill(self) -> None:
        self._parts.append(self._spool / f"{len(self._parts)}.parquet")
        pl.concat(self._waiting, how="diagonal").write_parquet(self._parts[-1])
        self._waiting = []

    def _join_parts(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._waiting:
            self._spill()
        if self._parts and (self.live or not failure):
            parts = [pl.scan_parquet(part, glob=False) for part in self._parts]
            pl.concat(parts, how="diagonal").sink_parquet(self._file, row_group_size=ROWS_A_GROUP)


class TableWriter(_Writer):
    """Writes a scan table. A channel may first appear at any scan."""

    _channels: tuple[str, ...] = ()
    _widened = False

    def write(self, scans: ScanTable) -> None:
        channels = tuple(dict.fromkeys(self._channels + scans.channels))
        self._widened |= bool(self._columns) and channels != self._channels
        self._channels = channels
        if clash := {"time", "device", "zone"}.intersection(channels):
            raise InputError(f"a channel cannot be called {min(clash)!r}; rename it")
        levels = scans.aligned(channels)
        numbers = pl.DataFrame(levels, list(channels), orient="row", nan_to_null=True)
        if not self._parquet and not (np.abs(levels - np.round(levels)) > 0).any():
            numbers = numbers.cast(pl.Int32, strict=False)
        self._write(scans.times, {"device": scans.devices, "zone": scans.zones}, numbers)

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        # New channels came under a new header, which we can read but other programs cannot.
        if self._widened and self.path and self.path.is_file() and (self.live or not exception[0]):
            with TableWriter(self.path) as writer:
                for scans in read_blocks(self.path, Layout(not_heard=("none",))):
                    writer.write(scans.with_channels(self._channels))


class EstimateWriter(_Writer):
    """Writes `time,device,zone,confidence`, with an empty zone for "unknown"."""

    def write(self, estimates: Estimates) -> None:
        confidence = pl.DataFrame({"confidence": estimates.confidence.astype(float).round(4)})
        names = {"device": estimates.devices, "zone": estimates.zones}
        self._write(estimates.times, names, confidence)


def write_table(scans: ScanTable, target: str | Path) -> None:
    with TableWriter(target) as writer:
        for start in range(0, max(len(scans), 1), ROWS_A_GROUP):
            writer.write(scans[start : start + ROWS_A_GROUP])


def _text(name: str, cells: list[str]) -> pl.Series:
    return pl.Series(name, [cell or None for cell in cells], dtype=pl.String)
