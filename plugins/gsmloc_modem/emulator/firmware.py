"""The emulated modem's answers to commands, apart from whatever carries them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from gsmloc_modem.dialects.telit import BAND_PAIRS, ENDED, STARTED
from gsmloc_modem.emulator.faults import EVERY, UNPLUG_AT, faults_named
from gsmloc_modem.emulator.records import records, spelled

_IDENTITY = {"+CGMI": "Telit", "+CGMM": "GE864-QUAD", "+CGMR": "gsmloc emulator", "I": "Telit"}
_HIGHEST = {"+CMEE": 2, "#BND": 3, "#CSURVF": 2, "#CSURVNLF": 1}
_WRAP_COLUMN = 37
_NOISE = "\xff\xfe\x00"
_CHATTER = ("RING", "+CREG: 2", "#QSS: 0", '+CMTI: "SM",1', "#JDR: JAMMED", "Call Ready")


class UnpluggedError(Exception):
    """The emulator has pulled its own plug."""


class Firmware:
    """`listen` gives the levels on the air. `faults` may be replaced at any time."""

    def __init__(
        self,
        listen: Callable[[], Mapping[str, float]],
        faults: Iterable[str] = (),
        period: float = 0,
    ) -> None:
        self.listen = listen
        self.faults = faults_named(faults)
        self.period = period
        self.settings = dict.fromkeys(_HIGHEST, 0)
        self.surveys = 0
        self._undelivered: Mapping[str, float] | None = None
        self._chatted = 0
        self.power_on()

    def power_on(self) -> None:
        """Only the choice of bands survives."""
        self.settings = dict.fromkeys(_HIGHEST, 0) | {"#BND": self.settings["#BND"]}
        self._echo, self._fresh, self._typed = True, True, ""

    def forget_survey(self) -> None:
        """The modem has been moved, so do not repeat a survey that failed."""
        self._undelivered = None

    def receive(self, data: bytes) -> Iterator[bytes | float]:
        """What the modem sends in return. A number is seconds of silence."""
        *lines, rest = (self._typed + data.decode("latin-1")).split("\r")
        self._typed = rest[-1000:]
        for line in lines if "silent" not in self.faults else ():
            for part in self._answer(line.strip()):
                yield part.encode("latin-1") if isinstance(part, str) else part

    def _answer(self, line: str) -> Iterator[str | float]:
        if not line.upper().startswith("AT"):
            return
        if self._fresh and "leftovers" in self.faults:
            yield f"v: -44\r\n\r\n\r\narfcn: 1 rxLev: -44\r\n\r\n\r\n{ENDED}\r\n" + _framed("OK")
        self._fresh = False
        yield (line + "\r" if self._echo else "") + self._chatter()
        command = line[2:].upper().replace(" ", "")
        if survey := re.fullmatch(r"[#*]CSURV(C?)(?:=(\d{1,4}),(\d{1,4}))?", command):
            arfcns = range(int(survey[2] or 0), int(survey[3] or 1023) + 1)
            yield from self._survey(arfcns, numeric=bool(survey[1]))
        else:
            yield self._execute(command)

    def _execute(self, command: str) -> str:
        name, _, value = command.removesuffix("?").partition("=")
        if command in _IDENTITY:
            return _framed(_IDENTITY[command]) + _framed("OK")
        if command.endswith("?") and command[:-1] in self.settings:
            return _framed(f"{name}: {self.settings[name]}") + _framed("OK")
        if name in self.settings and value in map(str, range(_HIGHEST[name] + 1)):
            self.settings[name] = int(value)
        elif re.fullmatch(r"(E[01]|Q0|V1)*", command):
            self._echo = "E1" in command or (self._echo and "E0" not in command)
        else:
            return _framed("ERROR")
        return _framed("OK")

    def _survey(self, arfcns: range, *, numeric: bool) -> Iterator[str | float]:
        self.surveys += 1
        due = {fault for fault, n in EVERY.items() if self.surveys % n == 0} & self.faults
        yield _framed(f"{STARTED} ...") + "\r\n"
        yield self.period
        levels = self._undelivered = self._undelivered or self.listen()
        found = list(records(levels, BAND_PAIRS[self.settings["#BND"]], arfcns))
        found = [] if "empty" in due else found
        text = "".join(
            self._damaged(spelled(r, numeric=numeric), numeric, n) for n, r in enumerate(found)
        )
        if "unplug" in self.faults and self.surveys == UNPLUG_AT:
            yield text[: len(text) // 2]
            raise UnpluggedError
        if "error" in due:
            code = ["ERROR", "+CME ERROR: 660", "+CME ERROR: survey aborted"][
                self.settings["+CMEE"]
            ]
            yield text[: len(text) // 2] + _framed(code)
            return
        if "empty" not in due:
            self._undelivered = None
        decoded = sum(len(record) > 2 for record in found)
        counts = (
            f" (Carrier: {len(found)} BCCh: {decoded})" if self.settings["#CSURVF"] == 2 else ""
        )
        text += _framed(ENDED + counts) + ("" if "no-ok" in due else _framed("OK"))
        yield text + ("arfcn: 2 rxLev: -44\r\n" + _NOISE if "trailing" in self.faults else "")

    def _damaged(self, record: str, numeric: bool, index: int) -> str:
        noisy = "noise" in self.faults and index % 5 == 0
        if noisy:
            record = record.replace("0.00", "0.0\xb5")
        width = _WRAP_COLUMN - index % 30 if "wrap" in self.faults else len(record)
        pieces = [record[start : start + width] for start in range(0, len(record), width)]
        chatter = self._chatter() if index % 9 == 0 else ""
        text = (chatter or "\r\n").join(pieces)
        if "glue" in self.faults and not numeric and index % 3 == 1:
            return text
        ending = "\r\n" if self.settings["#CSURVNLF"] else "\r\n\r\n\r\n"
        return text + ending + (_NOISE + "\r\n" if noisy else "") + chatter

    def _chatter(self) -> str:
        self._chatted += 1
        return _framed(_CHATTER[self._chatted % len(_CHATTER)]) if "chatter" in self.faults else ""


def _framed(line: str) -> str:
    return f"\r\n{line}\r\n"
