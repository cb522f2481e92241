"""The `wifi` scanner."""

import time
from collections.abc import Iterable, Iterator

from gsmloc_core import Device, Scan, Scanner, ScannerError
from gsmloc_wifi import iw

BUSY_TRIES = 20
BUSY_PAUSE_SECONDS = 0.5
AGE_SLACK_SECONDS = 1


class WifiScanner(Scanner):
    """`wifi:` uses the first wireless interface; `wifi:wlan1?pause=5` names one and slows down."""

    def __init__(self, target: str = "", pause: float = 0.5) -> None:
        super().__init__(target)
        self.pause = max(pause, 0)
        self._through_network_manager = False

    def open(self) -> None:
        self.target = self.target or next(iter(iw.interfaces()), "")
        if not self.target:
            raise ScannerError("no wireless interface was found; turn Wi-Fi on")

    def scans(self) -> Iterator[Scan]:
        while True:
            yield Scan(self._patient_scan(), time.time())
            time.sleep(self.pause)

    @classmethod
    def devices(cls) -> Iterable[Device]:
        try:
            return [Device(f"Wi-Fi interface {name}", f"wifi:{name}") for name in iw.interfaces()]
        except ScannerError:
            return []

    def _patient_scan(self) -> dict[str, float]:
        for _ in range(BUSY_TRIES - 1):
            try:
                return self._scan()
            except iw.BusyError:
                time.sleep(BUSY_PAUSE_SECONDS)
        return self._scan()

    def _scan(self) -> dict[str, float]:
        began = time.monotonic()
        listing = self._listing()
        return iw.levels_in(listing, max_age=time.monotonic() - began + AGE_SLACK_SECONDS)

    def _listing(self) -> str:
        if not self._through_network_manager:
            try:
                return iw.run("iw", "dev", self.target, "scan")
            except iw.NotPermittedError:
                if not iw.find("nmcli"):
                    raise
                self._through_network_manager = True
        # A user may ask NetworkManager for a scan, and read the result in dBm from the kernel.
        iw.run("nmcli", "device", "wifi", "list", "ifname", self.target, "--rescan", "yes")
        return iw.run("iw", "dev", self.target, "scan", "dump")
