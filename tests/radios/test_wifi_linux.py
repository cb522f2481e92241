import json
from types import SimpleNamespace

import pytest

from gsmloc_core import ScannerError, ScannerTimeoutError, open_scanner
from gsmloc_core.testing import ScannerContract
from gsmloc_radios.wifi import iw as iw_module
from gsmloc_radios.wifi import linux
from gsmloc_radios.wifi import network_manager as network_manager_module
from radios.bus import failing
from radios.stand_ins import NM

WIFI = "wifi:?pause=0"
A, B, C = (f"02:00:00:00:00:a{number}" for number in (1, 2, 3))
LISTING = f"""\
BSS {A}(on wlp2s0) -- associated
\tlast seen: 4711.250s [boottime]
\tfreq: 2412
\tsignal: -28.00 dBm
\tlast seen: 0 ms ago
\tSSID: BSS 02:00:00:00:00:99 signal: -1.00 dBm
\tBSS Load:
\t\t * station count: 2
BSS {B} (on wlp2s0)
\tsignal: -81.50 dBm
\tSSID:
BSS {C}(on wlp2s0)
\tsignal: -60.00 dBm
\tlast seen: 29000 ms ago
BSS 02:00:00:00:00:04(on wlp2s0)
\tsignal: 0.00 dBm
BSS {A}(on wlp2s0)
\tsignal: -70.00 dBm
"""
LISTED = {f"wifi:{A}": -28, f"wifi:{B}": -81.5}


def channels(scan):
    return {f"wifi:{bssid}": level for bssid, level in scan.items()}


def complaint(message):
    return f"echo 'command failed: {message}' >&2; exit 1"


def listed(gsmloc):
    result = gsmloc("devices", "--json")
    assert not result.err
    found = json.loads(result.out)
    return {each["source"]: each["note"] for each in found if each["source"].startswith("wifi:")}


@pytest.fixture(autouse=True)
def user(monkeypatch):
    monkeypatch.setattr(linux, "os", SimpleNamespace(geteuid=lambda: 1000))


class TestThroughNetworkManager(ScannerContract):
    name = WIFI

    @pytest.fixture(autouse=True)
    def air(self, network_manager):
        network_manager.hears({A: -48, B: -81})


class TestThroughIw(ScannerContract):
    name = WIFI

    @pytest.fixture(autouse=True)
    def air(self, iw):
        iw.lists(LISTING)


def test_percent_becomes_the_dbm_that_it_was(network_manager, levels):
    air = {f"02:00:00:00:01:{-level:02x}": level for level in range(-100, -39)}
    network_manager.hears(air | {A: -25})
    assert levels(WIFI) == [channels(air | {A: -40})]


def test_what_an_earlier_scan_heard_is_left_out(network_manager, levels):
    walk = [{A: -50, B: -70}, {B: -70, C: -80}, {C: -61}]
    network_manager.hears(*walk)
    assert levels(WIFI, 3) == [channels(scan) for scan in walk]


def test_an_aborted_scan_is_skipped(network_manager, levels):
    network_manager.hears({A: -50}, {}, {A: -52})
    assert levels(WIFI, 2) == [channels({A: -50}), channels({A: -52})]


def test_a_cache_that_never_refreshes_is_an_error(network_manager, levels):
    network_manager.hears({A: -50}, {})
    with pytest.raises(ScannerError, match="heard no access point"):
        levels(f"{WIFI}&reconnect=0", 2)


def test_a_scan_that_never_ends_is_an_error(network_manager, levels, monkeypatch):
    network_manager.hears({A: -50})
    network_manager.on_scan("")
    monkeypatch.setattr(network_manager_module, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(ScannerTimeoutError, match="finished no scan on wlp2s0"):
        levels(WIFI)


@pytest.mark.parametrize(
    ("error", "said", "advice"),
    [
        ("PermissionDenied", f"{NM}.wifi.scan request failed: not authorized", "run as root"),
        ("Device.NotAllowed", "Scanning not allowed while unavailable", "turn Wi-Fi on"),
        ("Failed", "two\nlines", "see its log"),
    ],
)
def test_a_refusal_is_one_line_and_no_scan(network_manager, gsmloc, error, said, advice):
    network_manager.on_scan(failing(f"{NM}.{error}", said))
    result = gsmloc("scan", "wifi:", check=False)
    assert advice in result.error
    assert repr(said) in result.error
    assert not result.out


def test_scans_go_on_after_sleep(network_manager, levels, caplog, monkeypatch):
    def switch(state):
        network_manager.update(network_manager.device, f"{NM}.Device", State=("u", state))

    network_manager.hears({A: -50}, {A: -60})
    with open_scanner(WIFI) as scanner:
        scans = iter(scanner)
        next(scans)
        switch(20)
        with pytest.raises(ScannerError, match="wlp2s0 is switched off"):
            levels(WIFI)
        monkeypatch.setattr(caplog.handler, "emit", lambda warning: switch(100))
        assert next(scans).levels == channels({A: -60})


def test_interfaces_are_listed_and_chosen(network_manager, gsmloc, levels):
    network_manager.add_interface("wlan0", state=20)
    network_manager.add_interface("unmanaged", state=10)
    network_manager.hears({A: -50})
    assert list(listed(gsmloc)) == ["wifi:wlp2s0", "wifi:wlan0"]
    assert levels("wifi:") == levels("wifi:wlp2s0") == [channels({A: -50})]
    assert "did you mean 'wlan0'" in gsmloc("scan", "wifi:wlan1", check=False).error


def test_a_user_with_iw_gets_unclipped_levels(network_manager, iw, levels):
    network_manager.hears({A: -28, C: -60}, {B: -81})
    iw.lists(LISTING)
    iw.on_scan(complaint("Operation not permitted (-1)"))
    assert levels(WIFI, 2) == [channels({A: -28}), channels({B: -81.5})]


def test_root_scans_with_iw(network_manager, iw, levels, monkeypatch):
    monkeypatch.setattr(linux, "os", SimpleNamespace(geteuid=lambda: 0))
    network_manager.on_scan(failing(f"{NM}.Failed", "not to be asked"))
    iw.lists(LISTING)
    assert levels(WIFI, 2) == [LISTED, LISTED]


def test_iw_serves_where_network_manager_is_shut_off(network_manager, iw, levels):
    denied = failing("org.freedesktop.DBus.Error.AccessDenied", "not in this sandbox")
    manager = ("/org/freedesktop", "org.freedesktop.DBus.ObjectManager")
    network_manager.define(*manager, "GetManagedObjects", "", "a{oa{sa{sv}}}", denied)
    iw.lists(LISTING)
    assert levels(WIFI) == [LISTED]
    (iw.folder / "interfaces").write_text("")
    with pytest.raises(ScannerError, match="not in this sandbox"):
        levels(WIFI)


def test_iw_never_gives_one_sighting_twice(iw, monkeypatch):
    iw.lists(f"BSS {A}(on wlp2s0)\n\tsignal: -50.00 dBm\n\tlast seen: 900 ms ago\n")
    monkeypatch.setattr("time.monotonic", lambda: 100)
    with open_scanner(f"{WIFI}&reconnect=0") as scanner:
        scans = iter(scanner)
        assert next(scans).levels == channels({A: -50})
        with pytest.raises(ScannerError, match="heard no access point"):
            next(scans)


@pytest.mark.parametrize("once", [complaint("busy (-16)"), "echo 'scan aborted!'; exit"])
def test_a_busy_interface_is_waited_for(iw, levels, patient, once):
    iw.lists(LISTING)
    iw.on_scan(f"[ -e once ] && exec cat listing; touch once; {once}")
    assert levels(WIFI) == [LISTED]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (complaint("Operation not permitted (-1)"), "run as root"),
        (complaint("Device or resource busy (-16)"), "stays busy"),
        (complaint("Network is down (-100)"), "turn Wi-Fi on"),
        (complaint("Invalid argument (-22)"), "Invalid argument"),
        ("echo 'scan aborted!'", "was aborted"),
        (f"printf 'BSS {A}\\n\\tsignal: 55/100\\n'", "no levels in dBm"),
        ("true", "heard no access point"),
    ],
)
def test_failures_of_iw_are_explained(iw, gsmloc, script, message):
    iw.on_scan(script)
    assert message in gsmloc("scan", "wifi:", check=False).error


def test_an_iw_that_hangs_is_ended(iw, levels, monkeypatch):
    iw.on_scan("exec sleep 600")
    with open_scanner(WIFI) as scanner:
        monkeypatch.setattr(iw_module, "TIMEOUT_SECONDS", 0.1)
        with pytest.raises(ScannerTimeoutError):
            next(iter(scanner))


@pytest.mark.parametrize(("printed", "level"), [("-58.-50", -58.5), ("-58.-05", -58.05)])
def test_iw_gives_the_hundredths_a_sign_of_their_own(printed, level):
    assert iw_module.access_points(f"BSS {A.lower()}\n\tsignal: {printed} dBm\n")[0].level == level


def test_real_listings_of_iw_are_read(shared):
    listing = (shared / "samples/receivers/iw-scan.txt").read_text()
    assert iw_module.access_points(listing) == [
        ("02:00:00:00:00:01", -45, 0.429),
        ("02:00:00:00:00:02", -40, 0.01),
    ]


def test_devices_says_what_iw_alone_needs(iw, gsmloc):
    assert listed(gsmloc)["wifi:wlp2s0"] == "scanning takes root or NetworkManager"
    (iw.folder / "interfaces").write_text("")
    assert "no wireless interface" in gsmloc("scan", "wifi:", check=False).error


@pytest.mark.parametrize("with_bus", [False, True])
def test_without_either_there_is_a_remedy_and_no_device(gsmloc, request, with_bus):
    if with_bus:
        request.getfixturevalue("bus")
    assert listed(gsmloc) == {}
    assert "NetworkManager or iw" in gsmloc("scan", "wifi:", check=False).error
