"""An export has a row for every message. This picks out the rows that are new scans."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical, tidy
from gsmloc_tems.header import HOW_TO_EXPORT, Header, split_cells
from gsmloc_tems.vectors import Channels, Vector, VectorReader

MAX_PREAMBLE = 1_000
"""Lines of other text before the header."""

_POSITIONING = re.compile(r"PS[0-9]*")
_WHOLE_LEVEL = re.compile(r'\s*"?(?:-(?:[2-9][0-9]|1[0-9]{2})(?:[.,][0-9]+)?)?"?\s*')

log = logging.getLogger("gsmloc")


class Row(NamedTuple):
    """A new scan, with its date and time still as text."""

    line: int
    date: str
    time: str
    device: str
    filemark: str
    vector: Vector


class Export:
    def __init__(self, where: str, *, pcs: bool, fill: bool) -> None:
        self.where = where
        self.channels = Channels(pcs)
        self.header: Header | None = None
        self._fill = fill
        self._line = 0
        self._filemark = ""
        self._latest: dict[str | None, bytes] = {}
        """Each device's last vector, and under None the last of any."""

    def rows(self, block: str) -> list[Row]:
        """The new scans in the next run of lines."""
        *lines, unfinished = block.split("\n")
        if unfinished.strip() and self._is_whole(unfinished):
            lines.append(unfinished)
        elif unfinished.strip():
            log.warning("%s: the last row is cut off, and left out", self.where)
        rows: list[Row] = []
        for line in lines:
            self._line += 1
            try:
                if not self._take_header(line) and self.header:
                    rows += self._scans_in(line, self.header)
            except InputError as error:
                raise InputError(f"{self.where}, line {self._line}: {error}") from None
            if self._line > MAX_PREAMBLE:
                self.require_header()
        return rows

    def require_header(self) -> None:
        if not self.header:
            raise InputError(f"{self.where} has no header of a TEMS export; {HOW_TO_EXPORT}")

    def _take_header(self, line: str) -> bool:
        """Exports that were joined end to end have several."""
        if (self.header and "[" not in line) or not (header := Header.parse(line)):
            return False
        header.check()
        self.header = header
        self._readers = {
            device: VectorReader(slots, self.channels) for device, slots in header.slots.items()
        }
        self._first_slot = min(
            column
            for slots in header.slots.values()
            for slot in slots
            for column in (slot.level, slot.carrier, slot.cell)
            if column is not None
        )
        self._slot_text = ""
        self._filled = [""] * len(header.names)
        return True

    def _scans_in(self, line: str, header: Header) -> Iterator[Row]:
        # Most rows repeat the slots of the one before, and splitting them all is the main cost.
        *front, slot_text = line.split(header.separator, self._first_slot)
        if slot_text == self._slot_text and "filemark" not in "".join(front).lower():
            return
        cells = split_cells(line, header.separator)
        width = len(header.names)
        if any(map(str.strip, cells[width:])):
            raise InputError(f"{len(cells)} cells under {width} column names; export it again")
        cells[width:] = [""] * (max(width - len(cells), 0) + 1)

        def cell(name: str) -> str:
            return cells[header.columns.get(name, -1)].strip()

        if canonical(cell("event")) == "filemark":
            self._filemark = tidy(cell("eventinfo"))
        sender = cell("ms").upper()
        if _POSITIONING.fullmatch(sender):
            return
        self._slot_text = slot_text
        if self._fill:
            cells = self._filled = [a or b for a, b in zip(cells, self._filled, strict=False)] + [
                ""
            ]
        for owner, reader in self._readers.items():
            device = owner or sender
            if (vector := reader.read(cells)) and self._is_new(vector, device):
                yield Row(self._line, cell("date"), cell("time"), device, self._filemark, vector)

    def _is_new(self, vector: Vector, device: str) -> bool:
        """Rows repeat the latest values, also the rows of devices that did not measure them."""
        content = vector.content
        if content in (self._latest.get(device), self._latest.get(None)):
            return False
        self._latest[device] = self._latest[None] = content
        return True

    def _is_whole(self, line: str) -> bool:
        """Whether a last line without a line end is complete: -10 may be the start of -105."""
        if not self.header:
            return True
        cells = split_cells(line, self.header.separator)
        last = len(self.header.names) - 1
        ends_in_level = any(s.level == last for slots in self.header.slots.values() for s in slots)
        return len(cells) > last and bool(not ends_in_level or _WHOLE_LEVEL.fullmatch(cells[last]))
