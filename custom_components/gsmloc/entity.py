from homeassistant.config_entries import ConfigSubentry
from homeassistant.const import CONF_NAME
from homeassistant.helpers.device_registry import DeviceInfo
from homeassistant.helpers.update_coordinator import CoordinatorEntity

from .const import DOMAIN
from .coordinator import Coordinator


class DeviceEntity(CoordinatorEntity[Coordinator]):
    """Its ids come from the subentry's, since the device's own may be a secret key."""

    _attr_has_entity_name = True

    def __init__(self, coordinator: Coordinator, device: ConfigSubentry) -> None:
        super().__init__(coordinator)
        self._device = device.data[CONF_NAME]
        self._attr_unique_id = f"{device.subentry_id}_{self.translation_key}"
        self._attr_device_info = DeviceInfo(
            identifiers={(DOMAIN, device.subentry_id)}, name=device.title
        )
