"""The `tems` scanner."""

from __future__ import annotations

import datetime as dt
import logging
import os
import time
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Literal

import numpy as np

from gsmloc_core import Device, InputError, Scan, Scanner, ScanTable, toolkit
from gsmloc_core.toolkit import LocalTimeReader, canonical, text_blocks
from gsmloc_tems.dates import DAY, Calendar, clock_time, date_in_name
from gsmloc_tems.export import Export, Row
from gsmloc_tems.header import HOW_TO_EXPORT, Header
from gsmloc_tems.labels import Timetable
from gsmloc_tems.vectors import as_matrix

DateOrder = Literal["dmy", "mdy", "ymd"]

HANDSET_MAKERS = {0x0FCE: "Sony Ericsson", 0x0BDB: "Ericsson"}
FILEMARKS = "filemarks"

log = logging.getLogger("gsmloc")


class TemsScanner(Scanner):
    """Reads the scans in a text export. docs/tems.md describes the options."""

    def __init__(
        self,
        target: str = "",
        *,
        date: str = "",
        timezone: str | None = None,
        date_order: DateOrder | None = None,
        zones: str = "",
        device: str = "",
        pcs: bool = False,
        fill: bool = False,
        follow: bool = False,
        backlog: bool = False,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__(target)
        self.date = _date_of(date, date_order) if date else None
        self.timezone, self.date_order = timezone, date_order
        self.device, self.pcs, self.fill = device, pcs, fill
        self.follow, self.backlog = follow, backlog
        self.live = follow or target == "-"
        self.by_filemark = canonical(zones) == FILEMARKS
        self.timetable = Timetable(zones, encoding) if zones and not self.by_filemark else None
        self.encoding = encoding
        self._following: Iterator[ScanTable] | None = None

    def open(self) -> None:
        path = Path(self.target)
        if self.target != "-" and (path.is_dir() or not path.exists()):
            raise InputError(f"no export {self.target!r}; name one, as in tems:walk.fmt")
        if _is_logfile(path):
            raise InputError(f"{path} is a TEMS logfile, whose format is closed; {HOW_TO_EXPORT}")
        if self.follow:
            self._following = self._tables()
            # What is in the file already was heard earlier, perhaps in another room.
            if not self.backlog and path.is_file():
                for _ in takewhile(lambda table: table is not _CAUGHT_UP, self._following):
                    pass

    def scans(self) -> Iterator[Scan]:
        return (scan for table in self.blocks() for scan in table)

    def blocks(self) -> Iterator[ScanTable]:
        return (table for table in self._following or self._tables() if len(table))

    @classmethod
    def claims(cls, path: Path) -> bool:
        if _is_logfile(path):
            return True
        try:
            start = next(text_blocks(path, errors="replace"), "")
        except InputError:
            return False
        lines = start.split("\n", 50)[:50]
        return any(Header.parse(line) for line in lines if "arfcn" in line.lower())

    @classmethod
    def devices(cls) -> Iterable[Device]:
        note = "if it runs TEMS, record with TEMS Investigation and read the export: tems:FILE"
        return [
            Device(f"{HANDSET_MAKERS[each.vendor]} handset ({each.ids})", note=note)
            for each in toolkit.usb_devices(HANDSET_MAKERS)
        ]

    def _tables(self) -> Iterator[ScanTable]:
        export = Export(self.target, pcs=self.pcs, fill=self.fill)
        calendar = Calendar(self._first_day)
        times = LocalTimeReader(self.target, self.date_order, self.timezone)
        wall_clock = toolkit.TimeReader(self.date_order)
        devices: set[str] = set()
        labelled = False
        # Of all that is read, only filemarks can be more than ASCII, so any code page will do.
        errors = "strict" if self.by_filemark else "replace"
        for block in text_blocks(self.target, self.encoding, errors=errors, follow=self.follow):
            if not block:
                yield _CAUGHT_UP
            rows = export.rows(block)
            devices.update(row.device for row in rows)
            if self.device:
                rows = [row for row in rows if canonical(row.device) == canonical(self.device)]
            if not rows:
                continue
            places = [f"{self.target}, line {row.line}" for row in rows]
            stamps = [_stamp(calendar, *each) for each in zip(rows, places, strict=True)]
            zones = np.array([row.filemark if self.by_filemark else "" for row in rows], object)
            if self.timetable:
                clock = wall_clock.read(stamps, places.__getitem__)
                zones = self.timetable.zones_at(np.round(clock % DAY, 6))
            labelled = labelled or any(zones)
            yield ScanTable.of(
                export.channels.names,
                as_matrix([row.vector for row in rows], len(export.channels.names)),
                times.read(stamps, places.__getitem__),
                [row.device for row in rows],
                zones,
            )
        export.require_header()
        self._explain_shortfall(devices, labelled)

    def _explain_shortfall(self, devices: set[str], labelled: bool) -> None:
        if not devices:
            log.warning("%s has no levels; export a logfile made while scanning", self.target)
        elif self.device and canonical(self.device) not in map(canonical, devices):
            hint = toolkit.suggestion(self.device, devices)
            raise InputError(f"{self.target} has no scans from {self.device}; {hint}")
        elif self.by_filemark and not labelled:
            raise InputError(f"{self.target} has no filemark before a scan; give time ranges")
        elif self.timetable and not labelled:
            raise InputError(f"no scan of {self.target} is in the zones' times; check its clock")

    def _first_day(self, seconds: float) -> dt.date:
        if known := self.date or date_in_name(Path(self.target).name):
            return known
        written = os.path.getmtime(self.target) if os.path.isfile(self.target) else time.time()
        near = dt.datetime.fromtimestamp(written, dt.UTC).date()
        days = [near + dt.timedelta(days=step) for step in range(-2, 2)]
        stamps = [f"{day} {clock_time(seconds)}" for day in days]
        times = toolkit.TimeReader(None, self.timezone or "local").read(stamps, str)
        # The first scan came before the file was last written, give or take a wrong clock.
        day = max(day for day, at in zip(days, times, strict=True) if at <= written + 3_600)
        if not self.live:
            log.warning(
                "%s has no date, so %s is assumed from the file; give the option date",
                *(self.target, day),
            )
        return day


_CAUGHT_UP = ScanTable.concat(())


def _date_of(text: str, order: DateOrder | None) -> dt.date:
    [noon] = toolkit.TimeReader(order).read([f"{text} 12:00"], lambda _: "the option date")
    if not noon > DAY:
        raise InputError(f"the option date: {text!r} is not a date; write it like 2026-01-10")
    return dt.date(1970, 1, 1) + dt.timedelta(days=noon // DAY)


def _stamp(calendar: Calendar, row: Row, where: str) -> str:
    try:
        return calendar.stamp(row.date, row.time)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _is_logfile(path: Path) -> bool:
    """Text is also named .log, so that suffix alone proves nothing."""
    if path.suffix.lower() != ".log" or not path.is_file():
        return path.suffix.lower() == ".trp"
    try:
        start = next(text_blocks(path, errors="replace"), "")[:4096]
    except InputError:
        return True
    return any(character < "\t" for character in start)
