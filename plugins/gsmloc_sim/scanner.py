"""The scanner `sim:SITE?options`."""

import time
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from gsmloc_core import Scan, Scanner, ScanTable
from gsmloc_sim.trip import Trip

if TYPE_CHECKING:
    from gsmloc_sim.simulator import Simulator

STRETCHES_A_BLOCK = 16
"""Writing a table of 548 columns costs much for each block, whatever its length."""


@dataclass
class SimScanner(Trip, Scanner):
    """A trip through the site named by the target. Every field of `Trip` is an option."""

    target: str = ""
    _: KW_ONLY
    network: int = 0
    realtime: bool = False
    """Deliver a scan every `period`, stamped with the present time, as a receiver would."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.live = self.realtime or self.count is None

    def open(self) -> None:
        graph = self._simulator.graph
        if self.zone:
            graph.index(self.zone)

    def scans(self) -> Iterator[Scan]:
        scans = (scan for table in self._tables() for scan in table)
        return self._paced(scans) if self.realtime else scans

    def blocks(self) -> Iterator[ScanTable]:
        if self.realtime:
            yield from super().blocks()
            return
        tables = self._tables()
        while run := list(islice(tables, STRETCHES_A_BLOCK)):
            yield ScanTable.concat(run)

    @cached_property
    def _simulator(self) -> "Simulator":
        from gsmloc_sim.simulator import Simulator

        return Simulator.of(self.target, self.network, self.registry)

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
