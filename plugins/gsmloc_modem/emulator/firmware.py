"""The emulated modem's answers to commands, apart from whatever carries them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical, suggestion
from gsmloc_modem.dialects.telit import BAND_PAIRS, ENDED, STARTED
from gsmloc_modem.emulator.faults import EVERY, UNPLUG_AT, faults_named
from gsmloc_modem.emulator.models import MODELS, Cell, Model
from gsmloc_modem.emulator.records import records, spelled

_HIGHEST = {"+CMEE": 2, "#BND": 3, "#CSURVF": 2, "#CSURVNLF": 1}
_WRAP_COLUMN = 37
_NOISE = "\xff\xfe\x00"
_CHATTER = ("RING", "+CREG: 2", "#QSS: 0", '+CMTI: "SM",1', "#JDR: JAMMED", "Call Ready")

Listen = Callable[[], Mapping[str, float]]


class UnpluggedError(Exception):
    """The emulator has pulled its own plug."""


class Firmware:
    """A Telit 2G modem. `listen` gives the levels on the air; `faults` may change at any time."""

    maker, name = "Telit", "GE864-QUAD"

    def __init__(
        self,
        listen: Listen,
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
        yield from self._reply(line[2:].upper().replace(" ", ""))

    def _reply(self, command: str) -> Iterator[str | float]:
        if survey := re.fullmatch(r"[#*]CSURV(C?)(?:=(\d{1,4}),(\d{1,4}))?", command):
            arfcns = range(int(survey[2] or 0), int(survey[3] or 1023) + 1)
            yield from self._survey(arfcns, numeric=bool(survey[1]))
        else:
            yield self._execute(command)

    def _execute(self, command: str) -> str:
        name, _, value = command.removesuffix("?").partition("=")
        identity = {"+CGMI": self.maker, "+CGMM": self.name, "+CGMR": "gsmloc emulator"}
        if said := identity.get("+CGMI" if command == "I" else command):
            return _framed(said) + _framed("OK")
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
        due = self._count_survey()
        yield _framed(f"{STARTED} ...") + "\r\n"
        yield self.period
        levels = self._undelivered = self._undelivered or self.listen()
        found = list(records(levels, BAND_PAIRS[self.settings["#BND"]], arfcns))
        found = [] if "empty" in due else found
        text = "".join(
            self._damaged(spelled(r, numeric=numeric), numeric, n) for n, r in enumerate(found)
        )
        if "unplug" in due:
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

    def _count_survey(self) -> set[str]:
        """The faults that strike this one."""
        self.surveys += 1
        due = {fault for fault, n in EVERY.items() if self.surveys % n == 0}
        return (due | {"unplug"} if self.surveys == UNPLUG_AT else due) & self.faults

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


class CellFirmware(Firmware):
    """Another maker's modem, which lists a few cells instead of surveying the band."""

    def __init__(
        self, model: Model, listen: Listen, faults: Iterable[str] = (), period: float = 0
    ) -> None:
        self.model, self.maker, self.name = model, model.maker, model.name
        self._cells: list[Cell] = []
        super().__init__(listen, faults, period)

    def power_on(self) -> None:
        super().power_on()
        self.modes = dict(self.model.settings)

    def _reply(self, command: str) -> Iterator[str | float]:
        name, _, value = command.removesuffix("?").partition("=")
        if name in self.modes and re.fullmatch(r"\d,\d", value):
            self.modes[name] = value
            yield _framed("OK")
        elif self.modes.get(name, "1,1") != "1,1" and not value:
            yield _framed(f"{name}: {self.modes[name]}") + _framed("OK")
        elif command in self.model.replies:
            yield from self._listing(command, [f"{name}: 1,1"] if name in self.modes else [])
        else:
            yield _framed("ERROR") if command.startswith("#") else self._execute(command)

    def _listing(self, command: str, header: list[str]) -> Iterator[str | float]:
        due = self._count_survey() if command == next(iter(self.model.replies)) else None
        if due and "unplug" in due:
            raise UnpluggedError
        if due and "error" in due:
            yield _framed("ERROR")
            return
        if self.model.after_ok:
            yield _framed("OK")
        if due is not None:
            yield self.period
            self._cells = [] if "empty" in due else self.model.cells(self.listen())
        lines = [*header, *self.model.replies[command](self._cells)]
        yield "".join(self._chatter() + _framed(line) for line in lines)
        if not self.model.after_ok:
            yield _framed("OK")


def firmware_for(dialect: str, listen: Listen, faults: Iterable[str], period: float) -> Firmware:
    """A modem that speaks this dialect."""
    if canonical(dialect) in ("telit", "telit-numeric"):
        return Firmware(listen, faults, period)
    if model := MODELS.get(canonical(dialect)):
        return CellFirmware(model, listen, faults, period)
    raise InputError(f"no modem speaks {dialect!r} here; {suggestion(dialect, ['telit', *MODELS])}")


def _framed(line: str) -> str:
    return f"\r\n{line}\r\n"
