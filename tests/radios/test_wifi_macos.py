"""`wifi:` against a fake CoreWLAN."""

import sys
from importlib.machinery import ModuleSpec
from itertools import cycle
from unittest.mock import Mock

import pytest

from gsmloc_core import ScannerError
from gsmloc_core.testing import ScannerContract
from gsmloc_radios.wifi import scanner

FRAMEWORKS = ("CoreWLAN", "CoreLocation", "Foundation")
A, B = "02:00:00:00:00:a1", "02:00:00:00:00:02"


def answers(interface, *scans):
    results = [
        ([Mock(bssid=lambda b=b: b, rssiValue=lambda v=v: v) for b, v in scan.items()], None)
        for scan in scans
    ]
    interface.scanForNetworksWithName_error_.side_effect = cycle(results)


@pytest.fixture(autouse=True)
def interface(no_radios, monkeypatch):
    monkeypatch.setitem(scanner.SYSTEMS, sys.platform, scanner.SYSTEMS["darwin"])
    for name in FRAMEWORKS:
        monkeypatch.setitem(sys.modules, name, Mock(__spec__=ModuleSpec(name, None)))
    interface = Mock(interfaceName=lambda: "en0")
    sys.modules["CoreWLAN"].CWWiFiClient.sharedWiFiClient().interfaces.return_value = [interface]
    answers(interface, {A: -50}, {A: -51})
    return interface


class TestMacos(ScannerContract):
    name = "wifi:en0?pause=0"


def test_a_repeated_list_is_no_new_scan(interface, levels):
    first = {A: -50, "2:0:0:0:0:2": -70}
    answers(interface, first, first, {A: -55})
    assert levels("wifi:?pause=0", 2) == [{f"wifi:{A}": -50, f"wifi:{B}": -70}, {f"wifi:{A}": -55}]


def test_hidden_addresses_ask_for_the_permission(interface, levels):
    answers(interface, {None: -50})
    with pytest.raises(ScannerError, match="Location Services"):
        levels("wifi:")
    manager = sys.modules["CoreLocation"].CLLocationManager.alloc().init()
    manager.startUpdatingLocation.assert_called_once()


def test_failures_are_explained(interface, gsmloc):
    busy = Mock(localizedDescription=lambda: "Resource busy")
    interface.scanForNetworksWithName_error_.side_effect = [(None, busy)]
    assert "Resource busy" in gsmloc("scan", "wifi:", check=False).error
    interface.powerOn.return_value = False
    assert "switched off" in gsmloc("scan", "wifi:", check=False).error


def test_without_the_extra_there_is_a_remedy(gsmloc, monkeypatch):
    monkeypatch.delitem(sys.modules, "CoreWLAN")
    assert ".[wifi]" in gsmloc("scan", "wifi:", check=False).error
    assert not gsmloc("devices", "--json").err
