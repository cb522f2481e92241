"""The attached USB devices, for scanners that recognise their hardware by its ids."""

import logging
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from gsmloc_core.basics.errors import first_line

log = logging.getLogger("gsmloc")


@dataclass(frozen=True)
class UsbDevice:
    """One attached device. `handle` is pyusb's own object, not yet opened."""

    vendor: int
    product: int
    handle: Any = field(default=None, repr=False, compare=False)

    @property
    def ids(self) -> str:
        """As `lsusb` prints them: `1bc7:1201`."""
        return f"{self.vendor:04x}:{self.product:04x}"


def usb_devices(vendors: Container[int]) -> list[UsbDevice]:
    """The attached devices of these makers. Without libusb there are none, and it says so once."""
    import usb.core

    try:
        found = list(usb.core.find(find_all=True))
    except usb.core.NoBackendError:
        _say_once("libusb is missing, so only serial ports are seen; install it to see USB devices")
        return []
    except usb.core.USBError as error:
        _say_once(f"USB devices cannot be listed ({first_line(error)}); only serial ports are seen")
        return []
    return [
        UsbDevice(each.idVendor, each.idProduct, each) for each in found if each.idVendor in vendors
    ]


@cache
def _say_once(message: str) -> None:
    log.info("%s", message)
