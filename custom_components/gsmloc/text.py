from homeassistant.components.text import TextEntity
from homeassistant.const import EntityCategory
from homeassistant.core import HomeAssistant
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .coordinator import GsmlocEntry
from .entity import DeviceEntity


async def async_setup_entry(
    hass: HomeAssistant, entry: GsmlocEntry, add: AddConfigEntryEntitiesCallback
) -> None:
    for device in entry.subentries.values():
        add([Survey(entry.runtime_data, device)], config_subentry_id=device.subentry_id)


class Survey(DeviceEntity, TextEntity):
    """The room that the device is surveying. It is empty again when the survey ends."""

    _attr_translation_key = "survey"
    _attr_icon = "mdi:map-marker-plus"
    _attr_entity_category = EntityCategory.CONFIG
    _attr_native_max = 128

    @property
    def native_value(self) -> str:
        survey = self.coordinator.surveys.get(self._device)
        return survey.zone if survey else ""

    async def async_set_value(self, value: str) -> None:
        self.coordinator.survey(self._device, value.strip())
        self.async_write_ha_state()
