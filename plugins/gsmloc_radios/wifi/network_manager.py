"""Scans through NetworkManager's D-Bus interface, which a user at the desk may do without root."""

import time

from gsmloc_core import ScannerError, ScannerTimeoutError
from gsmloc_radios.dbus import Properties, Service
from gsmloc_radios.polling import TransientError
from gsmloc_radios.wifi.interface import AccessPoint

NAME = "org.freedesktop.NetworkManager"
DEVICE, WIRELESS, ACCESS_POINT = f"{NAME}.Device", f"{NAME}.Device.Wireless", f"{NAME}.AccessPoint"
UNMANAGED, UNAVAILABLE = 10, 20

TIMEOUT_SECONDS = 30.0
POLL_SECONDS = 0.2
LONGEST_SCAN_SECONDS = 10
# `LastSeen` is rounded, and can move by a second for an access point that was not heard again.
# Scans this far apart move it further.
SEEN_JITTER_SECONDS = 1
SHORTEST_PERIOD_SECONDS = 3.0

_NOT_PERMITTED = (
    ScannerError,
    "log in at the computer itself, run as root, or grant polkit's NetworkManager.wifi.scan",
)
SERVICE = Service(
    "NetworkManager",
    NAME,
    "/org/freedesktop",
    {
        "PermissionDenied": _NOT_PERMITTED,
        "AccessDenied": _NOT_PERMITTED,
        "NotAllowed": (TransientError, "turn Wi-Fi on, and wait until it has connected"),
    },
)


def interfaces() -> list[str]:
    """Those that are switched on come first."""
    devices = _devices(SERVICE.objects())
    return sorted(devices, key=lambda name: (devices[name]["State"] == UNAVAILABLE, name))


def scan(interface: str) -> list[AccessPoint]:
    """The access points that a new scan heard. NetworkManager lists others for minutes."""
    began = time.monotonic()
    device, before = _state(interface)
    SERVICE.call(device["path"], WIRELESS, "RequestScan", "a{sv}", {})
    while SERVICE.get(device["path"], WIRELESS, "LastScan") == device["LastScan"]:
        if time.monotonic() - began > TIMEOUT_SECONDS:
            raise ScannerTimeoutError(
                f"NetworkManager finished no scan on {interface} in {TIMEOUT_SECONDS:.0f} s; "
                "turn Wi-Fi off and on"
            )
        time.sleep(POLL_SECONDS)
    device, after = _state(interface)
    time.sleep(max(0, began + SHORTEST_PERIOD_SECONDS - time.monotonic()))
    earliest = max(0, device["LastScan"] / 1000 - LONGEST_SCAN_SECONDS)
    return [
        AccessPoint(each["HwAddress"], dbm(each["Strength"]))
        for path, each in after.items()
        if each["LastSeen"] >= earliest
        and not (path in before and _same_sighting(before[path], each))
    ]


def dbm(percent: int) -> int:
    """Undoes NetworkManager's scale, which runs from -100 dBm to -40 and clips beyond."""
    return round(0.6 * percent - 100)


def _same_sighting(before: Properties, after: Properties) -> bool:
    return bool(after["LastSeen"] - before["LastSeen"] <= SEEN_JITTER_SECONDS)


def _state(interface: str) -> tuple[Properties, dict[str, Properties]]:
    """The device, and its access points by path."""
    objects = SERVICE.objects()
    if not (device := _devices(objects).get(interface)):
        raise ScannerError(f"NetworkManager no longer has {interface}; see `gsmloc devices`")
    if device["State"] == UNAVAILABLE:
        raise ScannerError(f"{interface} is switched off; turn Wi-Fi on, and flight mode off")
    if "LastScan" not in device:
        raise ScannerError("scanning takes NetworkManager 1.12 or later; upgrade it")
    paths = [path for path in device["AccessPoints"] if path in objects]
    return device, {path: objects[path][ACCESS_POINT] for path in paths}


def _devices(objects: dict[str, dict[str, Properties]]) -> dict[str, Properties]:
    return {
        found[DEVICE]["Interface"]: found[DEVICE] | found[WIRELESS] | {"path": path}
        for path, found in objects.items()
        if WIRELESS in found and found[DEVICE]["State"] > UNMANAGED
    }
