"""Finds attached modems, and on each the ports that may take AT commands."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from functools import partial

from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from gsmloc_core import Device, InputError
from gsmloc_core.toolkit import UsbDevice, usb_devices
from gsmloc_modem.errors import LinkError
from gsmloc_modem.link import Port
from gsmloc_modem.serial_port import SerialPort

MAKERS = {
    0x1BC7: "Telit",
    0x2C7C: "Quectel",
    0x1E0E: "SIMCom",
    0x1546: "u-blox",
    0x1E2D: "Cinterion",
    0x1269: "Cinterion",
    0x0681: "Siemens",
    0x1199: "Sierra Wireless",
}
_QUALCOMM = 0x05C6
# Phones have Qualcomm's vendor id too. Other makers than u-blox use 908b.
_QUALCOMM_MODEMS = {0x90B2: "u-blox", 0x908B: "u-blox or other", 0x9090: "Quectel"}

# As in ModemManager's udev rules. On any other product, each interface is asked in turn.
_AT_INTERFACES = {
    (vendor, product): interface
    for vendor, interface, products in [
        (0x1BC7, 0, (0x1003, 0x1004)),
        (0x1BC7, 1, (0x1031, 0x1101, 0x110A)),
        (0x1BC7, 4, (0x1040, 0x1070, 0x1201)),
        (0x2C7C, 2, (0x0121, 0x0125, 0x0191, 0x0195, 0x0296, 0x0800)),
        (0x1E0E, 2, (0x9001, 0x9205, 0x9206)),
        (0x1E0E, 4, (0x9011,)),
        (0x1546, 0, (0x1102,)),
        (0x1E2D, 0, (0x005B, 0x0069)),
        (0x1E2D, 2, (0x0061,)),
        (0x1199, 3, (0x9071,)),
    ]
    for product in products
}
_UBLOX, _UBLOX_GNSS = 0x1546, range(0x0100, 0x0200)


@dataclass
class UsbModem:
    device: UsbDevice
    serial_ports: list[ListPortInfo] = field(default_factory=list)
    """Empty where the system has no serial driver for it."""

    @property
    def maker(self) -> str | None:
        """None unless the ids are those of a modem."""
        vendor, product = self.device.vendor, self.device.product
        if vendor == _UBLOX and product in _UBLOX_GNSS:
            return None
        return _QUALCOMM_MODEMS.get(product) if vendor == _QUALCOMM else MAKERS.get(vendor)

    @property
    def port_names(self) -> list[str]:
        """The AT port if it is known, or else every port."""
        known = [port for port in self.serial_ports if _interface_of(port) == self._at_interface]
        return [port.device for port in known or self.serial_ports]

    @property
    def _at_interface(self) -> int:
        return _AT_INTERFACES.get((self.device.vendor, self.device.product), -1)

    def openers(self, baud: int) -> list[Callable[[], Port]]:
        """A way to open each port that may take AT commands."""
        if self.serial_ports:
            return [partial(SerialPort, name, baud) for name in self.port_names]
        from gsmloc_modem.usb_port import UsbPort, serial_interfaces

        found = serial_interfaces(self.device)
        if not found:
            raise LinkError(
                f"USB device {self.device.ids} has no serial interface; switch it to modem mode"
            )
        numbers = [self._at_interface] if self._at_interface in found else found
        return [partial(UsbPort, self.device, number, found[number]) for number in numbers]


def find_modem(ids: str = "") -> UsbModem:
    """The one attached modem, or the one with these ids, whoever made it."""
    if ids and not re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{4}", ids):
        raise InputError(f"{ids!r} is not a USB id; type it as in modem:usb:1bc7:1201")
    if ids:
        modems = [modem for modem in _attached({int(ids[:4], 16)}) if modem.device.ids == ids]
    else:
        modems = _known_modems()
    if not modems:
        raise LinkError(
            f"no USB modem {ids}".rstrip() + " was found; plug it in or, if it is behind a "
            "USB-serial adapter, name that port (see `gsmloc devices`)"
        )
    if len(modems) > 1:
        raise InputError("several USB modems are attached; choose one from `gsmloc devices`")
    return modems[0]


def list_devices() -> Iterator[Device]:
    """USB modems, then the serial ports that may lead to one. Nothing is opened."""
    modems = _known_modems()
    for modem in modems:
        ids, names = modem.device.ids, modem.port_names
        if sum(other.device.ids == ids for other in modems) == 1:
            source = "modem:usb" if len(modems) == 1 else f"modem:usb:{ids}"
        else:
            source = f"modem:{names[0]}" if names else ""
        note = f"on {' or '.join(names)}" if names else "no serial driver, so read directly"
        title = f"{modem.maker} modem {ids}"
        yield Device(title, source, note if source else "unplug the other one of this model")
    taken = {port.device for modem in modems for port in modem.serial_ports}
    for port in sorted(list_ports.comports()):
        if port.device not in taken:
            detail = "" if port.description in ("n/a", port.name) else f" ({port.description})"
            title = f"serial port {port.device}{detail}"
            yield Device(title, f"modem:{port.device}", "if a modem is wired to it")


def _known_modems() -> list[UsbModem]:
    return [modem for modem in _attached({*MAKERS, _QUALCOMM}) if modem.maker]


def _attached(vendors: Container[int]) -> list[UsbModem]:
    by_socket: dict[tuple[UsbDevice, str], UsbModem] = {}
    for port in sorted(list_ports.comports()):
        if port.vid is not None and port.pid is not None and port.vid in vendors:
            device = UsbDevice(port.vid, port.pid)
            key = (device, (port.location or "").partition(":")[0])
            by_socket.setdefault(key, UsbModem(device)).serial_ports.append(port)
    driven = [modem.device for modem in by_socket.values()]
    driverless = [UsbModem(device) for device in usb_devices(vendors) if device not in driven]
    return [*by_socket.values(), *driverless]


def _interface_of(port: ListPortInfo) -> int | None:
    """A location such as `1-1.2:1.4` ends in the interface's number, except on macOS."""
    found = re.search(r":\w+\.(\d+)$", port.location or "")
    return int(found[1]) if found else None
