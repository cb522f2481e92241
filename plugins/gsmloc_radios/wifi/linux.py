"""Chooses between NetworkManager and iw."""

import os
from functools import partial

from gsmloc_core import ScannerError
from gsmloc_radios.dbus import AbsentError
from gsmloc_radios.wifi import iw, network_manager
from gsmloc_radios.wifi.interface import AccessPoint, Interface


def interfaces() -> list[Interface]:
    known_to_iw = iw.interfaces()
    try:
        managed = network_manager.interfaces()
    except AbsentError:
        if not iw.program():
            raise ScannerError("Wi-Fi scans take NetworkManager or iw; install either") from None
        managed = []
    except ScannerError:  # It hangs, or a sandbox shuts us out.
        if not known_to_iw:
            raise
        managed = []
    names = dict.fromkeys([*managed, *known_to_iw])
    return [_interface(name, name in managed, name in known_to_iw) for name in names]


def _interface(name: str, managed: bool, known_to_iw: bool) -> Interface:
    described = partial(Interface, name, f"Wi-Fi interface {name}")
    if not known_to_iw:
        return described(partial(network_manager.scan, name), "levels stop at -40 dBm without iw")
    if os.geteuid() == 0:
        return described(partial(iw.scan, name))
    if managed:
        return described(partial(_scan_with_exact_levels, name))
    return described(partial(iw.scan, name), "scanning takes root or NetworkManager")


def _scan_with_exact_levels(name: str) -> list[AccessPoint]:
    """Any user may have NetworkManager scan, and then read the kernel's unclipped levels."""
    heard = {each.bssid.lower() for each in network_manager.scan(name)}
    return [
        AccessPoint(each.bssid, each.level)
        for each in iw.cached(name)
        if each.bssid in heard and each.age <= network_manager.LONGEST_SCAN_SECONDS
    ]
