"""Modems for the tests: a scripted one, and a pyusb back end that puts any firmware on USB."""

import errno
import time
from array import array
from itertools import cycle, islice
from types import SimpleNamespace

import usb.backend
import usb.core
from serial.tools.list_ports_common import ListPortInfo

from gsmloc_core import open_scanner
from gsmloc_core.basics.channels import FULL_BAND
from gsmloc_modem.emulator.firmware import Firmware

OK = "\r\nOK\r\n"
ERROR = "\r\nERROR\r\n"


def framed(*lines):
    return "".join(f"\r\n{line}\r\n" for line in lines)


def survey(*records):
    body = "".join(f"{record}\r\n\r\n\r\n" for record in records)
    return f"\r\nNetwork survey started ...\r\n\r\n{body}Network survey ended\r\n{OK}"


def full_band(number):
    """Levels that differ by channel and by scan, on both sides of the decodable level."""
    return {name: -50.0 - (7 * index + 3 * number) % 60 for index, name in enumerate(FULL_BAND)}


def telit(*faults, period=0):
    return Firmware(map(full_band, range(10_000)).__next__, faults, period)


def take(source, count, **options):
    with open_scanner(source, **options) as scanner:
        return [dict(scan.levels) for scan in islice(scanner, count)]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


class Scripted:
    """Answers each command with its text, or with a list's texts in turn, the last for ever.

    A tuple is one answer in parts, in which a number is seconds of silence.
    """

    def __init__(self, maker, script=None, *, echo=True):
        self.script = {"AT": OK, "AT+CGMI": framed(maker) + OK} | (script or {})
        self.echo = echo
        self.heard = []
        self._typed = ""

    def receive(self, data):
        *commands, self._typed = (self._typed + data.decode()).split("\r")
        for command in commands:
            self.heard.append(command)
            answer = self.script.get(command, ERROR)
            if isinstance(answer, list):
                answer = answer.pop(0) if len(answer) > 1 else answer[0]
            parts = answer if isinstance(answer, tuple) else (answer,)
            for part in (command + "\r" if self.echo else "", *parts):
                yield part.encode("latin-1") if isinstance(part, str) else part

    def power_on(self):
        pass


class Babbler:
    """Never stops sending, and never listens."""

    def __init__(self, *texts):
        self._texts = cycle(texts)

    def receive(self, data):
        yield next(self._texts).encode("latin-1")


def serial_port(device, ids=(None, None), location=None, description="n/a"):
    port = ListPortInfo(device, skip_link_detection=True)
    (port.vid, port.pid), port.location, port.description = ids, location, description
    return port


class Descriptor(SimpleNamespace):
    def __getattr__(self, name):
        return 0


VENDOR_SPECIFIC, ACM_CONTROL, CDC_DATA, STORAGE = (0xFF, 0xFF), (2, 2), (0x0A, 0), (8, 6)


class UsbGadget:
    """Interface n has bulk endpoints 0x81 + n and 1 + n. The firmware is behind `at` alone."""

    def __init__(self, ids, firmware=None, at=0, classes=(VENDOR_SPECIFIC,) * 5):
        self.ids, self.firmware, self.at, self.classes = ids, firmware, at, classes
        self.data = at + (classes[at] == ACM_CONTROL)
        self.pending = b""
        self.claimed, self.written_to = set(), set()
        self.dtr = self.opened = False
        self.open_error = self.claim_error = None
        self.absences = 0
        """How many more listings of the bus it is missing from."""

    @property
    def present(self):
        return not self.absences


class UsbBackend(usb.backend.IBackend):
    """Stands where libusb does, so that everything in pyusb itself runs."""

    def __init__(self, *gadgets):
        self.gadgets = gadgets

    def enumerate_devices(self):
        present = [gadget for gadget in self.gadgets if gadget.present]
        for gadget in self.gadgets:
            gadget.absences = max(gadget.absences - 1, 0)
        return present

    def get_device_descriptor(self, dev):
        return Descriptor(
            idVendor=dev.ids[0], idProduct=dev.ids[1], bNumConfigurations=1, port_numbers=None
        )

    def get_configuration_descriptor(self, dev, config):
        return Descriptor(bNumInterfaces=len(dev.classes), bConfigurationValue=1)

    def get_interface_descriptor(self, dev, intf, alt, config):
        if alt:
            raise IndexError(alt)
        kind, subkind = dev.classes[intf]
        return Descriptor(
            bInterfaceNumber=intf,
            bInterfaceClass=kind,
            bInterfaceSubClass=subkind,
            bNumEndpoints=1 if dev.classes[intf] == ACM_CONTROL else 3,
        )

    def get_endpoint_descriptor(self, dev, ep, intf, alt, config):
        address, kind = [(0x89 + intf, 3), (0x81 + intf, 2), (1 + intf, 2)][ep]
        return Descriptor(bEndpointAddress=address, bmAttributes=kind, wMaxPacketSize=512)

    def open_device(self, dev):
        _fail_with(dev.open_error)
        dev.opened = True
        return dev

    def close_device(self, dev):
        dev.opened = dev.dtr = False

    def get_configuration(self, dev):
        return 1

    def claim_interface(self, dev, intf):
        _fail_with(dev.claim_error)
        dev.claimed.add(intf)

    def release_interface(self, dev, intf):
        dev.claimed.discard(intf)

    def ctrl_transfer(self, dev, request_type, request, value, index, data, timeout):
        if (request_type, request, index) != (0x21, 0x22, dev.at):
            _fail_with(errno.EPIPE)
        dev.dtr = bool(value & 1)
        return 0

    def bulk_write(self, dev, ep, intf, data, timeout):
        _fail_with(None if dev.present else errno.ENODEV)
        dev.written_to.add(intf)
        if intf == dev.data and dev.dtr:
            parts = dev.firmware.receive(bytes(data))
            dev.pending += b"".join(part for part in parts if isinstance(part, bytes))
        return len(data)

    def bulk_read(self, dev, ep, intf, buff, timeout):
        _fail_with(None if dev.present else errno.ENODEV)
        if intf != dev.data or not dev.pending:
            time.sleep(timeout / 1000)  # libusb blocks for this long
            raise usb.core.USBTimeoutError("timed out", errno=errno.ETIMEDOUT)
        packet, dev.pending = dev.pending[: len(buff)], dev.pending[len(buff) :]
        buff[: len(packet)] = array("B", packet)
        return len(packet)


def _fail_with(code):
    if code:
        raise usb.core.USBError(errno.errorcode[code], errno=code)
