from homeassistant.components.sensor import SensorEntity
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .coordinator import GsmlocEntry
from .entity import DeviceEntity


async def async_setup_entry(
    hass: HomeAssistant, entry: GsmlocEntry, add: AddConfigEntryEntitiesCallback
) -> None:
    for device in entry.subentries.values():
        add([Room(entry.runtime_data, device)], config_subentry_id=device.subentry_id)


class Room(DeviceEntity, SensorEntity):
    """The device's zone, `away`, or unknown."""

    _attr_translation_key = "room"
    _attr_icon = "mdi:home-map-marker"

    @property
    def native_value(self) -> str | None:
        return self.coordinator.data[self._device]
