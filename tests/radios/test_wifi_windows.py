"""`wifi:` against a fake wlanapi. Calls pass through real C function pointers."""

import ctypes
import struct
import sys
import threading
import time
import uuid
from ctypes import CFUNCTYPE, c_int, c_uint32, c_void_p
from types import SimpleNamespace

import pytest

from gsmloc_core import Device, ScannerError
from gsmloc_core.testing import ScannerContract
from gsmloc_radios.wifi import scanner, windows

GUID, OTHER = (uuid.UUID(f"0123456{digit}-89ab-cdef-0123-456789abcdef") for digit in "78")
HANDLE = 0x7FFF_1234_5678
COMPLETE, FAIL = 7, 8
P, N = c_void_p, c_uint32
PROTOTYPES = {
    "WlanOpenHandle": (N, P, P, P),
    "WlanCloseHandle": (P, P),
    "WlanEnumInterfaces": (P, P, P),
    "WlanRegisterNotification": (P, N, N, P, P, P, P),
    "WlanScan": (P, P, P, P, P),
    "WlanGetNetworkBssList": (P, P, P, N, N, P, P),
    "WlanFreeMemory": (P,),
}


class WlanApi:
    """Lays its answers out by byte offsets, independently of the structures under test."""

    def __init__(self):
        self.air = [("02:00:00:00:00:a1", -37, 0), ("02:00:00:00:00:a2", -80, 0)]
        self.air += [("02:00:00:00:00:a3", -60, 45)]
        self.announces, self.statuses = COMPLETE, {}
        self.memory, self.handles, self.scanned = {}, 0, False

    def library(self, name):
        assert name == "wlanapi"
        return SimpleNamespace(**{name: self._function(name) for name in PROTOTYPES})

    def _function(self, name):
        def run(*arguments):
            return self.statuses.get(name) or getattr(self, name)(*arguments) or 0

        declared = CFUNCTYPE(N, *PROTOTYPES[name])(run)
        undeclared = ctypes.cast(declared, CFUNCTYPE(c_int))  # as a DLL's functions come
        undeclared.argtypes, undeclared.target = None, declared
        return undeclared

    def _give(self, data, out):
        buffer = ctypes.create_string_buffer(data)
        self.memory[ctypes.addressof(buffer)] = buffer
        P.from_address(out).value = ctypes.addressof(buffer)

    def WlanOpenHandle(self, version, reserved, negotiated, out):
        self.handles += 1
        P.from_address(out).value = HANDLE

    def WlanCloseHandle(self, handle, reserved):
        self.handles -= handle == HANDLE

    def WlanFreeMemory(self, address):
        del self.memory[address]

    def WlanEnumInterfaces(self, handle, reserved, out):
        names = {GUID: "Intel® Wi-Fi 6", OTHER: "USB stick"}
        items = [
            struct.pack("<16s512sI", guid.bytes_le, name.encode("utf-16-le"), 1)
            for guid, name in names.items()
        ]
        self._give(struct.pack("<II", len(items), 0) + b"".join(items), out)

    def WlanRegisterNotification(self, handle, source, ignore, callback, *rest):
        self.notify = CFUNCTYPE(None, ctypes.c_char_p, P)(callback)

    def WlanScan(self, handle, guid, *rest):
        if handle != HANDLE or ctypes.string_at(guid, 16) != GUID.bytes_le:
            return 1168
        self.scanned = False
        self.notify(struct.pack("<II16s16x", 8, FAIL, OTHER.bytes_le), None)
        if self.announces:
            threading.Thread(target=self._finish, daemon=True).start()
        else:
            self.scanned = True
        return 0

    def _finish(self):
        self.scanned = True
        self.notify(struct.pack("<II16s16x", 8, self.announces, GUID.bytes_le), None)

    def WlanGetNetworkBssList(self, handle, guid, ssid, kind, secure, reserved, out):
        entries = b""
        for bssid, level, age in self.air if self.scanned else ():
            entry = bytearray(360)
            entry[40:46] = bytes.fromhex(bssid.replace(":", ""))
            struct.pack_into("<i", entry, 56, level)
            struct.pack_into("<Q", entry, 80, int((time.time() - age) * 1e7) + 116444736 * 10**9)
            entries += entry
        self._give(struct.pack("<II", 8 + len(entries), len(entries) // 360) + entries, out)


@pytest.fixture(autouse=True)
def api(no_radios, monkeypatch):
    api = WlanApi()
    monkeypatch.setitem(scanner.SYSTEMS, sys.platform, scanner.SYSTEMS["win32"])
    monkeypatch.setattr(ctypes, "WinDLL", api.library, raising=False)
    monkeypatch.setattr(ctypes, "WINFUNCTYPE", CFUNCTYPE, raising=False)
    yield api
    assert (api.handles, api.memory) == (0, {})


class TestWindows(ScannerContract):
    name = "wifi:?pause=0"


@pytest.mark.parametrize("announces", [COMPLETE, None])
def test_only_what_the_scan_heard_is_kept(api, levels, monkeypatch, announces):
    api.announces = announces
    monkeypatch.setattr(windows, "TIMEOUT_SECONDS", 10 if announces else 0)
    heard = {"wifi:02:00:00:00:00:a1": -37, "wifi:02:00:00:00:00:a2": -80}
    assert levels(f"wifi:{str(GUID).upper()}?pause=0", 2) == [heard, heard]


def test_adapters_are_listed():
    assert scanner.WifiScanner.devices() == [
        Device("Intel® Wi-Fi 6", f"wifi:{GUID}"),
        Device("USB stick", f"wifi:{OTHER}"),
    ]


@pytest.mark.parametrize(
    ("function", "status", "message"),
    [
        ("WlanScan", 5, "Privacy & security > Location"),
        ("WlanGetNetworkBssList", 5, "Privacy & security > Location"),
        ("WlanScan", 0x80342002, "switched off"),
        ("WlanOpenHandle", 1062, "WLAN AutoConfig"),
        ("WlanScan", 87, "Windows error 87"),
    ],
)
def test_failures_are_explained(api, gsmloc, function, status, message):
    api.statuses[function] = status
    assert message in gsmloc("scan", "wifi:", check=False).error


def test_an_aborted_scan_is_an_error(api, levels):
    api.announces = FAIL
    with pytest.raises(ScannerError, match="aborted the Wi-Fi scan"):
        levels("wifi:")


def test_a_percentage_is_not_taken_for_dbm(api, levels):
    api.air = [("02:00:00:00:00:a1", 63, 0)]
    with pytest.raises(ScannerError, match="no levels in dBm"):
        levels("wifi:")
