"""Cinterion, formerly Siemens: the cell monitors of its 2G modules and of the later ones."""

from collections.abc import Iterator, Sequence

from gsmloc_modem.dialect import Carrier, CellList, dbm, fields, integers, number

_MAKERS = ("cinterion", "siemens", "gemalto", "thales")
_FIELDS_PER_CELL = 9


class CellMonitor(CellList):
    makers = _MAKERS
    commands = ("AT^SMONC",)
    opener = r"\^SMONC:"
    no_cells = r"\^SMONC:[-0, ]*"

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        row = fields("".join(lines).partition("^SMONC:")[2])
        # With a comma lost, every later value would be taken for its neighbour.
        if len(row) % _FIELDS_PER_CELL == 0:
            for start in range(0, len(row), _FIELDS_PER_CELL):
                if found := integers(row, start + 5, start + 6):
                    yield Carrier(found[0], dbm(found[1]), row[start])


class ServingAndNeighbours(CellList):
    makers = _MAKERS
    commands = ("AT^SMONI", "AT^SMONP")
    opener = r"\^SMONI:"
    sequel = r"\^(?i:SMONP)(?!=\?)|\b[234]G:\s*$"
    no_cells = r"\^SMONI: *(\w+,)?SEARCH.*|[234]G:|[-, ]+"

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        heading = ""
        for line in lines:
            if "^SMONI:" in line:
                heading = ""
                yield from _serving(fields(line.partition("^SMONI:")[2]))
            elif line.rstrip().endswith(":"):
                heading = line.strip()
            else:
                yield from _neighbour(heading, fields(line))


def _serving(row: list[str]) -> Iterator[Carrier]:
    if row[0] == "2G" and len(row) > 3 and (found := integers(row, 1)):
        yield Carrier(found[0], number(row, 2), row[3])
    elif row[0] == "4G" and (found := integers(row, 1, 10)):
        yield Carrier(found[0], number(row, 12), pci=found[1])


def _neighbour(heading: str, row: list[str]) -> Iterator[Carrier]:
    if heading == "2G:" and len(row) > 3 and (found := integers(row, 0)):
        yield Carrier(found[0], number(row, 2), row[3])
    elif heading == "4G:" and len(row) > 5 and (found := integers(row, 0, 4)):
        yield Carrier(found[0], number(row, 2), pci=found[1])
