"""Which advertisers keep a name from one day to the next.

Phones, watches and earbuds change their addresses so as not to be followed. They are of no use as
landmarks and are mostly other people's, so they get no name here.
"""

import re
import struct
import uuid
from collections.abc import Mapping

from gsmloc_core import InputError

APPLE = 0x004C
IBEACON, FIND_MY = b"\x02\x15", b"\x12"
EDDYSTONE, EDDYSTONE_UID = "0000feaa-0000-1000-8000-00805f9b34fb", b"\x00"

_NAMES = re.compile(
    r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:-\d{1,5}){0,2}"
    r"|[0-9a-f]{20}(?:-[0-9a-f]{12})?"
)


def beacon_id(manufacturers: Mapping[int, bytes], services: Mapping[str, bytes]) -> str | None:
    """An iBeacon's `UUID-MAJOR-MINOR`, or an Eddystone's `NAMESPACE-INSTANCE`."""
    data = manufacturers.get(APPLE, b"")
    if data.startswith(IBEACON) and len(data) >= 22:
        identifier, major, minor = struct.unpack_from(">16sHH", data, 2)
        return f"{uuid.UUID(bytes=identifier)}-{major}-{minor}"
    data = services.get(EDDYSTONE, b"")
    if data.startswith(EDDYSTONE_UID) and len(data) >= 18:
        return f"{data[2:12].hex()}-{data[12:18].hex()}"
    return None


def is_lasting(address: str, public: bool, manufacturers: Mapping[int, bytes]) -> bool:
    """Whether an address is public or static. A static one starts with the bits 11."""
    if manufacturers.get(APPLE, b"").startswith(FIND_MY):  # These rotate, yet look static.
        return False
    return public or int(address[:2], 16) >> 6 == 0b11


class Selection:
    """The advertisers that a user named. The start of a beacon's id names all that share it."""

    def __init__(self, text: str) -> None:
        names = (name.strip().lower().removeprefix("ble:") for name in text.split(","))
        self.names = frozenset(filter(None, names))
        if wrong := sorted(name for name in self.names if not _NAMES.fullmatch(name)):
            raise InputError(
                f"{wrong[0]!r} is no Bluetooth address or beacon id; "
                "`gsmloc scan ble:` shows those in reach"
            )

    def __contains__(self, name: str) -> bool:
        return any(name == each or name.startswith(f"{each}-") for each in self.names)
