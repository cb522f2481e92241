"""The processes of one server. Each takes any request, and has the right one do its work.

A device's tracker lives in one worker. The first also gathers readings, takes surveys and trains.
"""

from __future__ import annotations

import asyncio
import io
import pickle
import socket
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np
from litestar.types import ASGIApp

from gsmloc_core import ScanTable
from gsmloc_core.toolkit import Floats, canonical
from gsmloc_server.live.server import Server
from gsmloc_server.refusal import Refusal

FIRST = 0

P = ParamSpec("P")
T = TypeVar("T")
Channel = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Worker:
    """This process. Calls are pickled, so `addresses` are sockets in a folder closed to others."""

    app: ASGIApp

    def __init__(
        self, server: Server, inbox: socket.socket | None = None, addresses: Sequence[str] = ()
    ) -> None:
        self.server = server
        self.number = addresses.index(inbox.getsockname()) if inbox else FIRST
        self.count = len(addresses) or 1
        self._inbox = inbox
        self._addresses = addresses
        self._idle: dict[int, list[Channel]] = defaultdict(list)

    def owner(self, device: str) -> int:
        return zlib.crc32(canonical(device).encode()) % self.count

    async def call(
        self,
        worker: int,
        function: Callable[Concatenate[Worker, P], Awaitable[T]],
        *arguments: P.args,
        **options: P.kwargs,
    ) -> T:
        """Run a module's function in that worker."""
        if worker == self.number:
            return await function(self, *arguments, **options)
        idle, address = self._idle[worker], self._addresses[worker]
        try:
            reader, writer = idle.pop() if idle else await asyncio.open_unix_connection(address)
            _write(writer, (function, arguments, options))
            result = await _read(reader)
        except (OSError, EOFError, RuntimeError):  # uvloop's error for a closed connection
            raise Refusal(503, "the server is stopping; try again") from None
        idle.append((reader, writer))
        if isinstance(result, Refusal):
            raise result
        return cast(T, result)

    async def call_all(self, function: Callable[[Worker], Awaitable[T]]) -> list[T]:
        return await asyncio.gather(*(self.call(each, function) for each in range(self.count)))

    @asynccontextmanager
    async def answering(self, app: object) -> AsyncIterator[None]:
        """Part of the application's lifespan."""
        inbox = self._inbox and await asyncio.start_unix_server(
            self._answer, sock=self._inbox, backlog=socket.SOMAXCONN
        )
        # Otherwise the one that starts first would take every client's connection, and keep it.
        with suppress(Refusal):
            await self.call_all(_started)
        yield
        if inbox:
            inbox.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, RuntimeError, asyncio.CancelledError):
            while True:
                function, arguments, options = await _read(reader)
                try:
                    result = await function(self, *arguments, **options)
                except Exception as error:
                    result = Refusal.of(error)
                _write(writer, result)
        writer.close()


async def _started(worker: Worker) -> None:
    """A call returns once that worker answers."""


def _write(writer: asyncio.StreamWriter, message: object) -> None:
    _Pickler(content := io.BytesIO()).dump(message)
    writer.write(content.tell().to_bytes(4) + content.getvalue())


class _Pickler(pickle.Pickler):
    """Hundreds of channels travel as one string, and come back as a tuple that the engine knows."""

    def reducer_override(self, scans: Any) -> Any:
        if type(scans) is not ScanTable:
            return NotImplemented
        columns = scans.times.tolist(), scans.devices.tolist(), scans.zones.tolist()
        return _scans, ("\n".join(scans.channels), scans.offline, scans.levels, *columns)


def _scans(lines: str, offline: frozenset[str], levels: Floats, *columns: list[Any]) -> ScanTable:
    times, devices, zones = map(np.array, columns, (float, object, object))
    return ScanTable(_channels(lines), levels, times, devices, zones, offline)


@lru_cache(maxsize=64)
def _channels(lines: str) -> tuple[str, ...]:
    names = lines.splitlines()
    return ScanTable.of(names, np.empty((0, len(names)))).channels


async def _read(reader: asyncio.StreamReader) -> Any:
    return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(4))))
