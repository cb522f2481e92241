"""One maker's way of asking what is on the air. Plugins subclass `Dialect` to add another."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from gsmloc_modem.at import LONGEST_SURVEY, Modem
from gsmloc_modem.carriers import Carrier, dbm

__all__ = [
    "Bands",
    "Carrier",
    "Dialect",
    "Modem",
    "Tuning",
    "dbm",
    "fields",
    "integers",
    "labelled",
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
    """What to send for one scan."""
    pause: ClassVar[float] = 1.0
    """Seconds from one scan to the next."""
    timeout: ClassVar[float] = LONGEST_SURVEY
    takes_channels: ClassVar[bool] = False
    """Whether it honours `tuning.channels`."""
    opener: ClassVar[str] = ""
    """For saved logs: a pattern for the line that begins a scan. Without one, OK ends each."""
    advice: str = "check the antenna, and that a network of its kind is still on the air here"
    """What to do when nothing is heard."""

    def __init__(self, tuning: Tuning | None = None) -> None:
        self.tuning = tuning or Tuning()
        self.pcs = self.tuning.bands.endswith("1900") if self.tuning.bands else None
        self._rested_at = 0.0

    def prepare(self, modem: Modem) -> None:  # noqa: B027
        """Called after each connection. Change settings only through `modem.borrow`."""

    @abstractmethod
    def parse(self, lines: Sequence[str]) -> Iterable[Carrier]:
        """The carriers in a reply. Skip lines that are damaged or of another kind."""

    def measure(self, modem: Modem) -> list[Carrier]:
        """One scan."""
        return self.ask(modem, *self.commands)

    def ask(self, modem: Modem, *commands: str, last: str = "") -> list[Carrier]:
        """Let the radio rest, then send commands and parse their replies as one."""
        time.sleep(max(0.0, self._rested_at - time.monotonic()))
        try:
            timeout = self.tuning.timeout or self.timeout
            replies = [modem.send(command, timeout, last=last) for command in commands]
        finally:
            self.rest(self.pause if self.tuning.pause is None else self.tuning.pause)
        return list(self.parse([line for reply in replies for line in reply]))

    def rest(self, seconds: float) -> None:
        """Ask nothing of the radio for this long."""
        self._rested_at = max(self._rested_at, time.monotonic() + seconds)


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
