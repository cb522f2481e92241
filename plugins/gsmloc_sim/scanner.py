"""The scanner `sim:SITE?options`."""

import time
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace

from gsmloc_core import Scan, Scanner, ScanTable
from gsmloc_sim.trip import Trip


@dataclass
class SimScanner(Trip, Scanner):
    """A trip through the site named by the target. Every field of `Trip` is an option."""

    target: str = ""
    _: KW_ONLY
    network: int = 0
    realtime: bool = False
    """Deliver a scan every `period`, stamped with the present time, as a receiver would."""

    def __post_init__(self) -> None:
        from gsmloc_sim.simulator import Simulator

        super().__post_init__()
        self.live = self.realtime or self.count is None
        self._simulator = Simulator.of(self.target or "office", self.network)
        if self.zone:
            self._simulator.graph.index(self.zone)

    def scans(self) -> Iterator[Scan]:
        scans = (scan for table in self._tables() for scan in table)
        return self._paced(scans) if self.realtime else scans

    def blocks(self) -> Iterator[ScanTable]:
        return super().blocks() if self.realtime else self._tables()

    def _tables(self) -> Iterator[ScanTable]:
        return (stretch.scans for stretch in self._simulator.stretches(self))

    def _paced(self, scans: Iterator[Scan]) -> Iterator[Scan]:
        due = time.monotonic()
        for scan in scans:
            now = time.monotonic()
            time.sleep(max(due - now, 0))
            # A slow reader delays the walk; it gets no burst afterwards.
            due = max(due, now) + self.period
            yield replace(scan, time=time.time())
