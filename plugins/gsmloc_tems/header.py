"""The header of an export. Users pick and order its columns, so each is found by name."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical

HOW_TO_EXPORT = (
    "in TEMS Investigation choose Logfile, Export Logfile, Add Order, format Text File, "
    "with every element of Scanned ARFCN and Scanned RxLev (dBm)"
)

# Names are squeezed: `All-Scanned RxLev (dBm)[3]` is `allscannedrxlev(dbm)[3]`.
_ELEMENT = re.compile(r"(all|[a-z]{2}[0-9]+)?([a-z]+)(\(dbm\))?\[([0-9]{1,6})\]")
_ROLES = {
    "scannedarfcn": ("gsm", "carrier"),
    "scannedrxlev": ("gsm", "level"),
    "scannedrxlevonarfcn": ("gsm", "fixed level"),
    "scbestearfcn": ("lte", "carrier"),
    "scbestpci": ("lte", "cell"),
    "scbestci": ("lte", "cell"),
    "scbestrsrp": ("lte", "level"),
    "scbestuarfcn": ("umts", "carrier"),
    "scbestsc": ("umts", "cell"),
    "scbestaggrec": ("umts", "level"),
}
_TEMS_COLUMN = re.compile(r"(?:all|ms[0-9]+)(?:arfcn|rxlev|latitude|scanned|scbest).*")


class Slot(NamedTuple):
    """The columns of one measurement."""

    technology: str
    level: int
    in_dbm: bool
    carrier: int | None = None
    cell: int | None = None
    arfcn: int | None = None
    """In the layout with a column for each channel; otherwise `carrier` says, row by row."""


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    columns: dict[str, int]
    slots: dict[str, list[Slot]] = field(default_factory=dict)
    """By the device that prefixes their names; "" for `All-`."""

    @classmethod
    def parse(cls, line: str) -> Header | None:
        """None unless the line is a TEMS header."""
        separator = max("\t;,", key=line.count)
        names = [name.strip() for name in split_cells(line, separator)]
        keys = [_squeezed(name) for name in names]
        if len(names) < 2 or not any(_TEMS_COLUMN.fullmatch(k) or _element(k) for k in keys):
            return None
        columns = {key: column for column, key in reversed(list(enumerate(keys)))}
        return cls(separator, names, columns, _slots(keys))

    def check(self) -> None:
        if not self.slots:
            raise InputError(f"the export has no scanned channels with levels; {HOW_TO_EXPORT}")
        if "time" not in self.columns:
            raise InputError("the export has no column Time; export it again with one")


def split_cells(line: str, separator: str) -> list[str]:
    """TEMS quotes nothing, so a quote is a spreadsheet's only where it makes sense as one."""
    if '"' in line:
        try:
            return next(csv.reader([line], delimiter=separator, strict=True))
        except csv.Error:
            pass
    return line.split(separator)


def _slots(keys: list[str]) -> dict[str, list[Slot]]:
    """An index is a slot, not a channel: it pairs a level with its carrier."""
    elements = [(column, found) for column, key in enumerate(keys) if (found := _element(key))]
    where = {found[:4]: column for column, found in elements}
    slots: dict[str, list[Slot]] = {}
    for column, (device, technology, role, index, in_dbm) in elements:
        carrier = where.get((device, technology, "carrier", index))
        cell = where.get((device, technology, "cell", index))
        if role == "fixed level":
            slots.setdefault(device, []).append(Slot(technology, column, in_dbm, arfcn=index))
        elif role == "level" and carrier is not None:
            slots.setdefault(device, []).append(Slot(technology, column, in_dbm, carrier, cell))
    return slots


def _element(key: str) -> tuple[str, str, str, int, bool] | None:
    """A column's device, technology, role and index, and whether it says dBm."""
    found = _ELEMENT.fullmatch(key)
    if not found or found[2] not in _ROLES:
        return None
    device = "" if found[1] in (None, "all") else found[1].upper()
    return (device, *_ROLES[found[2]], int(found[4]), bool(found[3]))


def _squeezed(name: str) -> str:
    return re.sub("[ _-]", "", canonical(name))
