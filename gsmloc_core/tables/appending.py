"""Adds lines to a text file or its `.gz`, so that the file is whole after every write."""

from __future__ import annotations

import gzip
import io
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gsmloc_core.basics.atomic import replacing
from gsmloc_core.basics.text import MAX_LINE

GZIP_LEVEL = 4

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_LAST_BLOCK = b"\x03\0"


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def compressing(file: io.BufferedIOBase, path: Path) -> Iterator[io.BufferedIOBase]:
    """What to write text to, for a file that is named like `path`."""
    if not _is_gzip(path):
        yield file
        return
    with gzip.GzipFile("", "wb", GZIP_LEVEL, file, 0) as compressed:
        yield compressed


class Ending:
    """Reads a file in runs of whole lines, and then knows how it ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.open_line = b""
        self.cut = False
        """Whether a gzip stream stops before its trailer."""

    def __iter__(self) -> Iterator[bytes]:
        self.open_line = b""
        with gzip.open(self.path) if _is_gzip(self.path) else self.path.open("rb") as file:
            try:
                while chunk := file.read1(1 << 20):
                    lines, newline, self.open_line = (self.open_line + chunk).rpartition(b"\n")
                    if len(self.open_line) > MAX_LINE:
                        raise ValueError("a line has no end")
                    if newline:
                        yield lines + newline
            except EOFError:
                self.cut = True

    def mend(self, last_line: bytes) -> None:
        """Put a whole line, or none, in place of the open one. Read to the end first."""
        if not (self.open_line or self.cut):
            return
        last = last_line and last_line + b"\n"
        if not _is_gzip(self.path):
            with self.path.open("r+b") as file:
                file.seek(-len(self.open_line), os.SEEK_END)
                file.write(last)
                file.truncate()
            return
        with (
            replacing(self.path) as scratch,
            scratch.open("wb") as raw,
            compressing(raw, self.path) as mended,
        ):
            mended.writelines(self)
            mended.write(last)


@contextmanager
def appending(path: Path) -> Iterator[Callable[[bytes], None]]:
    """A function that adds bytes to the end of a file. If it fails, the file is as it was."""
    member, trailer = _GzipMember(), b""

    def append(text: bytes) -> None:
        nonlocal member, trailer
        body, new_trailer = member.encode(text) if _is_gzip(path) else (text, b"")
        start = file.seek(0, os.SEEK_END) - len(trailer)
        try:
            file.seek(start)
            rest = memoryview(body + new_trailer)
            while rest:
                rest = rest[file.write(rest) :]
        except BaseException as error:
            file.truncate(file.seek(start))
            file.write(trailer)
            member, trailer = _GzipMember(), b""  # Later pieces must not build on the lost one.
            if isinstance(error, OSError):
                error.filename = str(path)
            raise
        trailer = new_trailer

    # A plain file is opened to append, so that logrotate may empty it meanwhile.
    with path.open("r+b" if _is_gzip(path) else "ab", buffering=0) as file:
        yield append


class _GzipMember:
    """A gzip stream that is ended after every piece; the next piece overwrites that ending.

    A member for each scan would be as safe, but would hardly be compressed.
    """

    def __init__(self) -> None:
        self._deflate = zlib.compressobj(GZIP_LEVEL, wbits=-zlib.MAX_WBITS)
        self._header, self._checksum, self._size = _GZIP_HEADER, 0, 0

    def encode(self, text: bytes) -> tuple[bytes, bytes]:
        """The compressed piece, and the trailer that ends the stream after it."""
        body = self._header + self._deflate.compress(text) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
        self._header, self._checksum = b"", zlib.crc32(text, self._checksum)
        self._size += len(text)
        return body, _LAST_BLOCK + struct.pack("<II", self._checksum, self._size % 2**32)
