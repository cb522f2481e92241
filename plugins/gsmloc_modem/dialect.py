"""One maker's way of asking what is on the air. Plugins subclass `Dialect` to add another."""

import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from gsmloc_modem.at import LONGEST_SURVEY, Modem
from gsmloc_modem.carriers import Carrier, dbm
from gsmloc_modem.errors import CommandError

__all__ = [
    "Bands",
    "Carrier",
    "CellList",
    "Dialect",
    "Modem",
    "Tuning",
    "dbm",
    "fields",
    "integers",
    "labelled",
    "number",
]

Bands = Literal["900+1800", "900+1900", "850+1800", "850+1900"]


@dataclass(frozen=True)
class Tuning:
    """The user's options. None, or nothing, leaves the choice to the dialect and the modem."""

    bands: Bands | None = None
    channels: tuple[range, ...] = ()
    pause: float | None = None
    timeout: float | None = None


class Dialect(ABC):
    """Supply `makers`, `commands` and `parse`."""

    makers: ClassVar[tuple[str, ...]] = ()
    """Lower-case words, one of which the modem's name for itself contains."""
    commands: ClassVar[tuple[str, ...]] = ()
    """What to send for one scan. A model may lack all but the first."""
    pause: ClassVar[float] = 1.0
    """Seconds from one scan to the next."""
    timeout: ClassVar[float] = LONGEST_SURVEY
    takes_channels: ClassVar[bool] = False
    """Whether it honours `tuning.channels`."""
    searches_band: ClassVar[bool] = False
    """Whether it measures every carrier, so that no other dialect could hear more."""
    no_cells: ClassVar[str] = ""
    """A pattern for each whole line of a reply which says that nothing is heard."""
    opener: ClassVar[str] = ""
    """For saved logs: a pattern for the line that begins a scan. Without one, each reply is one."""
    sequel: ClassVar[str] = ""
    """For saved logs: a pattern for the second command and its reply, which complete the scan."""
    marker: ClassVar[str] = ""
    """For saved logs, without an `opener`: a pattern that any log in this dialect has."""
    advice: str = "check the antenna, and that a network of its kind is still on the air here"
    """What to do when nothing is heard."""

    def __init__(self, tuning: Tuning | None = None) -> None:
        self.tuning = tuning or Tuning()
        self.pcs = self.tuning.bands.endswith("1900") if self.tuning.bands else None
        self.last_reply: Sequence[str] = ()
        self._answered: set[str] = set()
        self._rested_at = 0.0

    def prepare(self, modem: Modem) -> None:  # noqa: B027
        """Called after each connection. Change settings only through `modem.borrow`."""

    def note_command(self, command: str) -> None:  # noqa: B027
        """Called with each command in a saved log, since it may change the form of replies."""

    @abstractmethod
    def parse(self, lines: Sequence[str]) -> Iterable[Carrier]:
        """The carriers in a reply. Skip lines that are damaged or of another kind."""

    def measure(self, modem: Modem) -> list[Carrier]:
        """One scan."""
        return self.ask(modem, *self.commands)

    def ask(self, modem: Modem, *commands: str) -> list[Carrier]:
        """Let the radio rest, then send commands and parse their replies as one."""
        time.sleep(max(0.0, self._rested_at - time.monotonic()))
        self.last_reply = lines = []
        try:
            for command in commands:
                try:
                    lines += self.exchange(modem, command, self.tuning.timeout or self.timeout)
                    self._answered.add(command)
                except CommandError as error:
                    if command == commands[0] or command in self._answered or not error.unsupported:
                        raise
        finally:
            self.rest(self.pause if self.tuning.pause is None else self.tuning.pause)
        return list(self.parse(lines))

    def exchange(self, modem: Modem, command: str, timeout: float) -> list[str]:
        """The lines that answer one command."""
        return modem.send(command, timeout)

    def unknown_line(self, lines: Sequence[str]) -> str:
        """Of a reply that gave no level, a line that is not a known way to say "no cells"."""
        texts = filter(None, map(str.strip, lines))
        return next((text for text in texts if not re.fullmatch(self.no_cells, text)), "")

    def rest(self, seconds: float) -> None:
        """Ask nothing of the radio for this long."""
        self._rested_at = max(self._rested_at, time.monotonic() + seconds)


class CellList(Dialect):
    """A dialect that lists the cells which the modem follows anyway, and so answers at once."""

    timeout = 15.0
    advice = "check the antenna and the SIM: it lists cells only while it is on a network"


def fields(text: str) -> list[str]:
    """Comma-separated values, without their spaces and quotes."""
    return [field.strip(' "') for field in text.split(",")]


def labelled(text: str, *labels: str) -> list[str]:
    """The values of these lower-case labels in `Label:value, ...`; "" for one that is absent."""
    pairs = (field.partition(":") for field in fields(text))
    values = {label.lower(): value.strip() for label, _, value in pairs}
    return [values.get(label, "") for label in labels]


def integers(values: Sequence[str], *positions: int) -> list[int] | None:
    """The decimal numbers at these positions; None if any is absent, a placeholder or damaged."""
    try:
        numbers = [int(values[position]) for position in positions]
    except (IndexError, ValueError):
        return None
    return numbers if all(abs(number) < 1 << 32 for number in numbers) else None


def number(values: Sequence[str], position: int) -> float:
    """A level that may have decimals; NaN, which no channel gets, for anything else."""
    try:
        return float(values[position])
    except (IndexError, ValueError):
        return math.nan
