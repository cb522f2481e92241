"""A server for many devices, its thin client, MQTT, and FIND3's protocol."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_commands(register: Register) -> None:
    register("serve", f"{__name__}.command:serve", "Track many devices over HTTP, with a live map.")
    register(
        "token", f"{__name__}.store.commands:token", "Add, list and revoke the server's tokens."
    )
    register(
        "history",
        f"{__name__}.store.commands:history",
        "Show or export the visits that a server has stored.",
    )


@hookimpl
def register_scanners(register: Register) -> None:
    register("find3", f"{__name__}.find3.dump:Find3Dump", "FIND3's dump files, a JSON scan a line")


@hookimpl
def register_scan_sinks(register: Register) -> None:
    for name in ("http", "https", "send"):
        register(name, f"{__name__}.sinks.sender:Sender", "posts scans to a gsmloc server")


@hookimpl
def register_estimate_sinks(register: Register) -> None:
    for name in ("mqtt", "mqtts"):
        register(
            name, f"{__name__}.sinks.mqtt:MqttSink", "publishes zone changes for Home Assistant"
        )
    for name in ("http", "https"):
        register(name, f"{__name__}.sinks.webhook:Webhook", "posts events to a webhook")
