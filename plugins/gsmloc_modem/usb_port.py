"""A modem's AT interface over its bulk endpoints, for systems that have no serial driver for it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import usb.core
import usb.util

from gsmloc_core.toolkit import UsbDevice, first_line
from gsmloc_modem.errors import LinkError
from gsmloc_modem.link import POLL
from gsmloc_modem.serial_port import BUSY

_CDC_CONTROL, _CDC_DATA, _VENDOR_SPECIFIC = 0x02, 0x0A, 0xFF
_ACM = 0x02
_SET_CONTROL_LINE_STATE = (0x21, 0x22)
_DTR_AND_RTS = 0x03
_WRITE_MILLISECONDS = 500


def serial_interfaces(device: UsbDevice) -> dict[int, Any]:
    """Each serial function's number, with the interface that carries its data."""
    with _explaining(device):
        try:
            configuration = device.handle.get_active_configuration()
        except usb.core.USBError:
            device.handle.set_configuration()
            configuration = device.handle.get_active_configuration()
        interfaces = {i.bInterfaceNumber: i for i in configuration if i.bAlternateSetting == 0}
    functions = {}
    for number, interface in interfaces.items():
        if (interface.bInterfaceClass, interface.bInterfaceSubClass) == (_CDC_CONTROL, _ACM):
            data, wanted = interfaces.get(number + 1), _CDC_DATA
        else:
            data, wanted = interface, _VENDOR_SPECIFIC
        if data is not None and data.bInterfaceClass == wanted and len(_bulk_endpoints(data)) == 2:
            functions[number] = data
    return functions


class UsbPort:
    def __init__(self, device: UsbDevice, number: int, data_interface: Any) -> None:
        self.name = f"USB modem {device.ids} (interface {number})"
        self._handle = device.handle
        endpoints = _bulk_endpoints(data_interface)
        self._in, self._out = endpoints[usb.util.ENDPOINT_IN], endpoints[usb.util.ENDPOINT_OUT]
        with _explaining(device):
            for claimed in sorted({number, data_interface.bInterfaceNumber}):
                usb.util.claim_interface(self._handle, claimed)
        # Many modems stay mute until DTR is up; the others reject the request.
        with suppress(usb.core.USBError):
            self._handle.ctrl_transfer(*_SET_CONTROL_LINE_STATE, _DTR_AND_RTS, number)

    def read(self) -> bytes:
        try:
            # One packet a transfer, so that a timeout never falls on a half-filled one.
            return bytes(self._in.read(self._in.wMaxPacketSize, round(POLL * 1000)))
        except usb.core.USBTimeoutError:
            return b""

    def write(self, data: bytes) -> None:
        # An interface that takes no data is just one that does not answer.
        with suppress(usb.core.USBTimeoutError):
            self._out.write(data, _WRITE_MILLISECONDS)

    def close(self) -> None:
        usb.util.dispose_resources(self._handle)


def _bulk_endpoints(interface: Any) -> dict[int, Any]:
    return {
        usb.util.endpoint_direction(endpoint.bEndpointAddress): endpoint
        for endpoint in interface
        if usb.util.endpoint_type(endpoint.bmAttributes) == usb.util.ENDPOINT_TYPE_BULK
    }


@contextmanager
def _explaining(device: UsbDevice) -> Iterator[None]:
    try:
        yield
    except (usb.core.USBError, NotImplementedError) as error:
        with suppress(usb.core.USBError):
            usb.util.dispose_resources(device.handle)
        raise LinkError(f"USB modem {device.ids} {_explained(error, device)}") from error


def _explained(error: Exception, device: UsbDevice) -> str:
    code = getattr(error, "errno", None)
    if code == errno.EBUSY:
        return BUSY
    if code == errno.EACCES:
        return (
            'needs a permission that you lack; add the udev rule SUBSYSTEM=="usb", '
            f'ATTR{{idVendor}}=="{device.vendor:04x}", GROUP="dialout", join that group and replug'
        )
    return (
        f"cannot be opened ({first_line(error)}); replug it or, on Windows, "
        "install its maker's serial driver"
    )
