"""The `ble` scanner, on bleak."""

from __future__ import annotations

import logging
import queue
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gsmloc_core import Device, Reading, ReadingScanner, ScannerError, ScannerTimeoutError
from gsmloc_core.toolkit import first_line, require_extra
from gsmloc_radios.ble.identity import Selection, beacon_id, is_lasting
from gsmloc_radios.dbus import AbsentError, Service
from gsmloc_radios.polling import Seconds, retried

if TYPE_CHECKING:
    from bleak.backends.device import BLEDevice
    from bleak.backends.scanner import AdvertisementData

ROUND_SECONDS = 5.0
"""Discovery restarts this often. Linux then reports each advertiser anew, bleak forgets the
addresses that it has met, and an adapter that was switched off is noticed."""
POLL_SECONDS = 0.05
TIMEOUT_SECONDS = 30.0
CLOSE_SECONDS = 5.0
SILENCE_SECONDS = 20.0
MAX_WAITING = 100_000
NO_LEVEL = -127

BLUEZ = Service("BlueZ", "org.bluez", "/", {})
ADAPTER = "org.bluez.Adapter1"

log = logging.getLogger("gsmloc")


class BleScanner(ReadingScanner):
    """`ble:` uses the first adapter, and `ble:hci1` names one on Linux."""

    def __init__(self, target: str = "", *, only: str = "", reconnect: Seconds = 120) -> None:
        super().__init__(target.strip())
        self._only = Selection(only)
        self._reconnect = reconnect
        self._listener: threading.Thread | None = None

    def open(self) -> None:
        require_extra("ble", "Bluetooth", "bleak")
        if self.target and sys.platform != "linux":
            raise ScannerError("only Linux can choose a Bluetooth adapter; type `ble:` alone")
        self._heard: queue.SimpleQueue[Reading | Exception | None] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._silent_since: float | None = time.monotonic()
        self._listener = threading.Thread(target=self._listen, name="ble", daemon=True)
        self._listener.start()

    def close(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            self._closed.set()
            self._heard.put(None)
            listener.join(CLOSE_SECONDS)

    def readings(self) -> Iterator[Reading]:
        for item in iter(self._heard.get, None):
            if isinstance(item, Exception):
                raise item
            yield item

    @classmethod
    def devices(cls) -> Iterable[Device]:
        lack = "" if find_spec("bleak") else "needs the extra 'ble'"
        if sys.platform != "linux":
            # Asking the system would raise its permission prompt.
            return [] if lack else [Device("Bluetooth", "ble:", "if this computer has it")]
        try:
            objects = BLUEZ.objects()
        except AbsentError:
            return []
        return [
            Device(
                "Bluetooth adapter",
                f"ble:{path.rpartition('/')[2]}",
                lack or ("" if found[ADAPTER].get("Powered") else "switched off"),
            )
            for path, found in sorted(objects.items())
            if ADAPTER in found
        ]

    def _listen(self) -> None:
        import asyncio

        try:
            with asyncio.Runner() as runner:
                runner.run(self._round())
                while not self._closed.is_set():
                    self._mention_silence()
                    retried(lambda: runner.run(self._round()), self._reconnect)
        except Exception as error:
            self._heard.put(error)

    async def _round(self) -> None:
        import asyncio

        from bleak import BleakScanner
        from bleak.args.bluez import BlueZScannerArgs
        from bleak.exc import BleakError

        if self._closed.is_set():
            return
        bluez = BlueZScannerArgs(filters={"DuplicateData": True})
        if self.target:
            bluez["adapter"] = self.target
        try:
            # Without `use_bdaddr`, macOS gives ids that no other computer shares.
            scanner = BleakScanner(self._advertised, bluez=bluez, cb={"use_bdaddr": True})
            async with asyncio.timeout(ROUND_SECONDS + TIMEOUT_SECONDS), scanner:
                end = time.monotonic() + ROUND_SECONDS
                while time.monotonic() < end and not self._closed.is_set():
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            raise ScannerTimeoutError("Bluetooth does not answer; turn it off and on") from None
        except (BleakError, OSError, EOFError) as error:
            said = error.args[0] if hasattr(error, "reason") else first_line(error)
            raise ScannerError(
                f"Bluetooth cannot scan ({said.rstrip('.')}); "
                "turn it on, permit its use, and see `gsmloc devices`"
            ) from None

    def _advertised(self, device: BLEDevice, data: AdvertisementData) -> None:
        if NO_LEVEL < data.rssi < 0 and (name := self._name(device.address.lower(), data)):
            self._silent_since = time.monotonic()
            if self._heard.qsize() < MAX_WAITING:
                self._heard.put(Reading(time.time(), "", f"ble:{name}", data.rssi))

    def _name(self, address: str, data: AdvertisementData) -> str | None:
        beacon = beacon_id(data.manufacturer_data, data.service_data)
        if self._only.names:
            return next((each for each in (address, beacon) if each and each in self._only), None)
        lasting = is_lasting(address, _is_public(data), data.manufacturer_data)
        return beacon or (address if lasting else None)

    def _mention_silence(self) -> None:
        if self._silent_since and time.monotonic() - self._silent_since > SILENCE_SECONDS:
            self._silent_since = None
            log.warning(
                "Bluetooth has heard %s for %.0f s; bring one into reach",
                "none of those named" if self._only.names else "no beacon and no fixed address",
                SILENCE_SECONDS,
            )


def _is_public(data: AdvertisementData) -> bool:
    """An address does not show whether it is public. Linux and Windows say; macOS does not."""
    details = data.platform_data[1]
    if sys.platform == "win32":
        return bool((details.adv or details.scan).bluetooth_address_type == 0)
    return sys.platform == "linux" and bool(details.get("AddressType") == "public")
