"""The thin client behind `gsmloc scan --send`. It needs nothing from the extra `serve`."""

from __future__ import annotations

import http.client
import logging
import os
import re
import socket
import ssl
import threading
from collections import deque
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

import msgspec

from gsmloc_core import GsmlocError, InputError, ScanTable, Sink
from gsmloc_core.toolkit import Address, Unit, first_line
from gsmloc_server import limits
from gsmloc_server.messages import Batch, Estimates, Outcome, Row, SiteState

BACKLOG_CELLS = 10_000_000
"""40 MB: an hour and a half of full-band scans. Past it, `write` waits."""
BACKLOG_SCANS = 50_000
BATCH_CELLS = 100_000
PATIENCE_SECONDS = 60.0
REPLY_SECONDS = 30.0
ABORT_SECONDS = 2.0

T = TypeVar("T")
log = logging.getLogger("gsmloc")


class Sender(Sink[ScanTable]):
    """`http[s]://host[:port][/t/TOKEN][?site=NAME&device=NAME&patience=SECONDS]`

    A thread posts the scans in order, and keeps them while the server is down. A scan's zone is
    never sent. `write` with a full backlog, and leaving the block, fail once the server has taken
    nothing for `patience` seconds.
    """

    def __init__(self, url: str, *, unit: Unit | None = None) -> None:
        super().__init__(url)
        self._address = address = Address(
            url, {"http": 80, "https": 443}, ("site", "device", "patience")
        )
        prefix, _, token = address.path.rstrip("/").partition("/t/")
        token = token or os.environ.get("GSMLOC_TOKEN", "")
        if not re.fullmatch(r"[\w.~-]*", token, re.ASCII):
            raise InputError("a token holds only letters, digits and . _ ~ -; copy it again")
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._api, self._scans_path = f"{quote(prefix, safe='/%')}/api", ""
        self._patience = address.seconds("patience", PATIENCE_SECONDS)
        self._unit = unit
        secure = address.scheme == "https"
        connection = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        self._connection = connection(address.host, address.port, timeout=REPLY_SECONDS)

        self._backlog: deque[ScanTable] = deque()
        self._scans = self._cells = 0
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._failure: Exception | None = None
        self._outage = self._warning = ""

    def open(self) -> None:
        threading.Thread(target=self._deliver, daemon=True).start()

    def write(self, block: ScanTable) -> None:
        size = _batch_size(block)
        for rows in block.rows_by_device().values():
            for start in range(0, len(rows), size):
                part = block[rows[start : start + size]]
                with self._changed:
                    self._wait_until(self._has_room, self._patience)
                    self._backlog.append(part)
                    self._count(part, +1)

    def close(self) -> None:
        self._finish(self._patience)

    def abort(self) -> None:
        told = self._failure is not None  # `write` has raised it, or the run has a greater problem
        try:
            self._finish(ABORT_SECONDS)
        except GsmlocError as error:
            if not told:
                log.warning("%s", error)

    def _finish(self, patience: float) -> None:
        with self._changed:
            try:
                self._wait_until(lambda: not self._scans, patience)
            finally:
                self._closed.set()
                self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._scans < BACKLOG_SCANS and self._cells < BACKLOG_CELLS

    def _count(self, table: ScanTable, sign: int) -> None:
        self._scans += sign * len(table)
        self._cells += sign * table.levels.size
        self._changed.notify_all()

    def _wait_until(self, ready: Callable[[], bool], patience: float) -> None:
        while not (self._failure or ready()):
            if not self._changed.wait(patience):
                self._failure = GsmlocError(
                    f"{self._scans:,} scans were not sent to {self._address} "
                    f"({self._outage or 'no reply'}); check the address, and that the server runs"
                )
        if self._failure:
            raise self._failure

    def _deliver(self) -> None:
        try:
            while table := self._next_batch():
                self._post(table)
                with self._changed:
                    self._count(table, -1)
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()
        finally:
            self._connection.close()

    def _next_batch(self) -> ScanTable | None:
        """The oldest waiting scans that share their device, channels and offline receivers."""
        with self._changed:
            self._changed.wait_for(lambda: self._backlog or self._closed.is_set())
            if self._closed.is_set():
                return None
            parts = [first := self._backlog.popleft()]
            room = _batch_size(first) - len(first)
            while self._backlog and (room := room - len(following := self._backlog[0])) >= 0:
                if _shared(following) != _shared(first):
                    break
                parts.append(self._backlog.popleft())
        return ScanTable.concat(parts)

    def _post(self, table: ScanTable) -> None:
        self._scans_path = self._scans_path or self._find_path()
        device = self._address.options.get("device") or table.devices[0] or socket.gethostname()
        # msgspec writes NaN as null, which is "not heard" and "no time".
        scans = zip(table.levels.tolist(), table.times.tolist(), strict=True)
        rows = [Row(device, levels, moment) for levels, moment in scans]
        channels = list(table.channels)
        batch = Batch(scans=rows, channels=channels, unit=self._unit, offline=table.offline)
        # The device is repeated in the query for a proxy to hash on.
        path = f"{self._scans_path}?device={quote(device, safe='')}"
        warning = self._insist("POST", path, msgspec.json.encode(batch), Estimates).warning
        if warning and not self._warning:
            self._warning = warning
            log.warning("the server cannot place these scans: %s", warning)

    def _find_path(self) -> str:
        """Among several sites the server chooses, unless the URL names one."""
        if not (site := self._address.options.get("site")):
            sites = self._insist("GET", f"{self._api}/sites", None, list[SiteState])
            if len(sites) != 1:
                return f"{self._api}/scans"
            site = sites[0].name
        return f"{self._api}/sites/{quote(site, safe='')}/scans"

    def _insist(self, method: str, path: str, body: bytes | None, reply: type[T]) -> T:
        """Repeat a request until the server answers it."""
        failures = 0
        while True:
            try:
                status, answer = self._request(method, path, body)
                if status < 500 and status != 429:
                    break
                cause = _reason(status, answer)
            except ssl.SSLCertVerificationError as error:
                raise GsmlocError(
                    f"the certificate of {self._address} is not trusted ({error.verify_message}); "
                    "renew it, or name its authority in SSL_CERT_FILE"
                ) from None
            except (OSError, http.client.HTTPException) as error:
                self._connection.close()
                cause = first_line(error)
            # The first failure may be no more than an idle connection that the server closed.
            if failures and not self._outage:
                log.warning("cannot send to %s (%s); keeping the scans", self._address, cause)
            self._outage = cause if failures else ""
            if self._closed.wait(min(0.1 * failures, 2)):
                raise GsmlocError("closed")
            failures += 1
        if self._outage:
            log.info("sending to %s again", self._address)
            self._outage = ""
        if status != 200:
            raise GsmlocError(f"{self._address} refused the scans: {_reason(status, answer)}")
        try:
            return msgspec.json.decode(answer, type=reply)
        except msgspec.DecodeError:
            raise GsmlocError(f"{self._address} is not a gsmloc server; check the URL") from None

    def _request(self, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        self._connection.request(method, path, body, self._headers)
        response = self._connection.getresponse()
        return response.status, response.read(limits.BODY_BYTES)


def _shared(table: ScanTable) -> object:
    return table.devices[0], table.channels, table.offline


def _batch_size(table: ScanTable) -> int:
    return max(1, min(limits.BATCH_SCANS, BATCH_CELLS // max(1, len(table.channels))))


def _reason(status: int, answer: bytes) -> str:
    try:
        return msgspec.json.decode(answer, type=Outcome).message
    except msgspec.DecodeError:
        return f"HTTP status {status}"
