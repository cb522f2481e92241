"""Quectel: engineering mode, which has one command but three grammars."""

from collections.abc import Iterator, Sequence

from gsmloc_modem.dialect import Carrier, CellList, Modem, dbm, fields, integers

_IS_PCS = {"0": False, "1": True}
_LTE_RADIOS = ("LTE", "CAT-M", "CAT-NB", "eMTC", "NBIoT")
_FIELDS_PER_NEIGHBOUR = 10


class Engineering(CellList):
    """The LTE and 5G modules."""

    makers = ("quectel",)
    commands = ('AT+QENG="servingcell"', 'AT+QENG="neighbourcell"')
    opener = r'\+QENG: *"servingcell"'
    sequel = r'\+QENG: *"neighbourcell|(?i:AT\+QENG="neighbourcell")'
    no_cells = r'\+QENG: *("servingcell"(,"\w+")?|"neighbourcell[ \w]*","LTE",\d+,-,-.*)'

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            match _row(line):
                case ["servingcell", _, "GSM", *row] if found := integers(row, 5, 7):
                    yield Carrier(found[0], dbm(found[1]), row[0], pcs=_IS_PCS.get(row[6]))
                # Seen from LTE or 3G, a GSM neighbour has fewer fields and no level to rely on.
                case ["neighbourcell", "GSM", *row] if len(row) > 9:
                    if found := integers(row, 5, 6):
                        yield Carrier(found[0], dbm(found[1]), row[0])
                case ["servingcell", _, radio, *row] | [radio, *row] if radio in _LTE_RADIOS:
                    if found := integers(row, 5, 10, 4):
                        yield Carrier(found[0], found[1], pci=found[2])
                case ["servingcell", _, "NR5G-SA", *row] if found := integers(row, 6, 9, 4):
                    yield Carrier(found[0], found[1], pci=found[2], nr=True)
                case ["NR5G-NSA", *row] if found := integers(row, 6, 3, 2):
                    yield Carrier(found[0], found[1], pci=found[2], nr=True)
                # One firmware has a longer row, which begins with the operator.
                case ["neighbourcell", "LTE", *row] if len(row) < 8:
                    yield from _lte_neighbour(row)
                case ["neighbourcell intra" | "neighbourcell inter", "LTE", *row]:
                    yield from _lte_neighbour(row)


class GsmEngineering(CellList):
    """The 2G modules, such as the M95 and MC60."""

    makers = ("quectel",)
    commands = ("AT+QENG?",)
    opener = r"\+QENG: *0,([-\w]+,){7}"
    no_cells = r"\+QENG: *(\d,\d|0(,(x|0+))+|1(,(x|\d))+|[24],.*)"

    def prepare(self, modem: Modem) -> None:
        modem.borrow("+QENG", "1,1")

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            match _row(line.rstrip(",")):
                case ["0", *row] if '"' not in line and (found := integers(row, 4, 6)):
                    yield Carrier(found[0], dbm(found[1]), row[0])
                case ["1", *row] if len(row) % _FIELDS_PER_NEIGHBOUR == 0:
                    for start in range(0, len(row), _FIELDS_PER_NEIGHBOUR):
                        if found := integers(row, start + 1, start + 2):
                            yield Carrier(found[0], dbm(found[1]), row[start + 6])


class NarrowbandEngineering(CellList):
    """The NB-IoT modules BC66 and BC660K. On a 2G module, this command would change a setting."""

    makers = ("bc66",)
    commands = ("AT+QENG=0",)
    opener = r'\+QENG: *0,\d+,[-\d]*,\d+,"'

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            match _row(line):
                case ["0", *row] if '"' in line and (found := integers(row, 0, 4, 2)):
                    yield Carrier(found[0], found[1], pci=found[2])


def _row(line: str) -> list[str]:
    return fields(line.partition("+QENG:")[2])


def _lte_neighbour(row: list[str]) -> Iterator[Carrier]:
    # Models differ on whether RSRQ or RSRP comes first; RSRP is the lower.
    if found := integers(row, 0, 1, 2, 3):
        yield Carrier(found[0], min(found[2:]), pci=found[1])
