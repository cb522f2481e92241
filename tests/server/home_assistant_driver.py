"""Runs the real Home Assistant under its own Python: `home_assistant_driver.py FOLDER`.

Each line of standard input is a method of `Driver` and its arguments, in JSON, and is answered by
a line. Nothing here reaches the machine's own Bluetooth, D-Bus, USB or network discovery.
"""

import asyncio
import json
import logging
import os
import sys
from unittest.mock import AsyncMock, patch

import aiohttp
import yaml
from bluetooth_adapters import BluetoothAdapters
from homeassistant import bootstrap, config_entries, core, loader, setup
from homeassistant.components import bluetooth, persistent_notification
from homeassistant.helpers import aiohttp_client
from homeassistant.helpers import config_validation as cv
from probatio import to_field_list


class NoAdapters(BluetoothAdapters):
    adapters = property(lambda self: {})
    default_adapter = "hci0"


class Proxy(bluetooth.BaseHaRemoteScanner):
    """What the ESPHome and Shelly integrations register, and feed in the same way."""

    def hear(self, address, level, data, age=0):
        moment = bluetooth.MONOTONIC_TIME() - age
        self._async_on_raw_advertisement(address, level, bytes.fromhex(data), {}, moment)


class Driver:
    def __init__(self, hass):
        self.hass = hass
        self.proxies = {}
        self.air = []
        self.changes = []
        self.called = []
        hass.bus.async_listen("state_changed", self._changed)

    @core.callback
    def _changed(self, event):
        if state := event.data["new_state"]:
            self.changes.append((state.entity_id, state.state))

    async def mqtt(self, port):
        entry = config_entries.ConfigEntry(
            domain="mqtt",
            title="broker",
            source="user",
            version=2,
            minor_version=1,
            data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
            options={},
            unique_id=None,
            discovery_keys={},
            subentries_data=None,
        )
        await self.hass.config_entries.async_add(entry)

    async def connect(self, source):
        proxy = Proxy(source, f"proxy-{source[-2:]}", None, False)
        undo = [proxy.async_setup(), bluetooth.async_register_scanner(self.hass, proxy)]
        self.proxies[source] = proxy, undo

    async def disconnect(self, source):
        for undo in self.proxies.pop(source)[1]:
            undo()

    async def hear(self, source, *advertisement):
        self.proxies[source][0].hear(*advertisement)

    async def transmit(self, advertisements):
        """From now on, these proxies hear these advertisements a few times a second."""
        self.air = advertisements

    async def keep_transmitting(self):
        while True:
            for source, *advertisement in self.air:
                if source in self.proxies:
                    await self.hear(source, *advertisement)
            await asyncio.sleep(0.3)

    async def flow(self, domain, *forms):
        manager = self.hass.config_entries.flow
        return await self._fill(manager, await manager.async_init(domain, context=USER), forms)

    async def open_flow(self, *forms):
        """Fill in the flow that Home Assistant has started by itself, if there is one."""
        manager = self.hass.config_entries.flow
        started = manager.async_progress_by_handler("gsmloc")
        return await self._fill(manager, started[0], forms) if started else None

    async def device_flow(self, *forms):
        (entry,) = self.hass.config_entries.async_entries("gsmloc")
        manager = self.hass.config_entries.subentries
        step = await manager.async_init((entry.entry_id, "device"), context=USER)
        return await self._fill(manager, step, forms)

    async def _fill(self, manager, step, forms):
        for form in forms:
            step = await manager.async_configure(step["flow_id"], form)
        await self.hass.async_block_till_done()
        shown = {key: step.get(key) for key in ("type", "step_id", "errors", "reason")}
        if schema := step.get("data_schema"):  # as the browser gets it
            shown["fields"] = to_field_list(schema, custom_serializer=cv.custom_serializer)
        return shown

    async def call(self, domain, service, data):
        await self.hass.services.async_call(domain, service, data, blocking=True)

    async def automate(self, text):
        """Load automations. Lights are stand-ins that note their calls."""
        for domain, service in (("light", "turn_on"), ("light", "turn_off")):
            self.hass.services.async_register(domain, service, self.called.append)
        config = {"automation": yaml.safe_load(text)}
        return await setup.async_setup_component(self.hass, "automation", config)

    async def calls(self):
        await self.hass.async_block_till_done()
        return [[call.service, *call.data["entity_id"]] for call in self.called]

    async def shorten_surveys(self, seconds):
        sys.modules["custom_components.gsmloc.coordinator"].SURVEY_SECONDS = seconds

    async def states(self):
        return {state.entity_id: state.as_dict() for state in self.hass.states.async_all()}

    async def history(self, entity):
        return [state for name, state in self.changes if name == entity]

    async def notifications(self):
        notes = persistent_notification._async_get_or_create_notifications(self.hass)
        return [note["message"] for note in notes.values()]


USER = {"source": "user"}


async def main(folder):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update({"http", "file_upload", "websocket_api", "usb"})
    hass.data[aiohttp_client.DATA_RESOLVER] = aiohttp.ThreadedResolver()  # in place of mDNS
    driver = Driver(hass)
    for domain in ("homeassistant", "bluetooth", *hass.config_entries.async_domains()):
        assert await setup.async_setup_component(hass, domain, {})
    await hass.async_start()
    hass.async_create_background_task(driver.keep_transmitting(), "air")
    while line := await asyncio.to_thread(sys.stdin.readline):
        method, *arguments = json.loads(line)
        print(json.dumps(await getattr(driver, method)(*arguments), default=str), flush=True)
    await hass.async_stop(force=True)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(relativeCreated)d %(name)s: %(message)s")
    logging.getLogger("custom_components").setLevel(logging.DEBUG)
    os.environ["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={sys.argv[1]}/no-bus"
    with (
        patch.object(bluetooth, "get_adapters", NoAdapters),
        patch.object(bluetooth, "_async_start_adapter_discovery", AsyncMock()),
        patch("habluetooth.manager.IS_LINUX", False),  # or it opens the kernel's Bluetooth socket
    ):
        asyncio.run(main(sys.argv[1]))
