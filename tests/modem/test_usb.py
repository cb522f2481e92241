"""`modem:usb` and the list of devices, through pyusb itself."""

import errno
import json

import pytest

from gsmloc_core import Device, InputError, ScannerError, open_scanner, read_table
from gsmloc_modem import at
from gsmloc_modem.scanner import ModemScanner
from modem.fakes import (
    ACM_CONTROL,
    CDC_DATA,
    STORAGE,
    UsbBackend,
    UsbGadget,
    full_band,
    serial_port,
    take,
    telit,
)

TELIT, QUECTEL = (0x1BC7, 0x1201), (0x2C7C, 0x0125)
USB = "modem:usb?pause=0"


def sources():
    return [device.source for device in ModemScanner.devices()]


def test_a_known_modem_is_read_on_its_at_interface_alone(attach):
    modem = UsbGadget(TELIT, telit("noise,wrap,glue,chatter,leftovers,trailing"), at=4)
    attach(UsbBackend(mouse := UsbGadget((0x046D, 0xC077)), modem))
    assert take(USB, 2) == [full_band(0), full_band(1)]
    assert modem.written_to == {4}
    assert (modem.claimed, modem.opened, mouse.written_to) == (set(), False, set())


def test_an_unlisted_cdc_modem_is_asked_on_each_serial_function(attach, monkeypatch):
    monkeypatch.setattr(at, "WAKE", 2)
    classes = (STORAGE, ACM_CONTROL, CDC_DATA, ACM_CONTROL, CDC_DATA)
    attach(UsbBackend(modem := UsbGadget((0x1234, 0x0021), telit(), at=3, classes=classes)))
    assert take("modem:USB:1234:0021", 1) == [full_band(0)]
    assert modem.written_to == {2, 4}


def test_it_is_found_again_after_unplugging(attach, caplog):
    attach(UsbBackend(modem := UsbGadget(TELIT, telit(), at=4)))
    with open_scanner(USB) as scanner:
        next(scans := iter(scanner))
        modem.absences = 3
        assert next(scans).levels == full_band(1)
    assert "reconnected" in caplog.text


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ({"open_error": errno.EACCES}, r'ATTR\{idVendor\}=="1bc7"'),
        ({"claim_error": errno.EBUSY}, "ModemManager"),
        ({"classes": (STORAGE,)}, "switch it to modem mode"),
        ({"ids": (0x046D, 1)}, "no USB modem was found"),
    ],
)
def test_trouble_is_explained(attach, trouble, message):
    attach(UsbBackend(modem := UsbGadget(TELIT, telit(), at=4)))
    vars(modem).update(trouble)
    with pytest.raises(ScannerError, match=message):
        take(USB, 1)
    assert not modem.opened


@pytest.mark.parametrize("libusb", [True, False])
def test_a_serial_driver_is_used_where_there_is_one(attach, plug, tmp_path, libusb):
    address = plug(telit()).wire.address
    ports = [
        serial_port(str(tmp_path / "diagnostics"), TELIT, "1-2:1.0"),
        serial_port(address, TELIT, "1-2:1.4"),
    ]
    modem = UsbGadget(TELIT)
    attach(UsbBackend(modem) if libusb else None, ports)
    assert ModemScanner.devices() == [Device("Telit modem 1bc7:1201", "modem:usb", f"on {address}")]
    assert take(USB, 1) == [full_band(0)]
    assert not modem.written_to


def test_several_modems_are_listed_each_with_a_source_of_its_own(attach):
    backend = UsbBackend(UsbGadget(TELIT, telit(), at=4), UsbGadget((0x1546, 0x01A8)))
    ports = [
        serial_port("COM3", QUECTEL, "1-2:x.2"),
        serial_port("COM4", QUECTEL, "1-3:x.2"),
        serial_port("COM5", (0x1A86, 0x7523), "1-4", "USB Serial"),
    ]
    attach(backend, ports)
    assert sources() == ["modem:COM3", "modem:COM4", "modem:usb:1bc7:1201", "modem:COM5"]
    with pytest.raises(InputError, match="several USB modems"):
        take(USB, 1)
    assert take("modem:usb:1bc7:1201", 1) == [full_band(0)]


def test_the_launcher_lists_the_modem_and_records_from_it(attach, gsmloc, tmp_path):
    attach(UsbBackend(UsbGadget(TELIT, telit(), at=4)))
    listed = json.loads(gsmloc("devices", "--json").out)
    [device] = [each for each in listed if each["source"].startswith("modem:")]
    assert (device["source"], device["description"]) == ("modem:usb", "Telit modem 1bc7:1201")
    gsmloc("scan", device["source"], "--count", 1, "--output", tmp_path / "scans.csv")
    assert [dict(scan.levels) for scan in read_table(tmp_path / "scans.csv")] == [full_band(0)]


def test_the_launcher_lists_serial_ports_without_libusb(attach, gsmloc):
    attach(None, [serial_port("COM5", (0x1A86, 0x7523), "1-4", "USB Serial")])
    assert "modem:COM5" in gsmloc("devices").out


@pytest.mark.parametrize(
    ("ids", "maker"),
    [
        ((0x05C6, 0x90B2), "u-blox"),
        ((0x05C6, 0x908B), "u-blox"),
        ((0x05C6, 0x9090), "Quectel"),
        ((0x0681, 0x0034), "Siemens"),
        ((0x1269, 0x00BB), "Cinterion"),
        ((0x1199, 0x9071), "Sierra"),
    ],
)
def test_modems_are_told_from_phones_with_the_same_vendor(attach, ids, maker):
    attach(UsbBackend(UsbGadget((0x05C6, 0x9008)), UsbGadget(ids)))
    [device] = ModemScanner.devices()
    assert (device.description.split()[0], device.source) == (maker, "modem:usb")


def test_a_malformed_id():
    with pytest.raises(InputError, match="not a USB id"):
        take("modem:usb:telit", 1)
