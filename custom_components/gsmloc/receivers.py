"""Reads what Home Assistant's own Bluetooth receivers have heard. It connects to none of them.

A proxy serves one subscriber, so a second connection would cut off Home Assistant's. And Home
Assistant's callbacks pass on only the preferred receiver, so each receiver's record is polled.
"""

from collections.abc import Iterator

from homeassistant.components import bluetooth
from homeassistant.core import HomeAssistant

from .identity import Identities

FRESH_SECONDS = 3
"""A receiver remembers an advertisement for minutes, even across a restart."""


class Receivers:
    def __init__(self, hass: HomeAssistant, identities: Identities) -> None:
        self._hass = hass
        self._identities = identities
        self._stamps: dict[str, dict[str, float]] = {}

    def heard(self) -> Iterator[tuple[str, str, int]]:
        """The device, channel and level of each chosen advertisement since the last call."""
        oldest = bluetooth.MONOTONIC_TIME() - FRESH_SECONDS
        for scanner in bluetooth.async_current_scanners(self._hass):
            before = self._stamps.get(scanner.source, {})
            self._stamps[scanner.source] = stamps = scanner.discovered_device_timestamps
            for address, stamp in stamps.items():
                if stamp < oldest or stamp == before.get(address):
                    continue
                if found := scanner.get_discovered_device_advertisement_data(address):
                    _, advertisement = found
                    name = self._identities.name(address, advertisement.manufacturer_data)
                    if name and -127 < advertisement.rssi < 127:  # the two ends mean "no level"
                        yield name, _channel(scanner.source), advertisement.rssi

    def online(self) -> dict[str, bool]:
        """By channel. A disconnected proxy leaves the list of scanners, but keeps its entry."""
        entries = self._hass.config_entries.async_entries(bluetooth.DOMAIN, include_ignore=False)
        known = [*self._stamps, *(entry.unique_id for entry in entries if entry.unique_id)]
        scanners = bluetooth.async_current_scanners(self._hass)
        return {_channel(source): False for source in known} | {
            _channel(scanner.source): scanner.scanning for scanner in scanners
        }


def _channel(source: str) -> str:
    """By the receiver's address, so that renaming it does not spoil the survey."""
    return f"rx:{source.lower()}"
