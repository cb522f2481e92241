"""The `modemmanager` scanner: the serving and neighbouring cells of a modem that Linux manages."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

from gsmloc_core import Device, ScannerError
from gsmloc_core.toolkit import gsm_channel, lte_channel, nr_channel, suggestion, umts_channel
from gsmloc_radios.dbus import AbsentError, Properties, Service, unwrapped
from gsmloc_radios.polling import PolledScanner, Seconds, TransientError

MODEM = "org.freedesktop.ModemManager1.Modem"
GSM, UMTS, LTE, NR = 2, 3, 5, 6
CELL_INFO_PORTS = {6, 7}  # QMI and MBIM
LOCKED, ENABLED = 2, 6
WEAKEST_DBM, STRONGEST_DBM = -156, -11

_NOT_PERMITTED = (ScannerError, "run as root, or grant polkit's ModemManager1.Device.Control")
SERVICE = Service(
    "ModemManager",
    "org.freedesktop.ModemManager1",
    "/org/freedesktop/ModemManager1",
    {
        "Unauthorized": _NOT_PERMITTED,
        "AccessDenied": _NOT_PERMITTED,
        "UnknownMethod": (ScannerError, "listing cells takes ModemManager 1.20 or later"),
        "Unsupported": (ScannerError, "this modem lists no cells there: try `modem:`"),
        "WrongState": (TransientError, "wait until the modem is enabled"),
    },
)


class Modem(NamedTuple):
    path: str
    number: str
    port: str
    model: str
    obstacle: str
    """Why it cannot list cells now, or ""."""


class ModemManagerScanner(PolledScanner):
    """The target is a modem's primary port, such as `cdc-wdm0`, or its number in `mmcli -L`."""

    def __init__(
        self, target: str = "", *, pause: Seconds = 2, reconnect: Seconds = 120, pcs: bool = False
    ) -> None:
        super().__init__(target, pause, reconnect)
        self._pcs = pcs

    def open(self) -> None:
        if sys.platform != "linux":
            raise ScannerError("ModemManager is for Linux; on this system, use `modem:`")
        # A modem's number changes when it restarts, and its port does not.
        self.target = self._modem().port

    def measure(self) -> dict[str, float]:
        cells = SERVICE.call(self._modem().path, MODEM, "GetCellInfo")
        if levels := cell_levels(map(unwrapped, cells), pcs=self._pcs):
            return levels
        raise TransientError(
            f"none of the {len(cells)} cells that {self.target} lists has a channel and a level; "
            "see `mmcli -m any --get-cell-info`"
            if cells
            else f"{self.target} lists no cell; wait until it has found a network"
        )

    @classmethod
    def devices(cls) -> Iterable[Device]:
        try:
            modems = _modems() if sys.platform == "linux" else []
        except AbsentError:
            return []
        return [Device(each.model, f"modemmanager:{each.port}", each.obstacle) for each in modems]

    def _modem(self) -> Modem:
        if not (modems := _modems()):
            raise ScannerError("ModemManager has no modem; plug one in, and wait half a minute")
        wanted = self.target.removeprefix("/dev/")
        named = [each for each in modems if wanted in ("", each.port, each.number, each.path)]
        if not named:
            hint = suggestion(wanted, [each.port for each in modems])
            raise ScannerError(f"ModemManager has no modem {self.target!r}; {hint}")
        modem = min(named, key=lambda each: bool(each.obstacle))
        if modem.obstacle:
            raise ScannerError(f"{modem.port}: {modem.obstacle}")
        return modem


def cell_levels(cells: Iterable[Properties], *, pcs: bool = False) -> dict[str, float]:
    """Each channel's strongest level. Cells without a channel or a measurement are left out."""
    levels: dict[str, float] = {}
    for cell in cells:
        try:
            channel, level = _reading(cell, pcs)
        except (KeyError, ValueError):
            continue
        if channel and WEAKEST_DBM <= level <= STRONGEST_DBM:
            levels[channel] = max(round(float(level), 1), levels.get(channel, WEAKEST_DBM))
    return levels


def _reading(cell: Properties, pcs: bool) -> tuple[str | None, float]:
    kind = cell["cell-type"]
    if kind == GSM and 0 < cell["rx-level"] <= 63:
        return gsm_channel(cell["arfcn"], pcs=pcs), cell["rx-level"] - 110
    if kind == UMTS:
        return umts_channel(cell["uarfcn"], cell["psc"]), cell["rscp"]
    if kind == LTE:
        return lte_channel(cell["earfcn"], int(cell["physical-ci"], 16)), cell["rsrp"]
    if kind == NR:
        # For an MBIM modem, ModemManager works this level out in unsigned 32-bit arithmetic.
        level = cell["rsrp"] - 2**32 if cell["rsrp"] >= 2**31 else cell["rsrp"]
        return nr_channel(cell["nrarfcn"], int(cell["physical-ci"], 16)), level
    return None, 0


def _modems() -> list[Modem]:
    objects = sorted(SERVICE.objects().items())
    return [_described(path, found[MODEM]) for path, found in objects if MODEM in found]


def _described(path: str, modem: Properties) -> Modem:
    number, state = path.rpartition("/")[2], modem.get("State", ENABLED)
    kinds = {kind for _, kind in modem.get("Ports", ())}
    if kinds and not kinds & CELL_INFO_PORTS:
        obstacle = "it has no QMI or MBIM port; stop ModemManager and use `modem:`"
    elif state == LOCKED:
        obstacle = "its SIM is locked; enter its PIN in the network settings"
    elif state < 0:
        obstacle = f"it has failed, as it does without a SIM; see `mmcli -m {number}`"
    elif state < ENABLED:
        obstacle = f"it is not enabled; run `mmcli -m {number} --enable`"
    else:
        obstacle = ""
    model = f"{modem.get('Manufacturer', '')} {modem.get('Model', '')}".strip() or "Modem"
    return Modem(path, number, modem.get("PrimaryPort") or number, model, obstacle)
