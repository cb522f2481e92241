"""Scans through Windows' Native Wifi API. The structures follow wlanapi.h."""

import ctypes
import queue
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import (
    POINTER,
    Structure,
    byref,
    c_int32,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from functools import partial
from typing import Any

from gsmloc_core import ScannerError
from gsmloc_radios.polling import TransientError
from gsmloc_radios.wifi.interface import AccessPoint, Interface

TIMEOUT_SECONDS = 10.0
CLIENT_VERSION, ANY_BSS_TYPE = 2, 3
SOURCE_ACM, SCAN_COMPLETE, SCAN_FAIL = 8, 7, 8
SECONDS_FROM_1601_TO_1970 = 11_644_473_600

_BUSY = (TransientError, "Wi-Fi stays busy; stop other programs that scan")
_FAILURES: dict[int, tuple[type[ScannerError], str]] = {
    5: (
        ScannerError,
        "Windows does not permit Wi-Fi scans; in Settings > Privacy & security > Location, "
        "turn on location services and let desktop apps access your location",
    ),
    170: _BUSY,
    1062: (ScannerError, "the service WLAN AutoConfig is not running; start it"),
    1168: (ScannerError, "the Wi-Fi adapter is gone; see `gsmloc devices`"),
    0x80342001: _BUSY,
    0x80342002: (ScannerError, "Wi-Fi is switched off; turn it on, and flight mode off"),
}

_ON_WINDOWS: Any = ctypes  # For the names that it has only there.

Guid = c_uint32 * 4


class InterfaceInfo(Structure):
    _fields_ = (("guid", Guid), ("description", c_uint16 * 256), ("state", c_uint32))


class BssEntry(Structure):
    _fields_ = (
        ("ssid_length", c_uint32),
        ("ssid", c_uint8 * 32),
        ("phy_id", c_uint32),
        ("bssid", c_uint8 * 6),
        ("bss_type", c_uint32),
        ("phy_type", c_uint32),
        ("rssi", c_int32),
        ("link_quality", c_uint32),
        ("in_reg_domain", c_uint8),
        ("beacon_period", c_uint16),
        ("timestamp", c_uint64),
        ("host_timestamp", c_uint64),
        ("capabilities", c_uint16),
        ("frequency", c_uint32),
        ("rate_count", c_uint32),
        ("rates", c_uint16 * 126),
        ("ie_offset", c_uint32),
        ("ie_size", c_uint32),
    )


class Notification(Structure):
    _fields_ = (("source", c_uint32), ("code", c_uint32), ("guid", Guid))


def interfaces() -> list[Interface]:
    with _session() as (api, handle):
        listed = _listed(api, InterfaceInfo, 0, api.WlanEnumInterfaces, handle, None)
    return [
        Interface(
            str(uuid.UUID(bytes_le=bytes(each.guid))),
            bytes(each.description).decode("utf-16-le", "replace").partition("\0")[0],
            partial(_scan, each.guid),
        )
        for each in listed
    ]


def _scan(guid: Any) -> list[AccessPoint]:
    outcomes: queue.SimpleQueue[int] = queue.SimpleQueue()

    def notified(pointer: Any, _context: int | None) -> None:
        event = pointer.contents
        if bytes(event.guid) == bytes(guid) and event.code in (SCAN_COMPLETE, SCAN_FAIL):
            outcomes.put(event.code)

    # The callback must outlive the session, whose end unregisters it.
    callback = _ON_WINDOWS.WINFUNCTYPE(None, POINTER(Notification), c_void_p)(notified)
    with _session() as (api, handle):
        _check(api.WlanRegisterNotification(handle, SOURCE_ACM, 0, callback, None, None, None))
        _check(api.WlanScan(handle, byref(guid), None, None, None))
        # A driver need not announce the end. The entries' ages tell whether it scanned.
        with suppress(queue.Empty):
            if outcomes.get(timeout=TIMEOUT_SECONDS) == SCAN_FAIL:
                raise TransientError("Windows aborted the Wi-Fi scan; turn Wi-Fi off and on")
        arguments = (handle, byref(guid), None, ANY_BSS_TYPE, 0, None)
        entries = _listed(api, BssEntry, 1, api.WlanGetNetworkBssList, *arguments)
    now = time.time() + SECONDS_FROM_1601_TO_1970
    return [
        AccessPoint(bytes(each.bssid).hex(":"), each.rssi, now - each.host_timestamp / 1e7)
        for each in entries
    ]


@contextmanager
def _session() -> Iterator[tuple[Any, c_void_p]]:
    try:
        api = _ON_WINDOWS.WinDLL("wlanapi")
    except OSError:
        raise ScannerError("this Windows has no Wi-Fi; add its Wireless LAN Service") from None
    handle = c_void_p()
    _check(api.WlanOpenHandle(CLIENT_VERSION, None, byref(c_uint32()), byref(handle)))
    try:
        yield api, handle
    finally:
        api.WlanCloseHandle(handle, None)


def _listed(api: Any, kind: type[Structure], count_at: int, call: Any, *arguments: Any) -> Any:
    """Copies a list that `call` allocates: two words, of which one counts the items that follow."""
    memory = c_void_p()
    _check(call(*arguments, byref(memory)))
    start = memory.value or 0
    try:
        items = kind * (c_uint32 * 2).from_address(start)[count_at]
        return items.from_buffer_copy(ctypes.string_at(start + 8, ctypes.sizeof(items)))
    finally:
        api.WlanFreeMemory(memory)


def _check(status: int) -> None:
    if code := status & 0xFFFFFFFF:
        unknown = (ScannerError, f"Wi-Fi failed with Windows error {code}; turn it off and on")
        kind, text = _FAILURES.get(code, unknown)
        raise kind(text)
