"""u-blox: the extended network search."""

from collections.abc import Iterator, Sequence

from gsmloc_modem.dialect import Carrier, Dialect, dbm, integers, labelled


class NetworkSearch(Dialect):
    makers = ("u-blox", "ublox")
    commands = ("AT+COPS=5",)

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            cell = labelled(line, "arfcn", "rxlev", "mcc")
            if found := integers(cell, 0, 1):
                yield Carrier(found[0], dbm(found[1]), cell[2])
