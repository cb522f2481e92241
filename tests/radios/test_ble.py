"""`ble:` through the real bleak, against a mock of BlueZ."""

import json
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core import InputError, ScannerError, open_scanner
from gsmloc_core.testing import ScannerContract
from gsmloc_radios.ble import scanner as ble
from gsmloc_radios.ble.identity import APPLE, EDDYSTONE, beacon_id
from radios.bus import Mock, wait_until

pytest.importorskip("bleak")

ADAPTER, DEVICE = "org.bluez.Adapter1", "org.bluez.Device1"
BLE = "ble:?window=0.2"
UUID = "e2c56db5-dffb-48d2-b060-d0f5a71096e0"
PUBLIC, STATIC, PRIVATE = "58:2d:34:00:00:01", "c4:7c:8d:00:00:02", "70:81:94:0d:fb:aa"
UID_FRAME = bytes.fromhex("00ee 00112233445566778899 aabbccddeeff 0000")

# Every advertiser is heard again and again while the adapter discovers.
ADVERTISE = """
from gi.repository import GLib
def advertise(self=self, objects=objects):
    if self.props["org.bluez.Adapter1"]["Discovering"]:
        for each in list(objects.values()):
            if device := each.props.get("org.bluez.Device1"):
                each.UpdateProperties("org.bluez.Device1", {"RSSI": device["RSSI"]})
    return True
GLib.timeout_add(30, advertise)
"""


def ibeacon(major, minor):
    return bytes.fromhex(f"0215 {UUID.replace('-', '')} {major:04x} {minor:04x} c5")


class BlueZ(Mock):
    def __init__(self, address):
        super().__init__(address, "org.bluez", "--template", "bluez5")
        self.adapter = self.call("/", "AddAdapter", "ss", "hci0", "pc", interface="org.bluez.Mock")
        if "Roles" not in self.properties():
            self.call(self.adapter, "AddProperty", "ssv", ADAPTER, "Roles", ("as", ["central"]))
        self.define(self.adapter, ADAPTER, "Advertise", "", "", ADVERTISE)
        self.call(self.adapter, "Advertise", None, interface=ADAPTER)

    def properties(self):
        interface = "org.freedesktop.DBus.Properties"
        found = self.call(self.adapter, "GetAll", "s", ADAPTER, interface=interface)
        return {name: value for name, (_, value) in found.items()}

    def add(self, address, level, kind="random", apple=None, eddystone=None):
        properties = {
            "Address": ("s", address.upper()),
            "AddressType": ("s", kind),
            "Alias": ("s", "thing"),
            "Adapter": ("o", self.adapter),
            "RSSI": ("n", level),
        }
        if apple:
            properties["ManufacturerData"] = ("a{qv}", {APPLE: ("ay", apple)})
        if eddystone:
            properties["ServiceData"] = ("a{sv}", {EDDYSTONE: ("ay", eddystone)})
        path = f"{self.adapter}/dev_{address.upper().replace(':', '_')}"
        self.call("/", "AddObject", "ssa{sv}a(ssss)", path, DEVICE, properties, [])


@pytest.fixture
def bluez(bus):
    with BlueZ(bus) as mock:
        yield mock


@pytest.fixture
def street(bluez):
    bluez.add(PUBLIC, -60, "public")
    bluez.add(STATIC, -70)
    bluez.add(PRIVATE, -40)
    bluez.add("1f:00:00:00:00:03", -45)
    bluez.add("f1:00:00:00:00:04", -50, apple=bytes.fromhex("12020001"))
    bluez.add("55:00:00:00:00:05", -65, apple=ibeacon(1, 40004))
    bluez.add("55:00:00:00:00:06", -66, apple=ibeacon(10, 2))
    bluez.add("55:00:00:00:00:07", -75, eddystone=UID_FRAME)
    bluez.add("c0:00:00:00:00:08", -127)
    bluez.add("c0:00:00:00:00:09", 127)


def merged(scans):
    return {channel: level for scan in scans for channel, level in scan.items()}


def listed(gsmloc):
    result = gsmloc("devices", "--json")
    assert not result.err
    found = json.loads(result.out)
    return {each["source"]: each["note"] for each in found if each["source"].startswith("ble:")}


class TestBle(ScannerContract):
    name = "ble:?window=0.05"

    @pytest.fixture(autouse=True)
    def beacon(self, bluez):
        bluez.add(STATIC, -70)


def test_only_lasting_identities_are_recorded(street, levels):
    assert merged(levels("ble:", 10)) == {
        f"ble:{PUBLIC}": -60,
        f"ble:{STATIC}": -70,
        f"ble:{UUID}-1-40004": -65,
        f"ble:{UUID}-10-2": -66,
        "ble:00112233445566778899-aabbccddeeff": -75,
    }


@pytest.mark.parametrize(
    ("only", "heard"),
    [
        (UUID.upper(), {f"ble:{UUID}-1-40004": -65, f"ble:{UUID}-10-2": -66}),
        (f"{UUID}-1, ble:{PRIVATE}", {f"ble:{UUID}-1-40004": -65, f"ble:{PRIVATE}": -40}),
        ("55:00:00:00:00:06", {"ble:55:00:00:00:00:06": -66}),
    ],
)
def test_only_those_named_are_recorded(street, levels, only, heard):
    assert merged(levels(f"{BLE}&only={only}", 3)) == heard


def test_a_mistyped_name_is_refused():
    with pytest.raises(InputError, match="'kitchen' is no Bluetooth address"):
        open_scanner("ble:?only=kitchen")


@given(st.binary(max_size=30), st.sampled_from([b"", b"\x00", b"\x02\x15"]))
def test_a_name_comes_only_from_a_whole_frame(data, start):
    frame = start + data
    if beacon_id({APPLE: frame}, {}):
        assert (frame[:2], len(frame) >= 22) == (b"\x02\x15", True)
    if beacon_id({}, {EDDYSTONE: frame}):
        assert (frame[0], len(frame) >= 18) == (0, True)


def test_discovery_ends_with_the_scanner(street, bluez):
    with open_scanner(BLE) as scanner:
        next(iter(scanner))
        assert bluez.properties()["Discovering"]
    assert not bluez.properties()["Discovering"]


def test_an_adapter_that_is_switched_off_is_noticed(street, bluez, monkeypatch):
    monkeypatch.setattr(ble, "ROUND_SECONDS", 0.2)
    with open_scanner(f"{BLE}&reconnect=0") as scanner:
        scans = iter(scanner)
        next(scans)
        bluez.update(bluez.adapter, ADAPTER, Powered=("b", False))
        with pytest.raises(ScannerError, match="No powered Bluetooth adapter"):
            list(scans)


def test_scans_go_on_when_the_adapter_is_back(street, bluez, monkeypatch, caplog):
    monkeypatch.setattr(ble, "ROUND_SECONDS", 0.2)
    with open_scanner(BLE) as scanner:
        scans = iter(scanner)
        next(scans)
        bluez.update(bluez.adapter, ADAPTER, Powered=("b", False))
        wait_until(lambda: "trying again" in caplog.text)
        path = f"{bluez.adapter}/dev_{STATIC.upper().replace(':', '_')}"
        bluez.update(path, DEVICE, RSSI=("n", -90))
        bluez.update(bluez.adapter, ADAPTER, Powered=("b", True))
        # The change is announced once. A second scan with it shows that discovery runs.
        changed = (scan for scan in scans if scan.levels.get(f"ble:{STATIC}") == -90)
        assert next(changed).time < next(changed).time


def test_silence_is_mentioned(bluez, monkeypatch, caplog):
    bluez.add(PRIVATE, -40)
    monkeypatch.setattr(ble, "ROUND_SECONDS", 0.1)
    monkeypatch.setattr(ble, "SILENCE_SECONDS", 0)
    with open_scanner(BLE):
        wait_until(lambda: caplog.text)
    assert caplog.text.count("no beacon and no fixed address") == 1


def test_adapters_are_listed_and_chosen(street, bluez, gsmloc, levels):
    assert listed(gsmloc) == {"ble:hci0": ""}
    assert levels("ble:hci0?window=0.1")
    assert "'hci1' not found" in gsmloc("scan", "ble:hci1", check=False).error
    bluez.update(bluez.adapter, ADAPTER, Powered=("b", False))
    assert listed(gsmloc) == {"ble:hci0": "switched off"}


def test_without_bleak_there_is_a_remedy(bluez, gsmloc, monkeypatch):
    monkeypatch.setitem(sys.modules, "bleak", None)
    assert listed(gsmloc) == {"ble:hci0": "needs the extra 'ble'"}
    assert ".[ble]" in gsmloc("scan", "ble:", check=False).error


@pytest.mark.parametrize("with_bus", [False, True])
def test_without_bluez_there_is_one_line_and_no_device(gsmloc, request, with_bus):
    if with_bus:
        request.getfixturevalue("bus")
    assert listed(gsmloc) == {}
    assert "Bluetooth cannot scan" in gsmloc("scan", "ble:", check=False).error


@pytest.mark.parametrize(
    ("platform", "details", "public"),
    [
        ("win32", SimpleNamespace(adv=SimpleNamespace(bluetooth_address_type=0)), True),
        ("win32", SimpleNamespace(adv=None, scan=SimpleNamespace(bluetooth_address_type=1)), False),
        ("darwin", {}, False),
    ],
)
def test_the_kind_of_address_on_faked_systems(monkeypatch, platform, details, public):
    monkeypatch.setattr(ble, "sys", SimpleNamespace(platform=platform))
    assert ble._is_public(SimpleNamespace(platform_data=(None, details))) is public


def test_wifi_and_bluetooth_make_one_scan(bluez, network_manager, gsmloc):
    bluez.add(STATIC, -70)
    network_manager.hears({"02:00:00:00:00:01": -50})
    header, *rows = gsmloc("scan", "wifi:", BLE, "--count", 4).out.splitlines()
    last = dict(zip(header.split(","), rows[-1].split(","), strict=True))
    assert (last["wifi:02:00:00:00:00:01"], last[f"ble:{STATIC}"]) == ("-50", "-70")
