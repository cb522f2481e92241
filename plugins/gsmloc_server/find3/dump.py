"""Reads FIND3's dump files, a JSON scan a line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from gsmloc_core import InputError, Scan, Scanner
from gsmloc_core.toolkit import canonical, suggestion, text_lines
from gsmloc_server.find3.body import Find3Scan

_SENSORS = re.compile(r'\s*\{.*"s"\s*:\s*\{')


class Find3Dump(Scanner):
    """`family` picks one site's scans from a file that holds several."""

    live = False

    def __init__(self, target: str = "", family: str = "", encoding: str = "utf-8") -> None:
        super().__init__(target)
        self.family = family
        self.encoding = encoding

    @classmethod
    def claims(cls, path: Path) -> bool:
        try:
            return bool(_SENSORS.match(next(filter(str.strip, text_lines(path)), "")))
        except InputError:
            return False

    def scans(self) -> Iterator[Scan]:
        families: set[str] = set()
        wanted = canonical(self.family)
        for number, posted in self._lines():
            families.add(family := canonical(posted.f))
            if not wanted and len(families) > 1:
                raise InputError(
                    f"{self.target}, line {number}: the families {' and '.join(sorted(families))} "
                    "are different sites; choose one with the option family"
                )
            if family == (wanted or family):
                yield Scan(posted.levels(), posted.time, posted.device, posted.zone)
        if wanted and wanted not in families:
            hint = suggestion(wanted, families)
            raise InputError(f"{self.target} has no family {self.family!r}; {hint}")

    def _lines(self) -> Iterator[tuple[int, Find3Scan]]:
        if not self.target:
            raise InputError("name the dump file, as in find3:home.jsons")
        decoder = msgspec.json.Decoder(Find3Scan, strict=False)
        for number, line in enumerate(text_lines(self.target, self.encoding), 1):
            try:
                if line.strip():
                    yield number, decoder.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(
                    f"{self.target}, line {number} is not a FIND3 scan ({error}); "
                    "correct or delete the line"
                ) from None
