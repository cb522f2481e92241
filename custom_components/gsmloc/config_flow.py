"""The forms for the server, and for each device to track."""

import re
from collections.abc import Mapping
from typing import Any

import voluptuous as vol
from homeassistant.components import bluetooth
from homeassistant.config_entries import (
    SOURCE_USER,
    ConfigEntry,
    ConfigFlow,
    ConfigFlowResult,
    ConfigSubentryFlow,
    SubentryFlowResult,
)
from homeassistant.const import CONF_NAME, CONF_TOKEN, CONF_URL
from homeassistant.core import callback
from homeassistant.helpers import selector
from homeassistant.helpers.aiohttp_client import async_get_clientsession

from .client import Client, ServerError, TokenError
from .const import CONF_IDENTIFIER, CONF_IRK, CONF_SITE, DEVICE, DOMAIN
from .identity import ibeacon, parse_identifier, parse_irk

PRIVATE_DEVICE = "private_ble_device"
SECRET = selector.TextSelector({"type": selector.TextSelectorType.PASSWORD})
SERVER = vol.Schema({vol.Required(CONF_URL): str, vol.Optional(CONF_TOKEN): SECRET})

_URL = re.compile(r"(?P<url>https?://[^@?#\s]+?)(/t/(?P<token>[\w.~-]+))?/?(#.*)?", re.ASCII)
_TOKEN = re.compile(r"[\w.~-]*", re.ASCII)
_KEY = re.compile(r"[0-9a-fA-F]{32}|[\w+/]{22}==")


class ServerFlow(ConfigFlow, domain=DOMAIN):
    _server: dict[str, str]
    _sites: list[str]

    @classmethod
    @callback
    def async_get_supported_subentry_types(
        cls, config_entry: ConfigEntry
    ) -> dict[str, type[ConfigSubentryFlow]]:
        return {DEVICE: DeviceFlow}

    async def async_step_user(self, typed: dict[str, str] | None = None) -> ConfigFlowResult:
        errors = await self._connect(typed) if typed else {}
        if typed and not errors:
            only = {CONF_SITE: self._sites[0]} if len(self._sites) == 1 else None
            return await self.async_step_site(only)
        known = {} if self.source == SOURCE_USER else self._entry().data
        url = (typed or known).get(CONF_URL, "").partition("/t/")[0]
        schema = self.add_suggested_values_to_schema(SERVER, {CONF_URL: url})
        return self.async_show_form(step_id="user", data_schema=schema, errors=errors)

    async def async_step_site(self, chosen: dict[str, str] | None = None) -> ConfigFlowResult:
        if not chosen:
            schema = vol.Schema({vol.Required(CONF_SITE): vol.In(self._sites)})
            return self.async_show_form(step_id="site", data_schema=schema)
        data = self._server | chosen
        if self.source != SOURCE_USER:
            entry = self._entry()
            if not self.hass.config_entries.async_update_entry(entry, data=data):
                self.hass.config_entries.async_schedule_reload(entry.entry_id)
            return self.async_abort(reason="reconfigure_successful")
        self._async_abort_entries_match({CONF_URL: data[CONF_URL], CONF_SITE: data[CONF_SITE]})
        return self.async_create_entry(title=data[CONF_SITE], data=data)

    async def async_step_reconfigure(self, typed: None = None) -> ConfigFlowResult:
        return await self.async_step_user()

    async def async_step_reauth(self, data: Mapping[str, Any]) -> ConfigFlowResult:
        return await self.async_step_user()

    def _entry(self) -> ConfigEntry:
        return self.hass.config_entries.async_get_known_entry(self.context["entry_id"])

    async def _connect(self, typed: dict[str, str]) -> dict[str, str]:
        """The form's errors. A token in the URL is taken out of it, since URLs are logged."""
        if not (parts := _URL.fullmatch(typed[CONF_URL].strip())) or "/t/" in parts["url"]:
            return {CONF_URL: "invalid_url"}
        url, token = parts["url"], typed.get(CONF_TOKEN, "").strip() or parts["token"] or ""
        if not _TOKEN.fullmatch(token):
            return {CONF_TOKEN: "invalid_auth"}
        try:
            self._sites = await Client(async_get_clientsession(self.hass), url, token).sites()
        except TokenError:
            return {CONF_TOKEN: "invalid_auth"}
        except (ServerError, KeyError, TypeError):
            return {CONF_URL: "cannot_connect"}
        self._server = {CONF_URL: url, CONF_TOKEN: token}
        return {}


class DeviceFlow(ConfigSubentryFlow):
    async def async_step_user(self, typed: dict[str, str] | None = None) -> SubentryFlowResult:
        errors = {}
        if typed:
            name, identity = " ".join(typed[CONF_NAME].split()), self._identity(typed)
            others = [each.data for each in self._get_entry().subentries.values()]
            # The name goes to the server and into logs, so a key pasted there is refused.
            if not 0 < len(name) <= 128 or _KEY.search(name):
                errors[CONF_NAME] = "invalid_name"
            elif any(other[CONF_NAME].casefold() == name.casefold() for other in others):
                errors[CONF_NAME] = "name_taken"
            elif not identity:
                errors["base"] = "invalid_identity"
            elif any(identity.items() <= other.items() for other in others):
                errors["base"] = "already_tracked"
            else:
                return self.async_create_entry(title=name, data={CONF_NAME: name} | identity)
        choice = selector.SelectSelector({"options": self._choices(), "custom_value": True})
        schema = {
            vol.Required(CONF_NAME): str,
            vol.Optional(CONF_IDENTIFIER): choice,
            vol.Optional(CONF_IRK): SECRET,
        }
        return self.async_show_form(step_id="user", data_schema=vol.Schema(schema), errors=errors)

    def _identity(self, typed: dict[str, str]) -> dict[str, str] | None:
        identifier, key = typed.get(CONF_IDENTIFIER, ""), typed.get(CONF_IRK, "")
        if identifier and key:
            return None
        for entry in self.hass.config_entries.async_entries(PRIVATE_DEVICE):
            if entry.entry_id == identifier:
                key = entry.data[CONF_IRK]
        kind, value = (
            (CONF_IRK, parse_irk(key)) if key else (CONF_IDENTIFIER, parse_identifier(identifier))
        )
        return {kind: value} if value else None

    def _choices(self) -> list[selector.SelectOptionDict]:
        """Private devices that Home Assistant knows, then what it hears, the strongest first."""
        entries = self.hass.config_entries.async_entries(PRIVATE_DEVICE, include_ignore=False)
        labels = {entry.entry_id: f"{entry.title} (Private BLE Device)" for entry in entries}
        heard = bluetooth.async_discovered_service_info(self.hass, connectable=False)
        for each in sorted(heard, key=lambda each: -each.rssi):
            if beacon := ibeacon(each.manufacturer_data):
                labels[beacon] = f"iBeacon {beacon}"
            elif each.name != each.address:  # a nameless address is most often a changing one
                labels[each.address] = f"{each.name} ({each.address})"
        return [{"value": value, "label": label} for value, label in labels.items()]
