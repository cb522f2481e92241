import json
import os
from itertools import islice

import pytest
from gsmloc_termux.scanner import PROGRAM, TermuxScanner

from gsmloc_core import Device, ScannerError, ScannerTimeoutError, open_scanner
from gsmloc_core.testing import ScannerContract

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-ins are shell scripts")

# Prints the next line of `answers` each time, and the last line from then on.
ANSWER = """echo >> calls
awk -v calls="$(wc -l < calls)" 'NR <= calls + 0 { line = $0 } END { print line }' answers"""


def heard(number, level, second):
    return {"bssid": f"02:00:00:00:00:0{number}", "rssi": level, "timestamp": second * 10**6}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    install(PROGRAM, ANSWER)
    install("ssh", f'echo "$*" > asked; exec {PROGRAM}')
    answers(*([heard(1, -50, second)] for second in range(1, 30)))


def install(name, script):
    with open(name, "w") as file:
        file.write(f"#!/bin/sh\n{script}\n")
    os.chmod(name, 0o755)


def answers(*listings):
    with open("answers", "w") as file:
        file.writelines(json.dumps(listing) + "\n" for listing in listings)


def levels(source="termux:?pause=0", count=1):
    with open_scanner(source) as phone:
        return [scan.levels for scan in islice(phone, count)]


class TestTermux(ScannerContract):
    name = "termux:?pause=0"


def test_each_sighting_is_given_once_and_old_ones_never():
    old = heard(1, -40, 100)
    first = [old, heard(2, -60, 900), heard(3, -70, 896), heard(4, -80, 500)]
    answers([old], [old], first, first, [], [heard(2, -61, 904), heard(3, -70, 896)])
    assert levels(count=2) == [
        {"wifi:02:00:00:00:00:02": -60, "wifi:02:00:00:00:00:03": -70},
        {"wifi:02:00:00:00:00:02": -61},
    ]


def test_a_phone_that_does_not_scan_is_an_error():
    answers([heard(1, -40, 100)])
    with pytest.raises(ScannerTimeoutError, match="no Wi-Fi scan"):
        levels("termux:?pause=0&timeout=0")


def test_the_phone_is_reached_over_ssh(tmp_path):
    assert levels("termux:me@phone?pause=0") == [{"wifi:02:00:00:00:00:01": -50}]
    assert (tmp_path / "asked").read_text() == f"-p 8022 -o BatchMode=yes -- me@phone {PROGRAM}\n"


def test_failures_are_quoted():
    answers({"API_ERROR": "Location needs to be enabled on the device"})
    with pytest.raises(ScannerError, match="Location needs to be enabled"):
        levels()
    install("ssh", "echo 'Permission denied (publickey).' >&2; exit 255")
    with pytest.raises(ScannerError, match="Permission denied"):
        levels("termux:phone")


def test_devices_gives_the_source_to_type():
    assert TermuxScanner.devices() == [Device("This phone's Wi-Fi", "termux:")]
