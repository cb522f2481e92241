"""Writes that either happen whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path`, on disk, if the block succeeds."""
    path = path.resolve()
    with _scratch(path, os.urandom(4).hex()) as scratch:
        yield scratch
        _sync(scratch, path)
        scratch.replace(path)
        sync_folder(path.parent)


@contextmanager
def staging(path: Path, token: str) -> Iterator[Path]:
    """The same, but the file stays beside `path`, as `.TOKEN.part.NAME`, to be renamed later."""
    path = path.resolve()
    with _scratch(path, token) as scratch:
        yield scratch
        _sync(scratch, path)


@contextmanager
def _scratch(path: Path, token: str) -> Iterator[Path]:
    scratch = path.with_name(f".{token}.part.{path.name}")
    try:
        yield scratch
    except BaseException as error:
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(scratch)):
            error.filename = str(path)
        scratch.unlink(missing_ok=True)
        raise


def _sync(scratch: Path, path: Path) -> None:
    with scratch.open("rb+") as file:
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):
        scratch.chmod(path.stat().st_mode)


def sync_folder(folder: Path) -> None:
    """Make a new or renamed file survive a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
