"""FIND3's passive mode: fixed receivers report the devices that they hear."""

import math
import time
from collections.abc import Collection

from gsmloc_core import InputError, Reading
from gsmloc_core.toolkit import canonical
from gsmloc_server import limits
from gsmloc_server.find3.body import Find3Scan
from gsmloc_server.live import intake
from gsmloc_server.live.readings import Readings
from gsmloc_server.live.tracking import TrackedSite

LARGEST_SKEW = 3_600
"""A report more seconds than this behind the others is from a recording, not from a slow clock."""


class Passive:
    """One site's passive receivers. A device is named as in FIND3: `wifi-aa:bb:...`.

    Receivers hear the neighbours too. With `wanted` devices, by that name or by address, no other
    is tracked. Without, all are, as in FIND3, but none reaches the store or a sink.
    """

    def __init__(self, site: TrackedSite, wanted: Collection[str], window: float | None) -> None:
        self.readings = Readings(site, window, strangers=not wanted)
        self.surveying: dict[str, str] = {}
        """The zone that each surveying device is in."""
        self._site = site
        self._wanted = set(map(canonical, wanted))
        self._ahead = -math.inf
        """The latest of the receivers' clocks, less the monotonic one."""

    async def add(self, report: Find3Scan) -> int:
        """Returns how many of its readings were taken."""
        if not any(report.s.values()):
            raise InputError("the scan has no readings; check that the receiver may scan")
        moment, readings = self._time(report), []
        for kind, levels in report.s.items():
            channel = self._channel(report.device, canonical(kind))
            for address, level in (levels or {}).items():
                device = f"{canonical(kind)}-{canonical(address)}"
                zone = self.surveying.get(device, "")
                if zone or not self._wanted or self._wanted & {device, canonical(address)}:
                    name = intake.checked_name("device", device)
                    readings.append(Reading(moment, name, channel, level, zone))
        await self.readings.add(readings)
        return len(readings)

    def survey(self, device: str, zone: str) -> None:
        """Store the device's scans under this zone from now on, or stop if it is blank."""
        if not canonical(zone):
            self.surveying.pop(canonical(device), None)
            return
        self._site.live.check_writable()
        if canonical(device) not in self.surveying and len(self.surveying) >= limits.DEVICES:
            raise InputError(f"{limits.DEVICES:,} devices are surveying already; stop some")
        self.surveying[canonical(device)] = intake.checked_name("zone", zone).lower()

    def _time(self, report: Find3Scan) -> float:
        """Receivers' clocks differ, and one that is slow would cut its readings off the others'."""
        now = time.monotonic()
        ahead = (report.time or time.time()) - now
        if not 0 < self._ahead - ahead < LARGEST_SKEW:
            self._ahead = ahead
        return now + self._ahead

    def _channel(self, receiver: str, kind: str) -> str:
        """`rx:NAME`, unless the survey has the name in FIND3's dumps, or the bare one."""
        name = canonical(intake.checked_name("receiver", receiver))
        names = (f"rx:{name}", f"{kind}:{name}-{kind}", name)
        return intake.checked_channel(
            next((n for n in names if n in self._site.live.channels), names[0])
        )
