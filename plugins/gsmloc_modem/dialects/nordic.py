"""Nordic's nRF91 series: the measurement of neighbouring cells."""

from collections.abc import Iterator, Sequence

from gsmloc_core import ScannerError
from gsmloc_modem.dialect import Carrier, CellList, Modem, fields, integers
from gsmloc_modem.errors import GarbledReplyError

_RESULT = "%NCELLMEAS:"
_SUCCESS, _INTERRUPTED = "0", "2"
_SERVING_FIELDS, _BLOCK_FIELDS, _NEIGHBOUR_FIELDS = 9, 12, 5


class CellMeasurement(CellList):
    makers = ("nordic", "nrf91")
    commands = ("AT%NCELLMEAS",)
    timeout = 120.0
    opener = _RESULT
    no_cells = r"%NCELLMEAS: *(0|1(,.*)?)"

    def prepare(self, modem: Modem) -> None:
        if modem.setting("+CFUN") in ("0", "4"):
            raise ScannerError("the modem's radio is off; send it AT+CFUN=1 first")

    def exchange(self, modem: Modem, command: str, timeout: float) -> list[str]:
        """The result comes after the OK."""
        lines = modem.send(command)
        return [line for line in lines if _RESULT in line] or [modem.wait_for(_RESULT, timeout)]

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        for line in lines:
            status, *row = fields(line.partition(_RESULT)[2])
            if status == _INTERRUPTED:
                raise GarbledReplyError("a measurement was cut short")
            if status == _SUCCESS and row:
                # Search types 3-5 give blocks, each of which has three quoted fields.
                in_blocks = line.count('"') > 6 or (len(row) - _BLOCK_FIELDS) % 5 == 0
                for start in _starts_in_blocks(row) if in_blocks else _starts(row):
                    found = integers(row, start, start + 1, start + 2)
                    if found and found[2] and found[2] <= 97:
                        yield Carrier(found[0], found[2] - 140 - (found[2] > 0), pci=found[1])


def _starts(row: list[str]) -> list[int]:
    """Where each cell's `earfcn,pci,rsrp` begins. A time may follow the last neighbour."""
    count, rest = divmod(len(row) - _SERVING_FIELDS, _NEIGHBOUR_FIELDS)
    if count < 0 or rest > 1:
        raise GarbledReplyError("a measurement was cut short")
    return [4, *range(_SERVING_FIELDS, len(row) - rest, _NEIGHBOUR_FIELDS)]


def _starts_in_blocks(row: list[str]) -> list[int]:
    starts, block = [], 0
    while block < len(row):
        neighbours = block + _BLOCK_FIELDS
        [count] = integers(row, neighbours - 1) or [-1]
        end = neighbours + count * _NEIGHBOUR_FIELDS
        if not neighbours <= end <= len(row):
            raise GarbledReplyError("a measurement was cut short")
        starts += [block + 5, *range(neighbours, end, _NEIGHBOUR_FIELDS)]
        block = end
    return starts
