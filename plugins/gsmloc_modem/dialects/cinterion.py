"""Cinterion, formerly Siemens: the cell monitor."""

from collections.abc import Iterator, Sequence

from gsmloc_modem.dialect import Carrier, Dialect, dbm, fields, integers

_FIELDS_PER_CELL = 9


class CellMonitor(Dialect):
    makers = ("cinterion", "siemens", "gemalto", "thales")
    commands = ("AT^SMONC",)
    timeout = 15.0
    opener = r"\^SMONC:"

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        row = fields("".join(lines).partition("^SMONC:")[2])
        # With a comma lost, every later value would be taken for its neighbour.
        if len(row) % _FIELDS_PER_CELL == 0:
            for start in range(0, len(row), _FIELDS_PER_CELL):
                if found := integers(row, start + 5, start + 6):
                    yield Carrier(found[0], dbm(found[1]), row[start])
