"""Text from files and pipes, for every reader in the project."""

import gzip
import os
import queue
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import webencodings

from gsmloc_core.basics.errors import InputError, first_line
from gsmloc_core.basics.sheets import SPREADSHEETS, sheet_as_text

STDIN = "-"
FIRST_READ = 1 << 20
LARGEST_READ = 1 << 23
MAX_LINE = 1 << 22
FOLLOW_PAUSE = 0.1


def text_blocks(
    source: str | Path, encoding: str = "utf-8", *, errors: str = "strict", follow: bool = False
) -> Iterator[str]:
    """Runs of whole lines from a file, its `.gz`, a spreadsheet or `-`, as soon as they arrive.

    Lines end in "\\n"; only a last line that the file left open does not. A byte-order mark
    overrides `encoding`. With `follow`, wait for a file to grow, and give "" on catching up.
    """
    if Path(source).suffix.lower() in SPREADSHEETS:
        yield sheet_as_text(Path(source))
        return
    if webencodings.lookup(encoding) is None:
        raise InputError(f"unknown encoding {encoding!r}; try utf-8 or windows-1252")
    decoder = webencodings.IncrementalDecoder(encoding, errors)
    rest = ""
    try:
        for chunk in _chunks(source, follow):
            if chunk is None:
                yield ""
                continue
            text = rest + decoder.decode(chunk)
            if "\r" in text:
                # A final CR may be the first half of CR LF.
                body = text.rstrip("\r")
                text = _unix_lines(body) + text[len(body) :]
            end = text.rfind("\n") + 1
            rest = text[end:]
            if len(rest) > MAX_LINE:
                raise InputError(f"{source}: a line is past the limit of {MAX_LINE:,} characters")
            if end:
                yield text[:end]
        rest += decoder.decode(b"", final=True)
    except UnicodeError:
        raise InputError(
            f"{source} is not {encoding} text; save it as UTF-8, "
            "or give the option encoding (such as windows-1252)"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{source}: damaged gzip ({first_line(error)}); copy it again") from None
    if rest:
        yield _unix_lines(rest)


def text_lines(source: str | Path, encoding: str = "utf-8") -> Iterator[str]:
    """The same text line by line, each with its "\\n" if it had one."""
    for block in text_blocks(source, encoding):
        *lines, rest = block.split("\n")
        yield from (line + "\n" for line in lines)
        if rest:
            yield rest


def _unix_lines(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _chunks(source: str | Path, follow: bool) -> Iterator[bytes | None]:
    if source == STDIN:
        yield from _arrivals(sys.stdin.buffer)
        return
    path = Path(source)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if not path.is_file():
            yield from _arrivals(file)  # type: ignore[arg-type]
            return
        yield file.read(FIRST_READ)
        while True:
            while chunk := file.read(LARGEST_READ):
                yield chunk
            if not follow:
                return
            yield None
            time.sleep(FOLLOW_PAUSE)
            now, opened = path.stat(), os.fstat(file.fileno())
            if not os.path.samestat(now, opened) or now.st_size < os.lseek(file.fileno(), 0, 1):
                raise InputError(f"{source} was replaced while it was followed; start again")


def _arrivals(pipe: BinaryIO) -> Iterator[bytes]:
    """All that a pipe has delivered so far: one line from a receiver, megabytes from `cat`."""
    descriptor = pipe.fileno()
    arrived: queue.Queue[bytes | OSError] = queue.Queue(maxsize=64)

    def pump() -> None:
        try:
            while chunk := os.read(descriptor, 1 << 16):
                arrived.put(chunk)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        try:
            # An endless wait would be deaf to Ctrl-C: polars has interrupted calls restart.
            first = arrived.get(timeout=0.2)
        except queue.Empty:
            continue
        waiting = [first, *(arrived.get() for _ in range(arrived.qsize()))]
        yield b"".join(chunk for chunk in waiting if isinstance(chunk, bytes))
        if isinstance(waiting[-1], OSError):
            raise waiting[-1]
        if not waiting[-1]:
            return
