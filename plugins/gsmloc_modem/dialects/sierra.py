"""Sierra Wireless: the tables of LTE cells."""

from collections.abc import Iterator, Sequence

from gsmloc_modem.carriers import whole_dbm
from gsmloc_modem.dialect import Carrier, CellList, integers, number
from gsmloc_modem.errors import NoChannelsError

_TABLES = ("Serving", "IntraFreq", "InterFreq")


class LteInfo(CellList):
    makers = ("sierra", "semtech")
    commands = ("AT!LTEINFO?",)
    opener = "!(LTEINFO|GSTATUS):"
    no_cells = r"!LTEINFO:|(!LTEINFO: *)?Not Available|[\w ]+:[A-Za-z0 ]*"
    advice = "check the antenna and the SIM: it lists cells only while it is on an LTE network"

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        if any("!GSTATUS:" in line for line in lines):
            raise NoChannelsError("!GSTATUS names no cell; send AT!LTEINFO? instead")
        table, headings, serving_earfcn = "", [], ""
        for line in lines:
            if ":" in line:
                table, _, rest = line.strip().partition(":")
                headings = rest.split()
            elif table in _TABLES and len(values := line.split()) == len(headings):
                cell = dict(zip(headings, values, strict=True))
                if table == "Serving":
                    serving_earfcn = cell.get("EARFCN", "")
                elif table == "IntraFreq":
                    cell["EARFCN"] = serving_earfcn
                row = [cell.get(heading, "") for heading in ("EARFCN", "PCI", "RSRP")]
                if found := integers(row, 0, 1):
                    yield Carrier(found[0], whole_dbm(number(row, 2)), pci=found[1])
