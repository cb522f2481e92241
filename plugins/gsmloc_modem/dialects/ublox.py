"""u-blox: the extended network search."""

from collections.abc import Iterator, Sequence

from gsmloc_modem.dialect import Carrier, Dialect, dbm, integers, labelled


class NetworkSearch(Dialect):
    makers = ("u-blox", "ublox")
    commands = ("AT+COPS=5",)
    marker = "(?i:Arfcn|RSRP LEV):"

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            cell = labelled(line, "arfcn", "rxlev", "mcc", "dlf", "rsrp lev", "pci")
            if found := integers(cell, 0, 1):
                yield Carrier(found[0], dbm(found[1]), cell[2])
            elif (found := integers(cell, 3, 4, 5)) and 0 <= found[1] <= 97:
                yield Carrier(found[0], found[1] - 141, pci=found[2])
