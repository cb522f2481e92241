import os
from itertools import islice

import pytest
from gsmloc_wifi import iw, scanner

from gsmloc_core import Device, ScannerError, ScannerTimeoutError, open_scanner
from gsmloc_core.testing import ScannerContract

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins are shell scripts")

INTERFACES = "phy#0\n\tInterface wlp2s0\n\t\tifindex 3\n\t\ttype managed\n"
LISTING = """\
BSS 02:00:00:00:00:01(on wlp2s0) -- associated
\tlast seen: 4711.250s [boottime]
\tfreq: 2412
\tsignal: -48.00 dBm
\tlast seen: 20 ms ago
\tSSID: BSS 02:00:00:00:00:99 signal: -1.00 dBm
\tBSS Load:
\t\t * station count: 2
BSS 02:00:00:00:00:02(on wlp2s0)
\tsignal: -81.50 dBm
\tSSID:
BSS 02:00:00:00:00:03(on wlp2s0)
\tsignal: -60.00 dBm
\tlast seen: 29000 ms ago
BSS 02:00:00:00:00:04(on wlp2s0)
\tsignal: 55/100
BSS 02:00:00:00:00:01(on wlp2s0)
\tsignal: -70.00 dBm
"""
HEARD = {"wifi:02:00:00:00:00:01": -48, "wifi:02:00:00:00:00:02": -81.5}


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """Installs stand-ins for programs. `iw` is there from the start; `scan` is its scan command."""
    (tmp_path / "interfaces").write_text(INTERFACES)
    (tmp_path / "listing").write_text(LISTING)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(iw, "find", lambda name: os.path.exists(name) and f"./{name}")
    monkeypatch.setattr(scanner, "BUSY_PAUSE_SECONDS", 0)

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    install("scan", "cat listing")
    install(
        "iw",
        """case "$*" in
        dev) cat interfaces;;
        "dev wlp2s0 scan") exec ./scan;;
        "dev wlp2s0 scan dump") cat listing;;
        *) echo "command failed: No such device (-19)" >&2; exit 237;;
        esac""",
    )
    return install


def failing(message):
    return f"echo 'command failed: {message}' >&2; exit 1"


def levels(source="wifi:?pause=0"):
    with open_scanner(source) as wifi:
        return [scan.levels for scan in islice(wifi, 2)]


class TestWifi(ScannerContract):
    name = "wifi:?pause=0"


def test_only_fresh_levels_in_dbm_are_kept():
    assert levels() == [HEARD, HEARD]


def test_devices_gives_the_source_to_type():
    assert scanner.WifiScanner.devices() == [Device("Wi-Fi interface wlp2s0", "wifi:wlp2s0")]


def test_a_busy_interface_is_waited_for(install):
    install("scan", f"[ -e once ] && exec cat listing; touch once; {failing('busy (-16)')}")
    assert levels() == [HEARD, HEARD]


def test_without_root_network_manager_scans(install, tmp_path):
    install("scan", failing("Operation not permitted (-1)"))
    install("nmcli", 'echo "$*" >> asked')
    assert levels() == [HEARD, HEARD]
    assert (tmp_path / "asked").read_text() == "device wifi list ifname wlp2s0 --rescan yes\n" * 2


@pytest.mark.parametrize(
    ("complaint", "message"),
    [
        ("Operation not permitted (-1)", "run as root"),
        ("Device or resource busy (-16)", "stays busy"),
        ("Network is down (-100)", "turn Wi-Fi on"),
        ("Invalid argument (-22)", "Invalid argument"),
    ],
)
def test_failures_are_explained(install, complaint, message):
    install("scan", failing(complaint))
    with pytest.raises(ScannerError, match=message):
        levels()


def test_a_wrong_or_missing_interface_is_explained(tmp_path):
    with pytest.raises(ScannerError, match="no such interface"):
        levels("wifi:wlan9")
    (tmp_path / "interfaces").write_text("")
    with pytest.raises(ScannerError, match="no wireless interface"):
        levels()


def test_without_iw_there_is_a_remedy_and_no_device(tmp_path):
    (tmp_path / "iw").unlink()
    assert scanner.WifiScanner.devices() == []
    with pytest.raises(ScannerError, match="install the package iw"):
        levels()


def test_a_scan_that_hangs_ends(install, monkeypatch):
    install("scan", "exec sleep 60")
    monkeypatch.setattr(iw, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(ScannerTimeoutError):
        levels("wifi:wlp2s0")
