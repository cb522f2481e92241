"""The `modem` scanner. Serial and USB libraries load only when a modem is opened."""

from __future__ import annotations

import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO

from msgspec import Meta

from gsmloc_core import Device, InputError, PluginError, Registry, Scan, Scanner, ScannerError
from gsmloc_core.toolkit import canonical
from gsmloc_modem.dialect import Bands, Dialect, Tuning
from gsmloc_modem.link import LoggedPort, Port
from gsmloc_modem.session import Session
from gsmloc_modem.transcript import is_transcript, read_transcript

FEW_CARRIERS = 30
LAST_ARFCN = 1023

Seconds = Annotated[float, Meta(ge=0, le=86_400)]

log = logging.getLogger("gsmloc")


class ModemScanner(Scanner):
    """A cellular modem. The target is a serial port or URL, `usb`, `usb:VID:PID` or a saved log."""

    def __init__(
        self,
        target: str = "",
        *,
        dialect: str | None = None,
        baud: Annotated[int, Meta(gt=0)] = 115_200,
        bands: Bands | None = None,
        channels: str = "",
        pause: Seconds | None = None,
        timeout: Annotated[float, Meta(gt=0)] | None = None,
        reconnect: Seconds = 120,
        log: str = "",
    ) -> None:
        super().__init__(target.strip() or "usb")
        self.live = not os.path.isfile(self.target)
        self._dialect = dialect
        self._baud = baud
        self._tuning = Tuning(bands, _spans(channels), pause, timeout)
        self._reconnect = reconnect
        if log and not self.live:
            raise InputError(f"{self.target} is a log already; drop the option log")
        self._log_path = log
        self._log_file: BinaryIO | None = None
        self._session: Session | None = None

    def open(self) -> None:
        if self._log_path:
            self._log_file = _new_file(self._log_path)
        if self.live:
            self._session = Session(self._openers, self._dialects(), self._tuning, self._reconnect)
            self._session.open()

    def close(self) -> None:
        session, self._session = self._session, None
        with self._log_file or nullcontext():
            if session:
                session.close()

    def scans(self) -> Iterator[Scan]:
        if self.live:
            scans = self._measured()
        else:
            dialects = (dialect(self._tuning) for dialect in self._dialects().values())
            scans = read_transcript(self.target, dialects)
        for index, scan in enumerate(scans):
            if index == 0 and len(scan.levels) < FEW_CARRIERS:
                log.warning(
                    "the modem reports only %d of the band's carriers, so expect mistakes: in the "
                    "2011 paper, 7 found the room 69%% of the time at best, and 340 found it 98%%; "
                    "a 2G Telit modem or an SDR measures them all",
                    len(scan.levels),
                )
            yield scan

    @classmethod
    def claims(cls, path: Path) -> bool:
        return is_transcript(path)

    @classmethod
    def devices(cls) -> Iterable[Device]:
        from gsmloc_modem.discovery import list_devices

        return list(list_devices())

    def _measured(self) -> Iterator[Scan]:
        if self._session is None:
            raise ScannerError("the modem is not open; use the scanner in a `with` block")
        while self._session:
            yield Scan(self._session.measure(), time.time())

    def _openers(self) -> Sequence[Callable[[], Port]]:
        from gsmloc_modem.discovery import find_modem
        from gsmloc_modem.serial_port import SerialPort

        kind, _, ids = canonical(self.target).partition(":")
        if kind == "usb":
            openers = find_modem(ids).openers(self._baud)
        else:
            openers = [partial(SerialPort, self.target, self._baud)]
        file = self._log_file
        return [partial(LoggedPort, opener, file) for opener in openers] if file else openers

    def _dialects(self) -> dict[str, type[Dialect]]:
        """The named one, or all: other plugins' first, so that they can refine a built-in."""
        registry = self.registry or Registry()
        if self._dialect:
            dialects = {self._dialect: registry.load("dialect", self._dialect)}
        else:
            found = sorted(registry.loadable("dialect"), key=lambda f: f[0].plugin == __package__)
            dialects = {entry.name: dialect for entry, dialect in found}
        for name, dialect in dialects.items():
            if not (isinstance(dialect, type) and issubclass(dialect, Dialect)):
                raise PluginError(f"dialect {name!r} is not a subclass of Dialect; make it one")
        return dialects


def _new_file(path: str) -> BinaryIO:
    try:
        return open(path, "xb", buffering=0)
    except OSError as error:
        raise InputError(f"cannot create {path} ({error.strerror}); give log a new path") from None


def _spans(text: str) -> tuple[range, ...]:
    spans = []
    for part in filter(str.strip, text.split(",")):
        found = re.fullmatch(r" *([0-9]{1,4}) *(?:- *([0-9]{1,4}) *)?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not span or span[-1] > LAST_ARFCN:
            raise InputError(
                f"option channels: {part.strip()!r} is not a range within 0-{LAST_ARFCN}; "
                "type it as in channels=1-124,512-600"
            )
        spans.append(span)
    return tuple(spans)
