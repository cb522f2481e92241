"""Live recordings: each block is on disk as it comes, and an earlier recording is continued.

Parquet is readable only once it is closed. So a live `NAME.parquet` collects its rows in the text
table `NAME.parquet.live.csv`, its journal, and takes them in when the recording ends.
"""

from __future__ import annotations

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gsmloc_core.basics.atomic import replacing, sync_folder
from gsmloc_core.basics.errors import InputError
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.tables.write_parquet import parquet_kind, parquet_table
from gsmloc_core.tables.write_text import (
    TextTable,
    continuing,
    join_headers,
    text_blocks_as_written,
    text_kind,
)
from gsmloc_core.tables.written import Kind, is_parquet

log = logging.getLogger("gsmloc")


def kind_held(path: Path) -> Kind | None:
    """What a file holds, or None if it holds nothing. It must be a table that gsmloc wrote."""
    for file in [_merged(path), path, _journal(path)] if is_parquet(path) else [path]:
        if file.is_file() and file.stat().st_size:
            try:
                kind = parquet_kind(file) if is_parquet(file) else text_kind(file)
            except ValueError:
                raise InputError(
                    f"{file} exists, and is not a table as gsmloc writes them; name a new file"
                ) from None
            if kind:
                return kind
    return None


@contextmanager
def recording(path: Path, kind: Kind) -> Iterator[Callable[[ScanTable], None]]:
    """A function that adds a block to a file. What it took is kept, whatever ends the block."""
    path.open("ab").close()
    with _locked(path):
        if held := kind_held(path):
            if held != kind:
                raise InputError(f"{path} holds {held}, not {kind}; name a new file")
            log.info("continuing %s", path)
        text = _begin_journal(path, kind, fresh=not held) if is_parquet(path) else path
        with ExitStack() as finish, continuing(text, kind) as table:
            if is_parquet(path):
                finish.callback(_merge_journal, path, kind)
            else:
                finish.callback(finish_text, table, path, path)
            yield table.write


@contextmanager
def superseding(path: Path) -> Iterator[Path]:
    """Like `replacing`, for a file that a recording may have written, or be writing."""
    with ExitStack() as stack:
        if _lock(path).exists():
            stack.enter_context(_locked(path))
        with replacing(path) as scratch:
            yield scratch
        if is_parquet(path):
            _journal(path).unlink(missing_ok=True)
            _merged(path).unlink(missing_ok=True)


def finish_text(table: TextTable, file: Path, name: Path) -> None:
    if table.headers > 1 and not join_headers(file):
        log.info("%s has a new header wherever its channels change, which gsmloc reads", name)


def unmerged_scans(path: Path) -> Iterator[ScanTable]:
    """The scans that follow a Parquet file's own, while it is recorded or after a kill."""
    if not is_parquet(path):
        return
    if _journal(path).is_file():
        log.info("the recording %s has not ended, so %s is read too", path, _journal(path).name)
        yield from text_blocks_as_written(_journal(path))
    elif _merged(path).is_file():
        log.warning("%s lacks its last run; the whole recording is %s", path, _merged(path))


def _begin_journal(path: Path, kind: Kind, *, fresh: bool) -> Path:
    _put_merged_in_place(path)
    if fresh:
        with replacing(path) as scratch, parquet_table(path) as table:
            table.finish(scratch, kind)
    _journal(path).touch()
    shutil.copymode(path, _journal(path))
    return _journal(path)


def _merge_journal(path: Path, kind: Kind) -> None:
    if _journal(path).stat().st_size:
        with replacing(_merged(path)) as scratch, parquet_table(path) as table:
            table.include(path)
            for block in text_blocks_as_written(_journal(path)):
                table.write(block)
            table.finish(scratch, kind)
    _journal(path).unlink()
    _put_merged_in_place(path)


def _put_merged_in_place(path: Path) -> None:
    """The merged file has a name of its own first, so that no kill loses or doubles a row."""
    if _merged(path).is_file():
        _journal(path).unlink(missing_ok=True)
        shutil.copymode(path, _merged(path))
        _merged(path).replace(path.resolve())
        sync_folder(path.resolve().parent)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        held = FileLock(_lock(path)).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another gsmloc is writing {path}; stop it, or name a new file") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                _lock(path).unlink()


def _journal(path: Path) -> Path:
    return _beside(path, "{}.live.csv")


def _merged(path: Path) -> Path:
    return _beside(path, ".merged.{}")


def _lock(path: Path) -> Path:
    return _beside(path, ".{}.lock")


def _beside(path: Path, pattern: str) -> Path:
    path = path.resolve()
    return path.with_name(pattern.format(path.name))
