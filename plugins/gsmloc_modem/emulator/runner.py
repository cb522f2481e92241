"""Runs the firmware on a wire, in the background."""

import threading
from collections.abc import Iterable
from typing import Self

from gsmloc_modem.emulator.firmware import Firmware, UnpluggedError
from gsmloc_modem.emulator.wires import Wire


class Emulator:
    """In a `with` block, `open_scanner(emulator.source)` finds a modem."""

    def __init__(self, firmware: Firmware, wire: Wire, outage: float = 1.0) -> None:
        """`outage` is the seconds for which an unplugging lasts."""
        self.firmware = firmware
        self.wire = wire
        self.outage = outage
        self.unpluggings = 0
        self._pulled = threading.Event()
        self._stopped = threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="emulator", daemon=True)

    @property
    def source(self) -> str:
        """Unlike a real modem, it needs no rest between surveys."""
        return f"modem:{self.wire.address}?pause=0"

    def unplug(self) -> None:
        self._pulled.set()

    def wait(self) -> None:
        """Return only if it fails, which leaving the `with` block then reports."""
        while not self._stopped.wait(0.5):  # on Windows, an endless wait is deaf to Ctrl-C
            pass

    def __enter__(self) -> Self:
        self.wire.plug()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._thread.join(5)  # it may be stuck on a live source
        self.wire.unplug()
        if self._failure:
            raise self._failure

    def _run(self) -> None:
        try:
            while not self._stopped.is_set():
                try:
                    self._send(self.firmware.receive(self.wire.read()))
                except UnpluggedError:
                    self._replug()
        except Exception as error:
            self._failure = error
            self._stopped.set()

    def _send(self, parts: Iterable[bytes | float]) -> None:
        for part in parts:
            if not isinstance(part, bytes):
                self._stopped.wait(part)
                continue
            while part and not (self._stopped.is_set() or self._pulled.is_set()):
                part = part[self.wire.write(part) :]
        if self._pulled.is_set():
            raise UnpluggedError

    def _replug(self) -> None:
        self.unpluggings += 1
        self._pulled.clear()
        self.wire.unplug()
        if not self._stopped.wait(self.outage):
            self.firmware.power_on()
            self.wire.plug()
