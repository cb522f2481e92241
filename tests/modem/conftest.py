import logging
import sys
from contextlib import ExitStack
from itertools import count

import pytest
from serial.tools import list_ports
from usb.backend import libusb0, libusb1, openusb

from gsmloc_modem import at, session
from gsmloc_modem.emulator.runner import Emulator
from gsmloc_modem.emulator.wires import PtyWire, SocketWire


@pytest.fixture(autouse=True)
def attach(monkeypatch):
    """Hides the machine's own devices. Call it to show others; no back end means no libusb."""

    def attach(backend=None, ports=()):
        monkeypatch.setattr(list_ports, "comports", lambda: list(ports))
        for library in (libusb1, libusb0, openusb):
            monkeypatch.setattr(library, "get_backend", lambda: backend)

    attach()
    return attach


@pytest.fixture(autouse=True)
def brisk(monkeypatch, caplog):
    """Shortens the waits that only a real radio needs."""
    monkeypatch.setattr(session, "SETTLE", 0)
    monkeypatch.setattr(session, "FIRST_BACK_OFF", 0.05)
    monkeypatch.setattr(at, "QUIET", 0.05)
    caplog.set_level(logging.INFO, "gsmloc")


@pytest.fixture
def impatient(monkeypatch):
    """Shortens the deadlines, for tests in which they must pass."""
    monkeypatch.setattr(at, "WAKE", 1.0)
    monkeypatch.setattr(at, "QUICK", 1.0)
    monkeypatch.setattr(at, "RETRY", 0.25)


@pytest.fixture
def plug(tmp_path):
    """Runs a firmware on a pseudo-terminal or, if asked or on Windows, a loopback socket."""
    numbers = count()
    with ExitStack() as stack:

        def plug(firmware, wire="pty", outage=0.2):
            pty = wire == "pty" and sys.platform != "win32"
            end = PtyWire(tmp_path / f"modem{next(numbers)}") if pty else SocketWire()
            return stack.enter_context(Emulator(firmware, end, outage))

        yield plug
