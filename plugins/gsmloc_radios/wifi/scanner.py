"""The `wifi` scanner."""

import math
import sys
import time
from collections.abc import Callable, Iterable

from gsmloc_core import Device, GsmlocError, ScannerError
from gsmloc_core.toolkit import canonical, suggestion
from gsmloc_radios.polling import PolledScanner, Seconds, TransientError
from gsmloc_radios.wifi import linux, macos, windows
from gsmloc_radios.wifi.interface import Interface

SYSTEMS: dict[str, Callable[[], list[Interface]]] = {
    "linux": linux.interfaces,
    "win32": windows.interfaces,
    "darwin": macos.interfaces,
}
AGE_SLACK_SECONDS = 1
WEAKEST_DBM = -127


class WifiScanner(PolledScanner):
    """`wifi:` uses the first wireless interface; `wifi:wlan1?pause=5` names one and slows down."""

    _interface: Interface

    def __init__(self, target: str = "", *, pause: Seconds = 0.5, reconnect: Seconds = 120) -> None:
        super().__init__(target, pause, reconnect)
        self._last_end = -math.inf

    def open(self) -> None:
        if not (found := _interfaces()):
            raise ScannerError("no wireless interface was found; turn Wi-Fi on")
        named = [each for each in found if canonical(self.target) in ("", canonical(each.name))]
        if not named:
            hint = suggestion(self.target, [each.name for each in found])
            raise ScannerError(f"there is no wireless interface {self.target!r}; {hint}")
        self._interface = named[0]
        self.target = self._interface.name

    def measure(self) -> dict[str, float]:
        # Systems also list what they heard earlier, in other rooms.
        since = max(time.monotonic() - AGE_SLACK_SECONDS, self._last_end)
        listed = self._interface.scan()
        self._last_end = time.monotonic()
        heard = [each for each in listed if each.age <= self._last_end - since]
        if not heard:
            raise TransientError(
                f"a scan on {self.target} heard no access point: none is in reach, or the scan "
                "was aborted; see whether the system's own list of networks fills"
            )
        valid = sorted((each.level, each.bssid) for each in heard if WEAKEST_DBM <= each.level < 0)
        if not valid:
            raise ScannerError(
                f"the driver of {self.target} gives no levels in dBm; use another Wi-Fi adapter"
            )
        # Of an access point's several entries, the strongest comes last and stays.
        return {f"wifi:{bssid.lower()}": float(level) for level, bssid in valid}

    @classmethod
    def devices(cls) -> Iterable[Device]:
        try:
            found = _interfaces()
        except GsmlocError:
            return []
        return [Device(each.description, f"wifi:{each.name}", each.note) for each in found]


def _interfaces() -> list[Interface]:
    if sys.platform not in SYSTEMS:
        raise ScannerError(f"`wifi:` works on Linux, Windows and macOS, not on {sys.platform}")
    return SYSTEMS[sys.platform]()
