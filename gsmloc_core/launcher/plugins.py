"""What is installed, and what is attached."""

import logging

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import JsonOption, print_json, print_table, registry, say

TIPS = {
    "wifi": "A laptop's own Wi-Fi is enough. Turn it on; `gsmloc scan wifi:` says what it lacks.",
    "ble": "For its Bluetooth, `gsmloc scan ble:` does the same.",
    "espresense": "ESP32 room nodes report to a broker: `gsmloc scan espresense:mqtt://HOST`.",
    "modem": "For a USB modem or an SDR, check the cable.",
    "sim": "Without any of these, try the simulator: `gsmloc scan sim:office`.",
}
"""What to try when nothing is found, by the scanner that it needs."""

log = logging.getLogger("gsmloc")


def plugins(as_json: JsonOption = False) -> None:
    """List the installed plugins and sites."""
    found = registry()
    rows = []
    for entry in sorted(found.entries(), key=lambda entry: (entry.kind, entry.name)):
        distribution = found.distributions.get(entry.plugin)
        summary = entry.summary + " (replaces the built-in)" * bool(found.replaced_by(entry))
        try:
            found.load(entry.kind, entry.name)
        except core.PluginError as error:
            summary = f"BROKEN: {error}"
        version = distribution.version if distribution else ""
        rows.append([entry.kind, entry.name, entry.plugin, version, summary])
    rows += [["site", name, "", "", ""] for name in toolkit.installed_sites()]
    rows += [["plugin", name, name, "", f"BROKEN: {why}"] for name, why in found.failures.items()]
    headings = ["kind", "name", "plugin", "version", "summary"]
    if as_json:
        print_json([dict(zip(headings, row, strict=True)) for row in rows])
    else:
        print_table(headings, rows)


def devices(as_json: JsonOption = False) -> None:
    """List attached receivers and the SOURCE for each."""
    attached: list[core.Device] = []
    for entry, scanner in registry().loadable("scanner"):
        try:
            attached += scanner.devices()
        except Exception as error:  # One driver's failure should not hide the others' devices.
            log.warning("scanner %r cannot list devices: %s", entry.name, toolkit.first_line(error))
    installed = registry().names("scanner")
    if as_json:
        print_json(attached)
    elif attached:
        rows = ([each.source or "-", each.description, each.note] for each in attached)
        print_table(["source", "device", "note"], rows)
        # Most computers list a serial port, with nothing on it.
        if "wifi" in installed and not any(each.source.startswith("wifi:") for each in attached):
            say(f"No Wi-Fi found. {TIPS['wifi']}")
    else:
        tips = (f"  {tip}" for name, tip in TIPS.items() if name in installed)
        say("\n".join(["No receiver found.", *tips]))
