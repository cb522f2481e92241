"""Tells which chosen device an advertisement is from."""

import base64
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from uuid import UUID

from bluetooth_data_tools import get_cipher_for_irk, resolve_private_address

from .const import CONF_IDENTIFIER, CONF_IRK

APPLE = 0x004C
_IBEACON = struct.Struct(">2s16sHH")
_TYPED_IBEACON = re.compile(r"(?:ibeacon:)?([0-9a-f-]{32,36})[_: -](\d{1,5})[_: -](\d{1,5})")
_TYPED_ADDRESS = re.compile(r"(?:[0-9a-f]{2}[:-]?){5}[0-9a-f]{2}")


class Identities:
    def __init__(self, devices: Mapping[str, Mapping[str, str]]) -> None:
        """`devices` has, by name, either an identifier or an identity resolving key (IRK)."""
        self._names = {d[CONF_IDENTIFIER]: n for n, d in devices.items() if CONF_IDENTIFIER in d}
        self._ciphers = {
            name: get_cipher_for_irk(bytes.fromhex(device[CONF_IRK]))
            for name, device in devices.items()
            if CONF_IRK in device
        }
        self._resolve = lru_cache(maxsize=4096)(self._owner)

    def name(self, address: str, manufacturer_data: Mapping[int, bytes]) -> str | None:
        return (
            self._names.get(address)
            or self._names.get(ibeacon(manufacturer_data) or "")
            or self._resolve(address)
        )

    def _owner(self, address: str) -> str | None:
        if not _TYPED_ADDRESS.fullmatch(address.lower()):  # macOS gives UUIDs
            return None
        owners = (n for n, key in self._ciphers.items() if resolve_private_address(key, address))
        return next(owners, None)


def ibeacon(manufacturer_data: Mapping[int, bytes]) -> str | None:
    """`UUID_MAJOR_MINOR`, as Home Assistant writes it."""
    data = manufacturer_data.get(APPLE, b"")
    if len(data) < _IBEACON.size or not data.startswith(b"\x02\x15"):
        return None
    _, uuid, major, minor = _IBEACON.unpack_from(data)
    return f"{UUID(bytes=uuid)}_{major}_{minor}"


def parse_identifier(text: str) -> str | None:
    """An iBeacon or an address as typed, in the spelling that advertisements are matched by."""
    text = text.strip().lower()
    if _TYPED_ADDRESS.fullmatch(text):
        return bytes.fromhex(re.sub("[:-]", "", text)).hex(":").upper()
    if typed := _TYPED_IBEACON.fullmatch(text):
        with suppress(ValueError):
            return f"{UUID(typed[1])}_{int(typed[2])}_{int(typed[3])}"
    return None


def parse_irk(text: str) -> str | None:
    """A key in hex. Base64, as Apple's keychain shows it, has the bytes in reverse."""
    text = re.sub(r"(?i)^irk:", "", text.strip())
    try:
        key = base64.b64decode(text)[::-1] if text.endswith("=") else bytes.fromhex(text)
    except ValueError:
        return None
    return key.hex() if len(key) == 16 else None
