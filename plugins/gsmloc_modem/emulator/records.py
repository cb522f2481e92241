"""A scan as the records of a Telit survey."""

from collections.abc import Container, Iterator, Mapping

from gsmloc_core.toolkit import BANDS

DECODABLE_DBM = -90
"""Weaker carriers are reported without an identity."""

Record = list[tuple[str, object]]


def records(levels: Mapping[str, float], bands: str, arfcns: Container[int]) -> Iterator[Record]:
    """The channels that a modem set to `bands`, such as "900+1800", would report."""
    tuned = [name for name in BANDS if name[3:] in bands.split("+")]
    for channel, exact in levels.items():
        level = min(round(exact), -1)
        match channel.split(":"):
            case [band, arfcn] if band in tuned and arfcn.isdecimal() and int(arfcn) in arfcns:
                yield _gsm(int(arfcn), level)
            case ["lte", earfcn, pci]:
                yield _lte(earfcn, pci, level)


def spelled(record: Record, *, numeric: bool) -> str:
    if numeric:
        return ",".join("0" if label == "cellStatus" else str(value) for label, value in record)
    return " ".join(f"{label}: {value}" for label, value in record)


def _gsm(arfcn: int, level: int) -> Record:
    if level < DECODABLE_DBM:
        return [("arfcn", arfcn), ("rxLev", level)]
    return [
        *[("arfcn", arfcn), ("bsic", arfcn % 64), ("rxLev", level), ("ber", "0.00")],
        *[("mcc", "001"), ("mnc", "01"), ("lac", 100), ("cellId", 1000 + arfcn)],
        *[("cellStatus", "CELL_SUITABLE"), ("numArfcn", 2), ("arfcn", f"{arfcn} {arfcn ^ 4}")],
    ]


def _lte(earfcn: str, pci: str, level: int) -> Record:
    return [
        *[("earfcn", earfcn), ("rxLev", min(level + 25, -1)), ("mcc", "001"), ("mnc", "01")],
        *[("cellId", 1000), ("tac", 100), ("phyCellId", pci), ("cellStatus", "CELL_SUITABLE")],
        *[("rsrp", level), ("rsrq", -10), ("bw", 10)],
    ]
