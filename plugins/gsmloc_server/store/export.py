"""Visits as a CSV or Parquet file, written a page at a time."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from gsmloc_core import InputError
from gsmloc_core.toolkit import guarded, replacing
from gsmloc_server.store.records import Visit

_GIVEN = {"device": pl.String, "zone": pl.String, "start": pl.Float64, "end": pl.Float64}
_COLUMNS = [*_GIVEN, "seconds"]


def export(pages: Iterable[list[Visit]], path: Path) -> int:
    """How many visits were written. The path `-` is CSV on standard output."""
    frames = map(_frame, pages)
    if str(path) == "-":
        return _write_csv(frames, sys.stdout.buffer)
    kind = path.suffix.lower()
    if kind not in (".csv", ".parquet"):
        raise InputError(f"cannot tell the format of {path}; end its name in .csv or .parquet")
    if path.exists() and not _is_replaceable(path, kind):
        raise InputError(
            f"{path} exists, and is not a history as gsmloc writes it; name a new file"
        )
    with replacing(path) as scratch:
        scratch.touch(0o600)
        with scratch.open("wb") as file:
            if kind == ".csv":
                return _write_csv(frames, file)
            return _write_parquet(frames, file, scratch.parent)


def _frame(visits: list[Visit]) -> pl.DataFrame:
    micros = (pl.col("start", "end") * 1e6).round().cast(pl.Int64)
    frame = pl.DataFrame([tuple(visit) for visit in visits], _GIVEN, orient="row")
    return frame.with_columns(micros).with_columns(
        pl.col("start", "end").cast(pl.Datetime("us", "UTC")),
        seconds=(pl.col("end") - pl.col("start")) / 1e6,
    )


def _write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> int:
    count = 0
    for number, frame in enumerate(frames):
        names = {*frame["device"].unique(), *frame["zone"].drop_nulls().unique()}
        text = pl.col("device", "zone").replace({name: guarded(name) for name in names})
        rows = frame.with_columns(text).write_csv(
            include_header=not number, datetime_format="%FT%T%.6fZ", float_precision=6
        )
        file.write(rows.encode())
        count += len(frame)
    return count


def _write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO, folder: Path) -> int:
    with TemporaryDirectory(prefix=".", dir=folder) as spill:
        parts: list[Path] = []
        for frame in frames:
            parts.append(Path(spill, f"{len(parts)}.parquet"))
            frame.write_parquet(parts[-1])
        whole = pl.scan_parquet(parts, glob=False, hive_partitioning=False)
        whole.sink_parquet(file)
        return int(whole.select(pl.len()).collect().item())


def _is_replaceable(path: Path, kind: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file, suppress(pl.exceptions.PolarsError):
        if not path.stat().st_size:
            return True
        if kind == ".csv":
            return file.readline(100).rstrip() == ",".join(_COLUMNS).encode()
        return list(pl.read_parquet_schema(file)) == _COLUMNS
    return False
