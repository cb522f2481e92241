import json

import pytest

from gsmloc_core import ScannerError, open_scanner
from gsmloc_core.testing import ScannerContract
from gsmloc_radios.modem_manager import cell_levels
from radios.bus import Mock, failing

NAME, ROOT = "org.freedesktop.ModemManager1", "/org/freedesktop/ModemManager1"
MODEM = f"{NAME}.Modem"
AT, QMI, MBIM = 3, 6, 7
LTE = {"cell-type": 5, "serving": True, "earfcn": 500, "physical-ci": "9E", "rsrp": 0.1 * -973}
GSM = {"cell-type": 2, "serving": False, "arfcn": 17, "rx-level": 37}
UMTS = {"cell-type": 3, "serving": False, "uarfcn": 10700, "psc": 12, "rscp": -88.0}
NR = {"cell-type": 6, "serving": True, "nrarfcn": 632448, "physical-ci": "1F4", "rsrp": -85.0}
CELLS = [LTE, LTE | {"physical-ci": "10", "rsrp": -107.0}, GSM, UMTS, NR]
HEARD = {
    "lte:500:158": -97.3,
    "lte:500:16": -107,
    "gsm900:17": -73,
    "umts:10700:12": -88,
    "nr:632448:500": -85,
}


class ModemManager(Mock):
    def __init__(self, address):
        super().__init__(address, NAME, "--is-object-manager", NAME, ROOT, NAME)

    def add(self, number, port="cdc-wdm0", kind=QMI, state=8, cells=CELLS):
        properties = {
            "Manufacturer": ("s", "Quectel"),
            "Model": ("s", "RM520N"),
            "PrimaryPort": ("s", port),
            "Ports": ("a(su)", [(port, kind)]),
            "State": ("i", state),
        }
        path = f"{ROOT}/Modem/{number}"
        self.call(ROOT, "AddObject", "ssa{sv}a(ssss)", path, MODEM, properties, [])
        typed = "{k: dbus.UInt32(v) if type(v) is int else v for k, v in cell.items()}"
        self.answer(number, f"ret = [{typed} for cell in {cells!r}]")

    def answer(self, number, code):
        self.define(f"{ROOT}/Modem/{number}", MODEM, "GetCellInfo", "", "aa{sv}", code)


@pytest.fixture
def manager(bus):
    with ModemManager(bus) as mock:
        yield mock


def listed(gsmloc):
    result = gsmloc("devices", "--json")
    assert not result.err
    return [each for each in json.loads(result.out) if each["source"].startswith("modemmanager:")]


class TestModemManager(ScannerContract):
    name = "modemmanager:?pause=0"

    @pytest.fixture(autouse=True)
    def modem(self, manager):
        manager.add(0)


def test_cells_of_each_kind_are_named_as_other_scanners_name_them(manager, levels):
    manager.add(0, "ttyUSB2", AT, cells=[])
    manager.add(3, kind=MBIM)
    for target in ("", "3", "cdc-wdm0", "/dev/cdc-wdm0", f"{ROOT}/Modem/3"):
        assert levels(f"modemmanager:{target}") == [HEARD]
    with pytest.raises(ScannerError, match="did you mean 'cdc-wdm0'"):
        levels("modemmanager:cdc-wdm1")


@pytest.mark.parametrize(
    "cell",
    [
        LTE | {"rsrp": 0.0},
        LTE | {"rsrp": -3276.8},
        LTE | {"rsrp": float("nan")},
        LTE | {"physical-ci": ""},
        LTE | {"physical-ci": "FFFF"},
        GSM | {"rx-level": 0},
        GSM | {"rx-level": 99},
        {key: NR[key] for key in NR if key != "nrarfcn"},
        {"cell-type": 1, "serving": True, "pilot-strength": 20},
    ],
)
def test_a_cell_without_a_channel_or_a_measurement_is_left_out(cell):
    assert cell_levels([cell, UMTS]) == {"umts:10700:12": -88}


def test_levels_and_bands_that_need_care():
    assert cell_levels([NR | {"rsrp": 4294967211.0}]) == {"nr:632448:500": -85}
    assert cell_levels([GSM, GSM | {"rx-level": 20}]) == {"gsm900:17": -73}
    assert cell_levels([GSM | {"arfcn": 600}]) == {"dcs1800:600": -73}
    assert cell_levels([GSM | {"arfcn": 600}], pcs=True) == {"pcs1900:600": -73}


def test_a_modem_that_restarts_is_found_under_its_new_number(manager):
    manager.add(0, cells=[GSM])
    with open_scanner("modemmanager:0?pause=0") as scanner:
        scans = iter(scanner)
        assert next(scans).levels == {"gsm900:17": -73}
        manager.call(ROOT, "RemoveObject", "s", f"{ROOT}/Modem/0")
        manager.add(1, "cdc-wdm1", cells=[])
        manager.add(2)
        assert next(scans).levels == HEARD


@pytest.mark.parametrize(
    ("modem", "message"),
    [
        ({"state": 3}, "mmcli -m 4 --enable"),
        ({"state": 2}, "SIM is locked"),
        ({"state": -1}, "without a SIM"),
        ({"kind": AT}, "use `modem:`"),
    ],
)
def test_a_modem_that_cannot_list_cells_says_why(manager, gsmloc, modem, message):
    manager.add(4, **modem)
    assert message in gsmloc("scan", "modemmanager:", check=False).error
    assert message in listed(gsmloc)[0]["note"]


def test_failures_are_explained(manager, gsmloc):
    assert "has no modem" in gsmloc("scan", "modemmanager:", check=False).error
    manager.add(0)
    for code, message in {
        failing(f"{NAME}.Error.Core.Unauthorized", "not authorized"): "Device.Control",
        failing(f"{NAME}.Error.Core.Unsupported", "not supported"): "try `modem:`",
        failing("org.freedesktop.DBus.Error.UnknownMethod", "no such method"): "1.20 or later",
        "ret = []": "lists no cell",
        "ret = [{'cell-type': dbus.UInt32(5)}]": "has a channel and a level",
    }.items():
        manager.answer(0, code)
        assert message in gsmloc("scan", "modemmanager:", check=False).error


def test_devices_gives_the_source_to_type(manager, gsmloc):
    manager.add(0)
    assert listed(gsmloc) == [
        {"description": "Quectel RM520N", "source": "modemmanager:cdc-wdm0", "note": ""}
    ]


@pytest.mark.parametrize("with_bus", [False, True])
def test_without_the_service_there_is_a_remedy_and_no_device(gsmloc, request, with_bus):
    if with_bus:
        request.getfixturevalue("bus")
    assert listed(gsmloc) == []
    assert "start it" in gsmloc("scan", "modemmanager:", check=False).error
