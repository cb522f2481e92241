"""Runs `iw` and reads what it prints."""

import math
import os
import re
import shutil
import subprocess

from gsmloc_core import ScannerError, ScannerTimeoutError
from gsmloc_radios.polling import TransientError
from gsmloc_radios.wifi.interface import AccessPoint

TIMEOUT_SECONDS = 25.0
SYSTEM_PATH = "/usr/sbin:/sbin"
"""Debian keeps iw outside an ordinary user's PATH."""

_BSS = re.compile(r"^BSS ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", re.MULTILINE)
# iw prints -58.5 as "-58.-50".
_SIGNAL = re.compile(r"^[ \t]+signal: (-?[0-9]+(?:\.-?[0-9]+)?) dBm", re.MULTILINE)
_AGE = re.compile(r"^[ \t]+last seen: ([0-9]+) ms ago", re.MULTILINE)
_INTERFACE = re.compile(r"^[ \t]+Interface (\S+)", re.MULTILINE)
_TYPE = re.compile(r"^[ \t]+type (\S+)", re.MULTILINE)

# iw ends its complaints with the error's number, as in "command failed: Network is down (-100)".
_FAILURES: dict[str, tuple[type[ScannerError], str]] = {
    "(-1)": (ScannerError, "scanning is not permitted; run as root, or use NetworkManager"),
    "(-16)": (TransientError, "the interface stays busy; stop other programs that scan"),
    "(-19)": (ScannerError, "no such interface; see `gsmloc devices`"),
    "(-100)": (ScannerError, "the interface is down; turn Wi-Fi on"),
}


def program() -> str | None:
    return shutil.which("iw") or shutil.which("iw", path=SYSTEM_PATH)


def interfaces() -> list[str]:
    """Clients first, then hotspots and the like. None without iw, or Wi-Fi in the kernel."""
    try:
        blocks = _blocks(_INTERFACE, _run("dev"))
    except ScannerError:
        return []
    blocks.sort(key=lambda block: _TYPE.findall(block[1])[:1] != ["managed"])
    return [name for name, _ in blocks]


def scan(interface: str) -> list[AccessPoint]:
    listing = _run("dev", interface, "scan")
    if listing.startswith("scan aborted"):  # iw then ends with status 0.
        raise TransientError(f"the scan on {interface} was aborted; stop other programs that scan")
    return access_points(listing)


def cached(interface: str) -> list[AccessPoint]:
    """What the kernel has heard in the last half minute."""
    return access_points(_run("dev", interface, "scan", "dump"))


def access_points(listing: str) -> list[AccessPoint]:
    """A level that is not in dBm, such as `55/100`, is NaN."""
    found = []
    for bssid, details in _blocks(_BSS, listing):
        signal, age = _SIGNAL.search(details), _AGE.search(details)
        level = float(signal[1].replace(".-", ".")) if signal else math.nan
        found.append(AccessPoint(bssid, level, int(age[1]) / 1000 if age else 0))
    return found


def _blocks(heading: re.Pattern[str], text: str) -> list[tuple[str, str]]:
    _, *parts = heading.split(text)
    return list(zip(parts[::2], parts[1::2], strict=True))


def _run(*arguments: str) -> str:
    if not (path := program()):
        raise ScannerError("iw is not installed; install the package iw")
    command = " ".join(["iw", *arguments])
    try:
        done = subprocess.run(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            errors="replace",
            env=os.environ | {"LC_ALL": "C"},
        )
    except subprocess.TimeoutExpired:
        raise ScannerTimeoutError(f"{command} did not finish; turn Wi-Fi off and on") from None
    if done.returncode:
        said = done.stderr.partition("\n")[0].strip(" .") or f"status {done.returncode}"
        kind, text = _FAILURES.get(said.rpartition(" ")[2], (ScannerError, f"{said}; check Wi-Fi"))
        raise kind(f"{command}: {text}")
    return done.stdout
