"""Runs `iw` and reads what it prints."""

import math
import os
import re
import shutil
import subprocess

from gsmloc_core import ScannerError, ScannerTimeoutError

TIMEOUT_SECONDS = 25

_BSS = re.compile(r"^BSS ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", re.MULTILINE)
_SIGNAL = re.compile(r"^\s+signal: (-[0-9]+(?:\.[0-9]+)?) dBm", re.MULTILINE)
_AGE = re.compile(r"^\s+last seen: ([0-9]+) ms ago", re.MULTILINE)
_INTERFACE = re.compile(r"^\s+Interface (\S+)", re.MULTILINE)


class BusyError(ScannerError):
    """Another program is scanning."""


class NotPermittedError(ScannerError):
    """Starting a scan takes root."""


# iw ends its complaints with the error's number, as in "command failed: Network is down (-100)".
_FAILURES: dict[str, tuple[type[ScannerError], str]] = {
    "(-1)": (NotPermittedError, "scanning is not permitted; run as root, or use NetworkManager"),
    "(-16)": (BusyError, "the interface stays busy; stop other programs that scan"),
    "(-19)": (ScannerError, "no such interface; see `gsmloc devices`"),
    "(-100)": (ScannerError, "the interface is down; turn Wi-Fi on"),
}


def find(program: str) -> str | None:
    """Debian keeps iw outside an ordinary user's PATH."""
    return shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")


def run(program: str, *arguments: str) -> str:
    if not (path := find(program)):
        raise ScannerError(f"{program} is not installed; install the package {program}")
    command = " ".join([program, *arguments])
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


def interfaces() -> list[str]:
    return _INTERFACE.findall(run("iw", "dev"))


def levels_in(listing: str, max_age: float = math.inf) -> dict[str, float]:
    """dBm by access point. The kernel also lists what it heard up to 30 s ago, in other rooms."""
    levels: dict[str, float] = {}
    _, *parts = _BSS.split(listing)
    for bssid, details in zip(parts[::2], parts[1::2], strict=True):
        signal, age = _SIGNAL.search(details), _AGE.search(details)
        if signal and not (age and int(age[1]) > 1000 * max_age):
            channel = f"wifi:{bssid}"
            levels[channel] = max(float(signal[1]), levels.get(channel, -math.inf))
    return levels
