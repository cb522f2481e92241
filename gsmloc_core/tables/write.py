"""Writes scans and estimates as tables, block by block."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.sheets import SPREADSHEETS
from gsmloc_core.basics.text import STDIN
from gsmloc_core.data.estimates import Estimates
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.tables.appending import compressing
from gsmloc_core.tables.recording import finish_text, recording, superseding
from gsmloc_core.tables.write_parquet import ROWS_A_GROUP, parquet_table
from gsmloc_core.tables.write_text import TextTable, separator_of
from gsmloc_core.tables.written import ANSWERS, RELATIVE, ROLES, Kind, is_parquet

Write = Callable[[ScanTable], None]


class _Writer:
    """Blocks to a file, or to standard output for `-`. The name's ending picks the format.

    The file appears, whole, when the `with` block ends well. With `live`, each block is on disk
    as it comes, after the rows that the file had.
    """

    def __init__(self, target: str | Path, live: bool, kind: Kind) -> None:
        self.path = None if target == STDIN else Path(target)
        self.live, self.kind = live, kind
        if str(target).lower().endswith(SPREADSHEETS):
            raise InputError(f"cannot write {target}; choose .csv, .tsv, their .gz, or .parquet")

    def __enter__(self) -> Self:
        if self.path is None or (self.path.exists() and not self.path.is_file()):
            self._table = _stream(self.path, self.kind)
        else:
            self._table = (recording if self.live else _whole)(self.path, self.kind)
        self._write = self._table.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._table.__exit__(*exception)


class TableWriter(_Writer):
    """Writes a scan table. A channel may first appear at any scan. The unit "dB" is stated."""

    def __init__(
        self, target: str | Path = STDIN, *, live: bool = False, unit: str | None = None
    ) -> None:
        super().__init__(target, live, Kind(relative=unit == RELATIVE))

    def write(self, scans: ScanTable) -> None:
        if clash := set(ROLES).intersection(scans.channels):
            raise InputError(f"a channel cannot be called {min(clash)!r}; rename it")
        self._write(scans)


class EstimateWriter(_Writer):
    """Writes `time,device,zone,confidence`, with an empty zone for "unknown"."""

    def __init__(self, target: str | Path = STDIN, *, live: bool = False) -> None:
        super().__init__(target, live, Kind(answers=True))

    def write(self, estimates: Estimates) -> None:
        numbers = estimates.confidence.astype(float).round(4)[:, None]
        self._write(
            ScanTable(ANSWERS, numbers, estimates.times, estimates.devices, estimates.zones)
        )


def write_table(scans: ScanTable, target: str | Path, *, unit: str | None = None) -> None:
    with TableWriter(target, unit=unit) as writer:
        for start in range(0, max(len(scans), 1), ROWS_A_GROUP):
            writer.write(scans[start : start + ROWS_A_GROUP])


@contextmanager
def _whole(path: Path, kind: Kind) -> Iterator[Write]:
    with superseding(path) as scratch:
        if is_parquet(path):
            with _stream(scratch, kind) as write:
                yield write
            return
        with scratch.open("wb") as raw, compressing(raw, path) as file:
            table = TextTable(file.write, separator_of(path), kind)
            yield table.write
        finish_text(table, scratch, path)


@contextmanager
def _stream(path: Path | None, kind: Kind) -> Iterator[Write]:
    """For what is written straight through, such as a pipe."""
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("wb")) if path else sys.stdout.buffer
        if path and is_parquet(path):
            table = stack.enter_context(parquet_table(path))
            yield table.write
            table.finish(file, kind)
            return
        if path:
            file = stack.enter_context(compressing(file, path))

        def put(text: bytes) -> None:
            file.write(text)
            file.flush()

        yield TextTable(put, separator_of(path or ""), kind).write
