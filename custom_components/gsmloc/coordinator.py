"""Once a second, sends the new readings and fetches each device's room."""

import logging
import time
from datetime import timedelta
from typing import NamedTuple

from homeassistant.components import persistent_notification
from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_NAME, CONF_TOKEN, CONF_URL
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import ConfigEntryAuthFailed
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.update_coordinator import DataUpdateCoordinator, UpdateFailed

from .client import Client, ServerError, TokenError
from .const import CONF_SITE, DOMAIN
from .identity import Identities
from .receivers import Receivers

INTERVAL = timedelta(seconds=1)
SURVEY_SECONDS = 120
"""A survey ends by itself, or a forgotten one would teach that every room is this one."""

log = logging.getLogger(__name__)

GsmlocEntry = ConfigEntry["Coordinator"]


class Survey(NamedTuple):
    zone: str
    ends: float


class Coordinator(DataUpdateCoordinator[dict[str, str | None]]):
    """Readings are not kept while the server is away: late, they would show a room long left."""

    def __init__(self, hass: HomeAssistant, entry: GsmlocEntry) -> None:
        super().__init__(hass, log, config_entry=entry, name=DOMAIN, update_interval=INTERVAL)
        self.surveys: dict[str, Survey] = {}
        devices = {each.data[CONF_NAME]: each.data for each in entry.subentries.values()}
        self._names = list(devices)
        self._receivers = Receivers(hass, Identities(devices))
        session = async_get_clientsession(hass)
        self._client = Client(session, entry.data[CONF_URL], entry.data[CONF_TOKEN])
        self._site = entry.data[CONF_SITE]
        self._warned = False

    def survey(self, device: str, zone: str) -> None:
        """Label the device's readings with this zone for a while, or stop if it is empty."""
        self.surveys.pop(device, None)
        if zone:
            self.surveys[device] = Survey(zone, time.monotonic() + SURVEY_SECONDS)

    async def _async_update_data(self) -> dict[str, str | None]:
        self.surveys = {name: s for name, s in self.surveys.items() if s.ends > time.monotonic()}
        zones = {name: survey.zone for name, survey in self.surveys.items()}
        readings = [
            {"device": name, "channel": channel, "level": level, "zone": zones.get(name)}
            for name, channel, level in self._receivers.heard()
        ]
        try:
            if readings:
                self._warn(await self._client.send(self._site, readings, self._receivers.online()))
            places = await self._client.places(self._site)
        except ServerError as error:
            self._end_surveys(error)
            failure = ConfigEntryAuthFailed if isinstance(error, TokenError) else UpdateFailed
            raise failure(str(error)) from None
        folded = {name.casefold(): place for name, place in places.items()}
        return {name: folded.get(name.casefold(), "away") for name in self._names}

    def _warn(self, warning: str | None) -> None:
        if warning and not self._warned:
            self._warned = True
            log.warning("The server cannot place the devices: %s", warning)

    def _end_surveys(self, error: ServerError) -> None:
        if self.surveys:
            self.surveys.clear()
            message = f"The survey has stopped early: {error}. Start it again."
            persistent_notification.async_create(self.hass, message, "gsmloc", "gsmloc_survey")
