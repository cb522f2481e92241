"""Quectel: engineering mode, on GSM or LTE."""

from collections.abc import Iterator, Sequence

from gsmloc_modem.dialect import Carrier, Dialect, dbm, fields, integers


class Engineering(Dialect):
    makers = ("quectel",)
    commands = ('AT+QENG="servingcell"', 'AT+QENG="neighbourcell"')
    timeout = 15.0
    opener = r'\+QENG: *"servingcell"'

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            match fields(line.partition("+QENG:")[2]):
                case ["servingcell", _, "GSM", *row] if found := integers(row, 5, 7):
                    yield Carrier(found[0], dbm(found[1]), row[0])
                # Seen from LTE or 3G, a GSM neighbour has fewer fields and no level to rely on.
                case ["neighbourcell", "GSM", *row] if len(row) > 9 and (
                    found := integers(row, 5, 6)
                ):
                    yield Carrier(found[0], dbm(found[1]), row[0])
                case ["servingcell", _, "LTE" | "CAT-M" | "eMTC", *row] | ["LTE", *row]:
                    if found := integers(row, 5, 10, 4):
                        yield Carrier(found[0], found[1], pci=found[2])
                case ["neighbourcell intra" | "neighbourcell inter", "LTE", *row]:
                    # Models differ on whether RSRQ or RSRP comes first; RSRP is the lower.
                    if found := integers(row, 0, 1, 2, 3):
                        yield Carrier(found[0], min(found[2:]), pci=found[1])
