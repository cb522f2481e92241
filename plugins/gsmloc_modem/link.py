"""Lines of text over a port that can go away at any moment."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, Protocol

from gsmloc_core import InputError
from gsmloc_modem.errors import LinkError

POLL = 0.01
"""Seconds for which a port's `read` waits."""
MAX_LINE = 1 << 16


class Port(Protocol):
    """Bytes in both directions. Any failure is an OSError."""

    name: str

    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


class LoggedPort:
    """Copies all that a modem sends to a file, as a terminal program would."""

    def __init__(self, opener: Callable[[], Port], file: BinaryIO) -> None:
        self._port, self._file = opener(), file
        self.name = self._port.name

    def read(self) -> bytes:
        data = self._port.read()
        try:
            self._file.write(data)
        except OSError as error:
            raise InputError(f"cannot write the modem's log ({error.strerror})") from error
        return data

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def close(self) -> None:
        self._port.close()


class Link:
    def __init__(self, port: Port | None = None) -> None:
        self.name = port.name if port else "the modem"
        self.heard = False
        """Set by any byte that arrives."""
        self._port = port
        self._after_cr = False
        self._lines: deque[str] = deque()
        self._rest = ""

    @property
    def connected(self) -> bool:
        return self._port is not None

    def write(self, command: str) -> None:
        with self._using() as port:
            port.write(command.encode("ascii") + b"\r")

    def next_line(self, deadline: float) -> str | None:
        """None once `time.monotonic` has passed the deadline."""
        while not self._lines and time.monotonic() < deadline:
            self._receive()
        return self._lines.popleft() if self._lines else None

    def drain(self, quiet: float, limit: float) -> None:
        """Discard input until there is none for `quiet` seconds, or for `limit` seconds at most."""
        start = latest = time.monotonic()
        while time.monotonic() - start < limit:
            if self._receive():
                latest = time.monotonic()
            elif time.monotonic() - latest >= quiet:
                break
        self._lines.clear()
        self._rest = ""

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            with suppress(OSError):
                port.close()

    def _receive(self) -> bool:
        with self._using() as port:
            data = port.read()
        if not data:
            return False
        # An echo ends in a lone CR, so a line cannot wait to see whether an LF follows.
        text = data.decode("latin-1").removeprefix("\n" if self._after_cr else "")
        self.heard, self._after_cr = True, data.endswith(b"\r")
        *lines, self._rest = re.split(r"\r\n|\r|\n", self._rest + text)
        self._lines.extend(lines)
        if len(self._rest) > MAX_LINE:
            self._lines.append(self._rest)
            self._rest = ""
        return True

    @contextmanager
    def _using(self) -> Iterator[Port]:
        if self._port is None:
            raise LinkError(f"{self.name} is not connected; open the scanner in a `with` block")
        try:
            yield self._port
        except OSError as error:
            self.close()
            raise LinkError(
                f"lost {self.name}; check the cable, "
                "and that no other program (such as ModemManager) uses the port"
            ) from error
