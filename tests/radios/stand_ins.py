"""Stand-ins for NetworkManager and iw."""

from radios.bus import Mock

NM = "org.freedesktop.NetworkManager"
WIRELESS = f"{NM}.Device.Wireless"
ROOT = "/org/freedesktop"

# Like the real one, it answers at once, scans later, and keeps listing what it no longer hears.
SCAN = """
from gi.repository import GLib
def finish(self=self, objects=objects, dbus=dbus):
    self.scans = getattr(self, "scans", 0) + 1
    device = self.props["{nm}.Device.Wireless"]
    now = device["LastScan"] // 1000 + 8
    heard = {scans!r}[(self.scans - 1) % {count}]
    for path in device["AccessPoints"]:
        point = objects[path].props["{nm}.AccessPoint"]
        if (level := heard.get(point["HwAddress"].lower())) is not None:
            below = -40 - min(max(level, -100), -40)
            point["Strength"] = dbus.Byte(100 - int(100.0 * below / 60.0))
            point["LastSeen"] = dbus.Int32(now - 2)
        elif point["LastSeen"] > 0:
            point["LastSeen"] = dbus.Int32(point["LastSeen"] | 1)  # rounded anew
    device["LastScan"] = dbus.Int64(now * 1000)
GLib.timeout_add(5, finish)
"""


class NetworkManager(Mock):
    def __init__(self, address):
        super().__init__(address, NM, "--template", "networkmanager")
        self.known = set()
        self.call(ROOT, "AddEthernetDevice", "ssi", "0", "eth0", 100)
        self.device = self.add_interface("wlp2s0")

    def add_interface(self, name, state=100):
        path = self.call(ROOT, "AddWiFiDevice", "ssi", name, name, state)
        self.call(path, "AddProperty", "ssv", WIRELESS, "LastScan", ("x", 1_000_000))
        return path

    def hears(self, *scans):
        """Each scan is dBm by BSSID. They repeat."""
        for bssid in sorted(set().union(*scans) - self.known):
            self.known.add(bssid)
            about = (self.device, str(len(self.known)), "net", bssid.upper(), 2, 2412, 54, 50, 0)
            self.call(ROOT, "AddAccessPoint", "ssssuuuyu", *about)
        self.on_scan(SCAN.format(nm=NM, scans=list(scans), count=len(scans)))

    def on_scan(self, code):
        self.define(self.device, WIRELESS, "RequestScan", "a{sv}", "", code)


class Iw:
    """A shell script that prints what iw does. `on_scan` gives its scan command."""

    INTERFACES = (
        "phy#0\n\tUnnamed/non-netdev interface\n\t\ttype P2P-device\n"
        "\tInterface ap0\n\t\ttype AP\n\tInterface wlp2s0\n\t\tifindex 3\n\t\ttype managed\n"
    )

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "iw"
        (folder / "interfaces").write_text(self.INTERFACES)
        self.path.write_text(
            f"""#!/bin/sh
            cd '{folder}'
            case "$*" in
            dev) cat interfaces;;
            "dev wlp2s0 scan") . ./scan;;
            "dev wlp2s0 scan dump") cat listing;;
            *) echo "command failed: No such device (-19)" >&2; exit 237;;
            esac"""
        )
        self.path.chmod(0o755)
        self.on_scan("cat listing")

    def lists(self, listing):
        (self.folder / "listing").write_text(listing)

    def on_scan(self, script):
        (self.folder / "scan").write_text(script)
