import sys
from itertools import islice

import pytest

from gsmloc_core import open_scanner
from gsmloc_radios import polling
from gsmloc_radios.wifi import iw as iw_module
from gsmloc_radios.wifi import network_manager as network_manager_module
from radios.bus import daemon
from radios.stand_ins import Iw, NetworkManager


@pytest.fixture(autouse=True)
def no_radios(monkeypatch):
    """A Linux computer without radios, on which nothing is waited for."""
    if sys.platform != "linux":
        pytest.skip("the stand-ins run on Linux")
    monkeypatch.setattr(iw_module, "program", lambda: None)
    monkeypatch.setattr(polling, "RETRY_SECONDS", 0)
    monkeypatch.setattr(polling, "FIRST_SCAN_SECONDS", 0)
    monkeypatch.setattr(network_manager_module, "SHORTEST_PERIOD_SECONDS", 0)
    monkeypatch.setattr(network_manager_module, "POLL_SECONDS", 0.005)


@pytest.fixture
def patient(no_radios, monkeypatch):
    monkeypatch.setattr(polling, "FIRST_SCAN_SECONDS", 60)


@pytest.fixture(scope="session")
def private_bus(tmp_path_factory):
    with daemon(tmp_path_factory.mktemp("bus")) as address:
        yield address


@pytest.fixture
def bus(private_bus, monkeypatch):
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", private_bus)
    return private_bus


@pytest.fixture
def network_manager(bus):
    with NetworkManager(bus) as mock:
        yield mock


@pytest.fixture
def iw(no_radios, tmp_path, monkeypatch):
    stand_in = Iw(tmp_path)
    monkeypatch.setattr(iw_module, "program", lambda: str(stand_in.path))
    return stand_in


@pytest.fixture
def levels():
    """The levels of a source's first scans."""

    def read(source, count=1):
        with open_scanner(source) as scanner:
            return [dict(scan.levels) for scan in islice(scanner, count)]

    return read
