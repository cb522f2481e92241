"""Posts events to a URL, in order, signed as https://www.standardwebhooks.com specifies."""

from __future__ import annotations

import base64
import binascii
import hmac
import http.client
import logging
import os
import socket
import threading
import time
from collections import deque
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import msgspec

from gsmloc_core import Estimates, GsmlocError, InputError, Sink
from gsmloc_core.toolkit import Address, canonical, first_line
from gsmloc_server import limits
from gsmloc_server.events import Event
from gsmloc_server.live.roster import Presence, Roster

BACKLOG = 10_000
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 30.0
OLDEST_SECONDS = 3_600.0
"""An event that has waited this long is tried no more."""
REPLY_SECONDS = PATIENCE_SECONDS = 10.0

log = logging.getLogger("gsmloc")


class _Message(NamedTuple):
    id: str
    queued: float
    event: Event


class Webhook(Sink[Estimates]):
    """`http[s]://[user:password@]host[:port]/path`, signed with $GSMLOC_WEBHOOK_SECRET.

    A server calls `notify`, and says so with `notified`. Otherwise events come from the estimates.
    """

    def __init__(
        self,
        url: str,
        *,
        site: str,
        away_after: float = limits.AWAY_SECONDS,
        notified: bool = False,
    ) -> None:
        super().__init__(url)
        self._address = address = Address(url.partition("?")[0], {"http": 80, "https": 443}, ())
        parts = urlsplit(url.strip())
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._target = quote(target, safe="%/?:@!$&'()*+,;=")
        self._headers = {"Content-Type": "application/json"}
        if address.user:
            login = base64.b64encode(f"{address.user}:{address.password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {login}"
        self._key = _key(os.environ.get("GSMLOC_WEBHOOK_SECRET", ""))
        secure = address.scheme == "https"
        connection = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        self._connection = connection(address.host, address.port, timeout=REPLY_SECONDS)
        self._site, self._notified, self._host = site, notified, socket.gethostname()
        self._roster = Roster(away_after, self._moved, lambda presence: None)
        self._waiting: deque[_Message] = deque()
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._lost = 0
        self.failure: Exception | None = None

    def open(self) -> None:
        threading.Thread(target=self._deliver, daemon=True).start()

    def write(self, block: Estimates) -> None:
        if self._notified:
            return
        for each in block:
            with self._changed:
                # A recording comes faster than it can be posted, unlike a server's news.
                self._changed.wait_for(lambda: self.failure or len(self._waiting) < BACKLOG / 2)
                self._roster.record([each if each.device else replace(each, device=self._host)])

    def notify(self, event: Event) -> None:
        with self._changed:
            if event.event == "forgotten":
                name = canonical(event.device or "")
                others = (m for m in self._waiting if canonical(m.event.device or "") != name)
                self._waiting = deque(others)
            if len(self._waiting) >= BACKLOG:
                self._waiting.popleft()
                self._lose(GsmlocError("it is too slow, and misses events"))
            self._waiting.append(_Message(f"msg_{os.urandom(12).hex()}", time.monotonic(), event))
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            patience = 0 if self._notified and self.failure else PATIENCE_SECONDS
            while self._waiting and self._changed.wait(patience):
                pass
        self._closed.set()
        if lost := self._lost + len(self._waiting):
            cause = f" ({first_line(self.failure)})" if self.failure else ""
            raise GsmlocError(f"{lost:,} events were not delivered to {self._address}{cause}")

    def abort(self) -> None:
        self._closed.set()

    def _moved(self, presence: Presence) -> None:
        for event in presence.events(self._site):
            self.notify(event)

    def _deliver(self) -> None:
        failures = 0
        while not self._closed.is_set():
            with self._changed:
                self._roster.sweep()
                if not self._changed.wait_for(lambda: self._waiting, 0.25):
                    continue
                message = self._waiting[0]
            cause, passing = self._post(message)
            if passing and time.monotonic() - message.queued < OLDEST_SECONDS:
                # The first failure may be no more than an idle connection that was closed.
                if failures:
                    self._fail(GsmlocError(f"{cause}; retrying"))
                    pause = FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 10)
                    self._closed.wait(min(pause, LONGEST_RETRY_SECONDS))
                failures += 1
                continue
            with self._changed:
                failures = 0
                if self._waiting and self._waiting[0] is message:
                    self._waiting.popleft()
                if cause:
                    self._lose(GsmlocError(cause))
                else:
                    self.failure = None
                self._changed.notify_all()
        self._connection.close()

    def _post(self, message: _Message) -> tuple[str, bool]:
        """Why it failed, if it did, and whether that may pass."""
        body, now = msgspec.json.encode(message.event), str(int(time.time()))
        headers = self._headers | {"webhook-id": message.id, "webhook-timestamp": now}
        if self._key:
            digest = hmac.digest(self._key, f"{message.id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        try:
            self._connection.request("POST", self._target, body, headers)
            with self._connection.getresponse() as response:
                response.read(1 << 16)
                if not response.isclosed():
                    self._connection.close()
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            return first_line(error), True
        status = response.status
        return "" if status < 300 else f"HTTP status {status}", status in (408, 429) or status > 499

    def _lose(self, error: GsmlocError) -> None:
        self._lost += 1
        self._fail(error)

    def _fail(self, error: GsmlocError) -> None:
        with self._changed:
            if self.failure is None:
                if not self._notified:  # a server reports it itself
                    log.warning("cannot post to %s: %s", self._address, error)
                self._changed.notify_all()
            self.failure = error


def _key(secret: str) -> bytes:
    if not secret.startswith("whsec_"):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix("whsec_") + "==")
    except (binascii.Error, ValueError):
        raise InputError("GSMLOC_WEBHOOK_SECRET needs base64 after whsec_; copy it again") from None
