"""The other makers' modems: what each calls itself, and how it lists the cells that it hears."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gsmloc_core.toolkit import BANDS

MAX_CELLS = 7


class Cell(NamedTuple):
    radio: str
    """`gsm`, `lte` or `nr`."""
    arfcn: int
    pci: int
    dbm: int
    pcs: bool

    @property
    def mcc(self) -> str:
        """Most replies show a PCS channel only by the country."""
        return "310" if self.pcs else "001"

    @property
    def rxlev(self) -> int:
        return min(max(self.dbm + 110, 0), 63)


Lister = Callable[[list[Cell]], Iterator[str]]


@dataclass(frozen=True)
class Model:
    maker: str
    name: str
    radios: tuple[str, ...]
    replies: Mapping[str, Lister]
    """By command, in capitals and without AT. The first takes a new measurement."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """At power-on. A setting that is also a command must be `1,1` for cells to be listed."""
    after_ok: bool = False

    def cells(self, levels: Mapping[str, float]) -> list[Cell]:
        """The strongest that its radios hear. The first is the serving cell."""
        cells = []
        for channel, level in levels.items():
            match channel.split(":"):
                case [band, arfcn] if band in BANDS and arfcn.isdecimal():
                    cells.append(Cell("gsm", int(arfcn), 0, round(level), band == "pcs1900"))
                case [radio, arfcn, pci] if (arfcn + pci).isdecimal() and arfcn and pci:
                    cells.append(Cell(radio, int(arfcn), int(pci), round(level), False))
        heard = [cell for cell in cells if cell.radio in self.radios]
        return sorted(heard, key=lambda cell: -cell.dbm)[:MAX_CELLS]


def _cnetscan(cells: list[Cell]) -> Iterator[str]:
    for c in cells:
        yield f'Operator:"Test",MCC:{c.mcc},MNC:01,Rxlev:{c.rxlev},Cellid:1A2B,Arfcn:{c.arfcn}'


def _ceng(cells: list[Cell]) -> Iterator[str]:
    for n, c in enumerate(cells):
        rest = f"21,1a2b,{c.mcc},01,0064" if n else f"00,{c.mcc},01,21,1a2b,04,00,0064,255"
        yield f'+CENG: {n},"{c.arfcn:04},{c.rxlev:02},{rest}"'


def _cpsi(cells: list[Cell]) -> Iterator[str]:
    if not cells:
        yield "+CPSI: NO SERVICE,Online"
    for c in cells[:1]:
        place = f"Online,{c.mcc}-01,0x64,6699"
        yield {
            "gsm": f"+CPSI: GSM,{place},{c.arfcn},{c.dbm},0,36-36",
            "lte": f"+CPSI: LTE,{place},{c.pci},EUTRAN-BAND3,{c.arfcn},5,5,-97,{c.dbm}0,-633,14",
            "nr": f"+CPSI: NR5G_SA,{place},{c.pci},NR5G_BAND78,{c.arfcn},{c.dbm}0,-110,130",
        }[c.radio]


def _qeng_serving(cells: list[Cell]) -> Iterator[str]:
    if not cells:
        yield '+QENG: "servingcell","SEARCH"'
    for c in cells[:1]:
        yield (
            '+QENG: "servingcell","NOCONN",'
            + {
                "gsm": f'"GSM",{c.mcc},01,64,1A2B,21,{c.arfcn},-,{c.dbm},5,8,4,33,33,1',
                "lte": f'"LTE","FDD",001,01,1A2B,{c.pci},{c.arfcn},3,5,5,64,{c.dbm},-9,-58,14,40',
                "nr": f'"NR5G-SA","TDD",001,01,1A2B,{c.pci},64,{c.arfcn},78,12,{c.dbm},-11,17,1,-',
            }[c.radio]
        )


def _qeng_neighbours(cells: list[Cell]) -> Iterator[str]:
    for c in cells[1:]:
        if c.radio == "gsm":
            yield f'+QENG: "neighbourcell","GSM",{c.mcc},01,64,1A2C,21,{c.arfcn},{c.dbm},9,9,0,0'
        elif c.radio == "lte":
            yield f'+QENG: "neighbourcell inter","LTE",{c.arfcn},{c.pci},-12,{c.dbm},-66,0,22'


def _qeng_2g(cells: list[Cell]) -> Iterator[str]:
    for c in cells[:1]:
        yield f"+QENG: 0,{c.mcc},01,64,1a2b,{c.arfcn},21,{c.dbm},140,140,5,8" + ",x" * 7
    groups = [f"{c.arfcn},{c.dbm},21,72,72,{c.mcc},01,64,1a2c" for c in cells[1:]]
    groups += [",".join("x" * 9)] * (6 - len(groups))
    yield "+QENG: 1," + ",".join(f"{n},{group}" for n, group in enumerate(groups, 1))


def _qeng_nb(cells: list[Cell]) -> Iterator[str]:
    for c in cells[:1]:
        yield f'+QENG: 0,{c.arfcn},0,{c.pci},"01A2B3C4",{c.dbm},-9,-70,5,20,"0064",0,14,2'


def _cops(cells: list[Cell]) -> Iterator[str]:
    for c in cells:
        yield f"MCC:{c.mcc}, MNC:01, " + (
            f"LAC:64, CI:1a2b, BSIC:15, Arfcn:{c.arfcn:05}, RXLEV:{c.rxlev:03}"
            if c.radio == "gsm"
            else f"TAC:64, CI:1a2b, DLF:{c.arfcn:5}, ULF:{c.arfcn + 18_000}, PCI:{c.pci}, "
            f"RSRP LEV:{c.dbm + 141}, RSRQ LEV:20"
        )


def _smonc(cells: list[Cell]) -> Iterator[str]:
    groups = [f"{c.mcc},01,0064,1A2B,21,{c.arfcn},{c.rxlev},30,30" for c in cells]
    groups += ["000,000,0000,0000,00,0,0,-,-"] * (MAX_CELLS - len(groups))
    yield "^SMONC: " + ",".join(groups)


def _smoni(cells: list[Cell]) -> Iterator[str]:
    if not cells:
        yield "^SMONI: 4G,SEARCH"
    for c in cells[:1]:
        yield (
            f"^SMONI: 2G,{c.arfcn},{c.dbm},{c.mcc},01,0064,1A2B,37,37,2,5,G,NOCONN"
            if c.radio == "gsm"
            else f"^SMONI: 4G,{c.arfcn},3,20,20,FDD,001,01,0064,1A2B,{c.pci},31,{c.dbm},-9,NOCONN"
        )


def _smonp(cells: list[Cell]) -> Iterator[str]:
    yield "4G:"
    yield from (f"{c.arfcn},-11.5,{c.dbm},20,{c.pci},-70" for c in cells[1:] if c.radio == "lte")
    yield "2G:"
    for c in cells[1:]:
        if c.radio == "gsm":
            yield f"{c.arfcn},{c.rxlev},{c.dbm},{c.mcc},01,4,2,28,28,0064,1A2C"


def _ncellmeas(cells: list[Cell]) -> Iterator[str]:
    groups = ",".join(f"{c.arfcn},{c.pci},{c.dbm + 140 + (c.dbm >= -140)},20,0" for c in cells)
    yield f'%NCELLMEAS: 0,"01A2B3C4","00101","0064",65535,{groups}' if cells else "%NCELLMEAS: 1"


def _lteinfo(cells: list[Cell]) -> Iterator[str]:
    levels = [f"{c.pci:3} -10.1 {c.dbm:6.1f}  -59.4 --" for c in cells]
    yield "!LTEINFO: "
    yield "Serving:   EARFCN MCC MNC   TAC      CID Bd D U SNR PCI  RSRQ   RSRP   RSSI RXLV"
    if cells:
        yield f"{cells[0].arfcn:17} 001  01   100 01A2B3C4  3 5 5  12 {levels[0]}"
    yield "InterFreq: EARFCN ThresholdLow ThresholdHi Priority PCI  RSRQ   RSRP   RSSI RXLV"
    for c, rest in zip(cells[1:], levels[1:], strict=True):
        yield f"{c.arfcn:17} {0:12} {0:11} {0:8} {rest}"


_GSM, _LTE = ("gsm",), ("lte",)
_BOTH, _ALL = ("gsm", "lte"), ("gsm", "lte", "nr")
_QENG = {'+QENG="SERVINGCELL"': _qeng_serving, '+QENG="NEIGHBOURCELL"': _qeng_neighbours}
MODELS = {
    "simcom": Model("SIMCOM_Ltd", "SIM800", _GSM, {"+CNETSCAN": _cnetscan}),
    "simcom-ceng": Model("SIMCOM_Ltd", "SIM900", _GSM, {"+CENG?": _ceng}, {"+CENG": "0,0"}),
    "simcom-cpsi": Model("SIMCOM INCORPORATED", "SIM7600", _ALL, {"+CPSI?": _cpsi}),
    "quectel": Model("Quectel", "EC25", _ALL, _QENG),
    "quectel-2g": Model("Quectel_Ltd", "Quectel_M95", _GSM, {"+QENG?": _qeng_2g}, {"+QENG": "0,0"}),
    "quectel-nb": Model("Quectel_Ltd", "Quectel_BC660K-GL", _LTE, {"+QENG=0": _qeng_nb}),
    "ublox": Model("u-blox", "SARA", _BOTH, {"+COPS=5": _cops}),
    "cinterion": Model("SIEMENS", "MC55", _GSM, {"^SMONC": _smonc}),
    "cinterion-smoni": Model("Cinterion", "PLS8", _BOTH, {"^SMONI": _smoni, "^SMONP": _smonp}),
    "nordic": Model(
        "Nordic Semiconductor ASA", "nRF9160", _LTE, {"%NCELLMEAS": _ncellmeas}, after_ok=True
    ),
    "sierra": Model("Sierra Wireless, Incorporated", "MC7455", _LTE, {"!LTEINFO?": _lteinfo}),
}
"""By the name of the dialect that each speaks."""
