"""SIMCom: a search of all operators on the SIM800, engineering mode, and the serving cell."""

import re
from collections.abc import Iterator, Sequence

from gsmloc_modem.carriers import whole_dbm
from gsmloc_modem.dialect import Carrier, CellList, Dialect, Modem, dbm, fields, integers, labelled
from gsmloc_modem.errors import NoChannelsError

_PCS_OFFSET = 1024
_CELL = re.compile(r'\+CENG: *\d+,"([^"]*)"')
_WITHOUT_ARFCN = re.compile(r'\+CENG: *0,"\w*(,\w*){5}"')
"""The serving cell in mode 3. Its neighbours have as many fields as those of mode 1."""
_MCC_POSITION = {6: 3, 7: 4, 11: 3}
"""By the number of fields: a neighbour without its cell id, one with it, the serving cell."""


class NetworkScan(Dialect):
    makers = ("simcom",)
    commands = ("AT+CNETSCAN",)
    marker = "Operator:|Rxlev:"  # u-blox has the same labels, but writes RXLEV

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            # The operator's name is free text.
            cell = labelled(line.rpartition('"')[2], "arfcn", "rxlev", "mcc")
            if found := integers(cell, 0, 1):
                yield _gsm(found[0], found[1], cell[2])


class Engineering(CellList):
    makers = ("simcom",)
    commands = ("AT+CENG?",)
    opener = r'\+CENG: *0,"'
    no_cells = r'\+CENG: *\d+,([^"]*|"(0*|65535),0*,.*)'

    def prepare(self, modem: Modem) -> None:
        modem.borrow("+CENG", "1,1")

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        if any(map(_WITHOUT_ARFCN.search, lines)):
            raise NoChannelsError("+CENG in mode 3 names no channel; send AT+CENG=1,1 first")
        for row in (fields(cell[1]) for line in lines if (cell := _CELL.search(line))):
            if (found := integers(row, 0, 1, 2)) and found[2] < 0:  # LTE, on the SIM7000 series
                yield Carrier(found[0], found[2], pci=found[1])
            elif len(row) in _MCC_POSITION and (found := integers(row, 0, 1)):
                yield _gsm(found[0], found[1], row[_MCC_POSITION[len(row)]])


class SystemInformation(CellList):
    makers = ("simcom",)
    commands = ("AT+CPSI?",)
    opener = r"\+CPSI:(?! *NR5G(_NSA)?,)"  # beside an LTE cell, a 5G one has a line of its own
    no_cells = r"\+CPSI: *NO SERVICE.*"

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            match fields(line.partition("+CPSI:")[2]):
                case ["GSM", _, operator, _, _, channel, level, *_]:
                    arfcn, _, band = channel.partition(" ")  # such as `512 DCS 1800`
                    if found := integers([arfcn, level], 0, 1):
                        pcs = "1900" in band if band else None
                        yield Carrier(found[0], dbm(found[1]), operator[:3], pcs=pcs)
                case [radio, *row] if radio.startswith("LTE"):
                    if found := integers(row, 6, 10, 4):
                        yield Carrier(found[0], _rsrp(found[1]), pci=found[2])
                case ["NR5G_SA", *row] if found := integers(row, 6, 7, 4):
                    yield Carrier(found[0], whole_dbm(found[1]), pci=found[2], nr=True)
                case ["NR5G_NSA", *row] if found := integers(row, 2, 3, 0):
                    yield Carrier(found[0], whole_dbm(found[1]), pci=found[2], nr=True)


def _rsrp(value: int) -> float:
    """The A7670 gives an index, the SIM7600 tenths of a dBm and the SIM7000 dBm."""
    return value - 140 if 0 < value <= 97 else whole_dbm(value)


def _gsm(arfcn: int, rxlev: int, mcc: str) -> Carrier:
    """The SIM800 marks PCS channels by an offset, except that of the serving cell."""
    if 512 <= arfcn - _PCS_OFFSET <= 810:
        return Carrier(arfcn - _PCS_OFFSET, dbm(rxlev), mcc, pcs=True)
    return Carrier(arfcn, dbm(rxlev), mcc)
