"""An imported survey's file: Parquet, with a row a scan.

After `time`, `device` and `zone` comes a column for each channel or, where most of those would be
empty, two columns of lists: the `channels` that the scan heard, and their `levels`.
"""

from __future__ import annotations

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from gsmloc_core.basics.errors import first_line
from gsmloc_core.basics.names import canonical, natural_key
from gsmloc_core.data.sparse import SparseScans
from gsmloc_core.site.index import Survey
from gsmloc_core.tables.layout import UNIT_KEY
from gsmloc_core.tables.written import ROLES

ENTRY_KEY = "gsmloc.survey"
ROWS_A_GROUP = 16_384


def encode_scans(scans: SparseScans, survey: Survey) -> bytes:
    """The file also holds its entry in the index, from which a lost index can be made again."""
    from gsmloc_core.tables.parquet import frame_of

    wide = scans.channels and not scans.is_wasteful and {"", *ROLES}.isdisjoint(scans.channels)
    frame = frame_of(scans.dense() if wide else scans)
    metadata = {ENTRY_KEY: msgspec.json.encode(survey).decode()}
    metadata |= {UNIT_KEY: survey.unit} if survey.unit else {}
    buffer = io.BytesIO()
    frame.write_parquet(buffer, row_group_size=ROWS_A_GROUP, metadata=metadata)
    return buffer.getvalue()


def decode_scans(content: bytes) -> SparseScans:
    import polars as pl

    from gsmloc_core.tables.parquet import scans_of

    with _reading():
        return scans_of(pl.read_parquet(content))


def stored_entry(content: bytes) -> Survey | None:
    """The entry that the survey had when it was added. Files of format 1 hold none."""
    import polars as pl

    with _reading():
        entry = pl.read_parquet_metadata(content).get(ENTRY_KEY)
    return msgspec.json.decode(entry, type=Survey) if entry else None


def content_digest(scans: SparseScans) -> str:
    """The same for the same scans, whatever the file's format or its order of rows and columns."""
    heard = np.flatnonzero(scans.heard()).tolist()
    key = natural_key if _had_room(len(scans), len(heard)) else str  # which is far quicker
    scans = scans.with_columns(sorted(heard, key=lambda at: key(scans.channels[at])))
    rows = sorted(
        hashlib.blake2b(f"{moment:.6f} {canonical(device)}".encode() + row).digest()
        for moment, device, row in zip(scans.times, scans.devices, _rows(scans), strict=True)
    )
    return hashlib.sha256(msgspec.json.encode(scans.channels) + b"".join(rows)).hexdigest()


def source_digest(origin: Path, scans: SparseScans) -> str:
    with origin.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    for row in _rows(scans, not_heard=np.nan):
        digest.update(row)
    return digest.hexdigest()


def _rows(scans: SparseScans, not_heard: float = np.inf) -> Iterator[bytes]:
    """Each scan's levels as bytes: over all channels, as in format 1, wherever that had room."""
    if _had_room(len(scans), len(scans.channels)):
        return (row.tobytes() for part in scans.slices() for row in part.matrix(not_heard))
    order = np.lexsort((scans.columns, scans.rows()))
    readings = np.column_stack([scans.columns[order], scans.levels[order].view(np.int32)])
    return (readings[start:end].tobytes() for start, end in pairwise(scans.starts.tolist()))


def _had_room(scans: int, channels: int) -> bool:
    """Whether format 1 could store such a survey. Stored digests depend on these limits."""
    return channels <= 50_000 and scans * channels <= 1_000_000_000


@contextmanager
def _reading() -> Iterator[None]:
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ValueError(first_line(error)) from error
