"""The emulator's end of a pseudo-terminal or of a loopback socket. Nothing here blocks for long."""

import os
import select
import socket
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from gsmloc_core import InputError

TICK = 0.05


class Wire(ABC):
    address: str
    """What pyserial opens. It stays the same after replugging."""

    @abstractmethod
    def plug(self) -> None: ...

    @abstractmethod
    def unplug(self) -> None: ...

    @abstractmethod
    def read(self) -> bytes: ...

    @abstractmethod
    def write(self, data: bytes) -> int:
        """How many bytes were taken."""


class PtyWire(Wire):
    """Reached through a symbolic link, since the terminal's own name changes with each plugging."""

    def __init__(self, link: Path) -> None:
        self.address = os.path.abspath(link)
        self._ends: tuple[int, ...] = ()

    def plug(self) -> None:
        if sys.platform == "win32":
            raise InputError("Windows has no pseudo-terminals; use --port instead of --link")
        import tty

        # Holding the far end too keeps the terminal alive between clients.
        ends = os.openpty()
        tty.setraw(ends[1])
        os.set_blocking(ends[0], False)
        try:
            os.symlink(os.ttyname(ends[1]), self.address)
        except OSError as error:
            for end in ends:
                os.close(end)
            raise InputError(
                f"cannot create {self.address} ({error.strerror}); give --link a new path"
            ) from error
        self._ends = ends

    def unplug(self) -> None:
        ends, self._ends = self._ends, ()
        if ends:
            Path(self.address).unlink(missing_ok=True)
        for end in ends:
            os.close(end)

    def read(self) -> bytes:
        near = self._ends[0]
        return os.read(near, 4096) if select.select([near], [], [], TICK)[0] else b""

    def write(self, data: bytes) -> int:
        near = self._ends[0]
        try:
            return os.write(near, data) if select.select([], [near], [], TICK)[1] else 0
        except BlockingIOError:
            return 0


class SocketWire(Wire):
    """One client at a time, from this machine only. Port 0 takes any free one."""

    def __init__(self, port: int = 0) -> None:
        self._port = port
        self._listener: socket.socket | None = None
        self._client: socket.socket | None = None

    def plug(self) -> None:
        try:
            self._listener = socket.create_server(("127.0.0.1", self._port))
        except OSError as error:
            raise InputError(f"port {self._port} is not free; give --port another") from error
        self._port = self._listener.getsockname()[1]
        self.address = f"socket://127.0.0.1:{self._port}"

    def unplug(self) -> None:
        if self._listener:
            self._listener.close()
        self._hang_up()

    def read(self) -> bytes:
        awaited = self._client or self._listener
        if awaited is None or not select.select([awaited], [], [], TICK)[0]:
            return b""
        if awaited is self._listener:
            self._client = awaited.accept()[0]
            self._client.settimeout(TICK)
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return b""
        try:
            data = awaited.recv(4096)
        except OSError:
            data = b""
        if not data:
            self._hang_up()
        return data

    def write(self, data: bytes) -> int:
        try:
            return self._client.send(data) if self._client else len(data)
        except TimeoutError:
            return 0
        except OSError:
            self._hang_up()
            return len(data)

    def _hang_up(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()
