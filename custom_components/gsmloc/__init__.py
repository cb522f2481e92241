"""Sends a gsmloc server the levels at which Home Assistant's Bluetooth receivers hear devices."""

from homeassistant.const import Platform
from homeassistant.core import HomeAssistant

from .coordinator import Coordinator, GsmlocEntry

PLATFORMS = [Platform.SENSOR, Platform.TEXT]


async def async_setup_entry(hass: HomeAssistant, entry: GsmlocEntry) -> bool:
    """It succeeds with the server away too, and the entities are unavailable until it is back."""
    entry.runtime_data = coordinator = Coordinator(hass, entry)
    await coordinator.async_refresh()
    # A coordinator rests without listeners, but readings must flow with every entity disabled.
    entry.async_on_unload(coordinator.async_add_listener(lambda: None))
    entry.async_on_unload(entry.add_update_listener(_reload))
    await hass.config_entries.async_forward_entry_setups(entry, PLATFORMS)
    return True


async def async_unload_entry(hass: HomeAssistant, entry: GsmlocEntry) -> bool:
    return await hass.config_entries.async_unload_platforms(entry, PLATFORMS)


async def _reload(hass: HomeAssistant, entry: GsmlocEntry) -> None:
    hass.config_entries.async_schedule_reload(entry.entry_id)
