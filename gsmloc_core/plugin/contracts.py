"""What scanners and trackers must do. A constructor's keyword arguments are its options."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from gsmloc_core.basics.arrays import Floats, Ints
from gsmloc_core.basics.errors import InputError
from gsmloc_core.data.scans import Scan, ScanTable
from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.plugin.calibration import Calibration
from gsmloc_core.plugin.registry import Registry
from gsmloc_core.tables.layout import Unit as Unit


@dataclass(frozen=True)
class Device:
    """An attached receiver. `source` is what to type for it, or "" if it cannot be read live."""

    description: str
    source: str = ""
    note: str = ""


class Scanner(ABC):
    """A source of scans, used in a `with` block. Supply `scans`.

    `scanner:target?option=value` calls the constructor with the target and the options. Leave
    touching hardware to `open`.
    """

    unit: Unit | None = "dBm"
    """ "dB" for a receiver with relative levels; None if it cannot be known."""
    live: bool = True
    """False for a recording, which ends by itself and can be read again."""
    fallback: ClassVar[bool] = False
    """Whether it is offered standard input, and the files that no other scanner claims."""
    registry: Registry | None = None
    """Set by `open_scanner`, for a scanner that has hooks of its own."""

    def __init__(self, target: str = "") -> None:
        self.target = target

    @abstractmethod
    def scans(self) -> Iterator[Scan]:
        """Yield each scan as it completes."""

    def blocks(self) -> Iterator[ScanTable]:
        """The same scans in blocks. Override it where many are at hand at once."""
        return (scan.as_table() for scan in self.scans())

    def open(self) -> None:  # noqa: B027
        """Take hold of the receiver."""

    def close(self) -> None:  # noqa: B027
        """Let go of the receiver. Also called after a failed `open`."""

    @classmethod
    def claims(cls, path: Path) -> bool:
        """Whether a file is in this scanner's format. Read no more than its start."""
        return False

    @classmethod
    def devices(cls) -> Iterable[Device]:
        """The attached receivers that this scanner knows."""
        return ()

    def __iter__(self) -> Iterator[Scan]:
        return self.scans()

    def __enter__(self) -> Self:
        try:
            self.open()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Tracked(NamedTuple):
    """A tracker's result: a row a scan."""

    answers: Ints
    """Indices into the graph's zones. To avoid flicker, not always the likeliest one."""
    beliefs: Floats
    """The probability of each of the graph's zones."""
    state: Any = None
    """Handed back with the device's next block."""
    confidence: Floats | None = None
    """How likely each answer is to be right, if that is not simply its belief."""


class Tracker(ABC):
    """Turns a device's run of class probabilities into zones. One instance serves all devices."""

    @abstractmethod
    def prepare(self, graph: ZoneGraph, calibration: Calibration) -> None:
        """Called once. The graph starts with `calibration.zones`, so class i is zone i."""

    @abstractmethod
    def follow(self, state: Any, probabilities: Floats, elapsed: Floats) -> Tracked:
        """Take one device's next scans. How they are cut into blocks must not matter.

        `state` is None at a fresh start. A row of NaN is a scan that says nothing ("unknown").
        `elapsed` is the seconds since the scan before, finite and not negative.
        """

    def resume(self, state: Any) -> Any:
        """The state to go on with after a gap, when the device may be anywhere."""
        return None

    def smooth(self, probabilities: Floats, elapsed: Floats) -> Tracked:
        """Like `follow` from a fresh start, but each answer may use the later scans too."""
        raise InputError(f"the tracker {type(self).__name__} cannot smooth; choose another")
