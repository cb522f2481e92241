"""Telit's Easy Scan: the only dialect that measures carriers which it cannot decode."""

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from gsmloc_core import ScannerError
from gsmloc_modem.dialect import Bands, Carrier, Dialect, Modem, dbm, fields, integers
from gsmloc_modem.errors import GarbledReplyError
from gsmloc_modem.reply import NOISE

STARTED, ENDED = "Network survey started", "Network survey ended"
BAND_PAIRS: tuple[Bands, ...] = get_args(Bands)
"""By their number in #BND."""

_NUMBER = rf"(-?\d{{1,6}})(?![\d{NOISE}])"
# `arfcn:` also ends `earfcn:`, `uarfcn:` and `nr_arfcn:`, and heads a list inside a GSM record.
_RECORD = re.compile(r"(?=[eu]arfcn:|nr_arfcn:)|(?<![eu_])(?=arfcn:)")
_GSM = re.compile(
    rf"arfcn: *{_NUMBER} *(?:bsic:[^:]{{0,8}}?)?(?:rxLev|level): *{_NUMBER}"
    r"(?! *(?:mcc|phyCellId):)"  # an LTE or 3G record that lost its first letter
)
_LTE = [re.compile(rf"{label}: *{_NUMBER}") for label in ("^earfcn", "phyCellId", "rsrp")]
# The xE310 series has no `phyCellId`. Without `cellIdentity`, a `cellId` is not the PCI.
_XE310 = re.compile(
    rf"earfcn: *{_NUMBER} *rxLev: *{_NUMBER}.*?cell[iI]d: *((?:0x)?[\da-fA-F]{{1,8}}) *tac:"
    ".*cellIdentity:"
)
_HEXADECIMAL = re.compile(
    r"(?:cell[iI]d|tac|cellIdentity): *(?:0x|\d*[A-F]|\d*[a-f][\da-f]*\b(?!:))|\(Carrier:"
)
"""Signs of #CSURVF=1 or 2. The latter also adds counts to the last line."""
_MCC = re.compile(r"mcc: *(\w{3})")


class Survey(Dialect):
    makers = ("telit",)
    commands = ("AT#CSURV",)
    pause = 2.0  # a survey that follows another at once can come back empty
    takes_channels = True
    searches_band = True
    opener = STARTED
    no_cells = f".*({STARTED}|{ENDED}).*"
    _hexadecimal = False

    def prepare(self, modem: Modem) -> None:
        modem.borrow("#CSURVF", "0")
        number, comma, other_radios = (modem.setting("#BND") or "").partition(",")
        if bands := self.tuning.bands:
            if not modem.borrow("#BND", f"{BAND_PAIRS.index(bands)}{comma}{other_radios}"):
                raise ScannerError(f"the modem cannot be set to {bands}; drop the option bands")
        elif number in ("0", "1", "2", "3"):
            bands = BAND_PAIRS[int(number)]
            self.pcs = bands.endswith("1900")
        if bands:
            self.advice = (
                f"it listens on {bands} MHz (#BND): check the antenna, or try the option "
                f"bands={'900+1800' if self.pcs else '850+1900'}"
            )

    def measure(self, modem: Modem) -> list[Carrier]:
        spans = [f"={span[0]},{span[-1]}" for span in self.tuning.channels] or [""]
        commands = [self.commands[0] + span for span in spans]
        return [each for command in commands for each in self.ask(modem, command)]

    def exchange(self, modem: Modem, command: str, timeout: float) -> list[str]:
        return modem.send(command, timeout, last=ENDED)

    def note_command(self, command: str) -> None:
        if found := re.search(r"#CSURVF *= *(\d)", command, re.IGNORECASE):
            self._hexadecimal = found[1] != "0"

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        # Records wrap anywhere, even inside a label or a number, and may be glued together.
        text = "".join(line.lstrip(NOISE) for line in survey_body(lines))
        hexadecimal = self._hexadecimal or (
            "cellIdentity" in text and _HEXADECIMAL.search("".join(lines))
        )
        for record in _RECORD.split(text):
            if gsm := _GSM.match(record):
                mcc = _MCC.search(record)
                yield Carrier(int(gsm[1]), dbm(int(gsm[2])), mcc[1] if mcc else "")
            elif len(lte := [int(found[1]) for p in _LTE if (found := p.search(record))]) == 3:
                yield Carrier(lte[0], lte[2], pci=lte[1])
            elif (cell := _XE310.match(record)) and (hexadecimal or cell[3].isdecimal()):
                pci = int(cell[3], 16 if hexadecimal else 10)
                yield Carrier(int(cell[1]), int(cell[2]), pci=pci)


class NumericSurvey(Survey):
    commands = ("AT#CSURVC",)

    def prepare(self, modem: Modem) -> None:
        super().prepare(modem)
        modem.borrow("#CSURVNLF", "0")  # only blank lines tell a new record from a wrapped one

    def parse(self, lines: Sequence[str]) -> Iterator[Carrier]:
        text = "\n".join(survey_body(lines)).strip("\n")
        for record in text.split("\n\n" if "\n\n" in text else "\n"):
            row = fields(record.replace("\n", ""))
            if len(row) == 2 and (found := integers(row, 0, 1)):
                yield Carrier(found[0], dbm(found[1]))
            elif len(row) < 5:
                continue
            elif row[1].startswith("-"):
                # Of the 3G and LTE layouts, only this one is known to hold a PCI and an RSRP.
                if len(row) == 11 and (found := integers(row, 0, 8, 6)):
                    yield Carrier(found[0], found[1], pci=found[2])
            elif _is_error_rate(row[3]) and (found := integers(row, 0, 2)):
                yield Carrier(found[0], dbm(found[1]), row[4])


def _is_error_rate(field: str) -> bool:
    """`0.00` or `0`, unlike the country code that a lost comma would move here."""
    return "." in field or (len(field) == 1 and field.isdecimal())


def survey_body(lines: Sequence[str]) -> Sequence[str]:
    """The records of the last survey. Part of one is refused: it would pass for another room."""
    starts = [index for index, line in enumerate(lines) if STARTED in line]
    ends = [index for index, line in enumerate(lines) if ENDED in line]
    if not starts or not ends or ends[-1] <= starts[-1]:
        raise GarbledReplyError("a survey was cut short")
    return [*lines[starts[-1] + 1 : ends[-1]], lines[ends[-1]].partition(ENDED)[0]]
