"""SIMCom: a search of all operators on the SIM800, and engineering mode on the rest."""

import re
from collections.abc import Iterator, Sequence

from gsmloc_modem.dialect import Carrier, Dialect, Modem, dbm, fields, integers, labelled

_PCS_OFFSET = 1024
_CELL = re.compile(r'\+CENG: *\d+,"([^"]*)"')
_MCC_POSITION = {6: 3, 7: 4, 11: 3}
"""By the number of fields: a neighbour without its cell id, one with it, the serving cell."""


class NetworkScan(Dialect):
    makers = ("simcom",)
    commands = ("AT+CNETSCAN",)

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            # The operator's name is free text.
            cell = labelled(line.rpartition('"')[2], "arfcn", "rxlev", "mcc")
            if found := integers(cell, 0, 1):
                yield _gsm(found[0], found[1], cell[2])


class Engineering(Dialect):
    makers = ("simcom",)
    commands = ("AT+CENG?",)
    timeout = 15.0
    opener = r'\+CENG: *0,"'
    advice = "check the antenna and the SIM: it lists cells only while it is on a network"

    def prepare(self, modem: Modem) -> None:
        modem.borrow("+CENG", "1,1")

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for row in (fields(cell[1]) for line in lines if (cell := _CELL.search(line))):
            if (found := integers(row, 0, 1, 2)) and found[2] < 0:  # LTE, on the SIM7000 series
                yield Carrier(found[0], found[2], pci=found[1])
            elif len(row) in _MCC_POSITION and (found := integers(row, 0, 1)):
                yield _gsm(found[0], found[1], row[_MCC_POSITION[len(row)]])


def _gsm(arfcn: int, rxlev: int, mcc: str) -> Carrier:
    """The SIM800 marks PCS channels by an offset, except that of the serving cell."""
    if 512 <= arfcn - _PCS_OFFSET <= 810:
        return Carrier(arfcn - _PCS_OFFSET, dbm(rxlev), mcc, pcs=True)
    return Carrier(arfcn, dbm(rxlev), mcc)
