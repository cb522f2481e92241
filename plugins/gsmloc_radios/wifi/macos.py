"""Scans through macOS's CoreWLAN."""

from importlib import import_module
from typing import Any

from gsmloc_core import ScannerError
from gsmloc_core.toolkit import require_extra
from gsmloc_radios.polling import TransientError
from gsmloc_radios.wifi.interface import AccessPoint, Interface

PROMPT_SECONDS = 2


def interfaces() -> list[Interface]:
    require_extra("wifi", "Wi-Fi on macOS", "CoreWLAN", "CoreLocation")
    client = import_module("CoreWLAN").CWWiFiClient.sharedWiFiClient()
    named = {str(each.interfaceName()): each for each in client.interfaces() or ()}
    note = "needs the Location permission"
    return [
        Interface(name, f"Wi-Fi interface {name}", _Radio(each).scan, note)
        for name, each in named.items()
    ]


class _Radio:
    def __init__(self, interface: Any) -> None:
        self._interface = interface
        self._location: Any = None
        self._last: list[AccessPoint] = []

    def scan(self) -> list[AccessPoint]:
        if not self._interface.powerOn():
            raise ScannerError("Wi-Fi is switched off; turn it on")
        networks, error = self._interface.scanForNetworksWithName_error_(None, None)
        if networks is None:
            raise TransientError(
                f"the Wi-Fi scan failed: {error.localizedDescription()}; turn Wi-Fi off and on"
            )
        heard = sorted(
            AccessPoint(_padded(each.bssid()), each.rssiValue())
            for each in networks
            if each.bssid()
        )
        if len(networks) and not heard:
            self._ask_for_location()
            raise TransientError(
                "macOS hides the access points' addresses; allow Python in System Settings > "
                "Privacy & Security > Location Services"
            )
        # CoreWLAN gives no ages. A list in which no level has moved is its cache.
        if heard and heard == self._last:
            raise TransientError("macOS keeps repeating an old Wi-Fi scan; try `wifi:?pause=10`")
        self._last = heard
        return heard

    def _ask_for_location(self) -> None:
        if self._location is None:
            self._location = import_module("CoreLocation").CLLocationManager.alloc().init()
            self._location.startUpdatingLocation()
        # The prompt shows, and its answer arrives, only while the run loop runs.
        foundation = import_module("Foundation")
        until = foundation.NSDate.dateWithTimeIntervalSinceNow_(PROMPT_SECONDS)
        foundation.NSRunLoop.currentRunLoop().runUntilDate_(until)


def _padded(bssid: str) -> str:
    """macOS may leave out a byte's leading zero."""
    return ":".join(part.zfill(2) for part in bssid.split(":"))
