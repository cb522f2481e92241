"""The contract of a scanner."""

from __future__ import annotations

import contextlib
import io
import tempfile
import threading
from itertools import islice
from pathlib import Path

import numpy as np

from gsmloc_core.data.scans import Scan, ScanTable
from gsmloc_core.plugin.contracts import Device, Scanner
from gsmloc_core.plugin.sources import open_scanner
from gsmloc_core.testing.contract import Contract

FOREIGN_FILES = {
    "empty.txt": b"",
    "table.csv": b"time,zone,gsm900:17\n2026-01-10T12:29:42Z,hall,-73\n",
    "bytes.bin": bytes(range(256)),
}


class ScannerContract(Contract):
    """Set `name` to a SOURCE that works in the test: a sample file, or faked hardware."""

    kind = "scanner"
    count = 3
    """How many scans each test reads, at most."""

    def create(self) -> Scanner:
        return open_scanner(self.name, self.registry)

    def read(self) -> ScanTable:
        with self.create() as scanner:
            return ScanTable.from_scans(islice(scanner, self.count))

    def test_gives_scans_with_levels(self) -> None:
        with self.create() as scanner:
            scans = list(islice(scanner, self.count))
        assert all(isinstance(scan, Scan) for scan in scans), "yield instances of Scan"
        assert np.isfinite(ScanTable.from_scans(scans).levels).any(), "no scan has a level"

    def test_levels_suit_the_unit(self) -> None:
        unit, levels = self.create().unit, self.read().levels
        assert unit in ("dBm", "dB", None)
        if unit == "dBm":
            assert not ((levels >= 0) | (levels < -180)).any(), (
                'these are not dBm: leave out what is not heard, or set unit = "dB"'
            )

    def test_times_are_unix_seconds(self) -> None:
        times = self.read().times
        assert not ((times < 1e8) | (times > 1e10)).any(), "give time.time(), or no time"

    def test_a_scan_does_not_change_after_it_is_given(self) -> None:
        with self.create() as scanner:
            given = [(scan, dict(scan.levels)) for scan in islice(scanner, self.count)]
        for scan, levels in given:
            np.testing.assert_equal(dict(scan.levels), levels, "make new levels for each scan")

    def test_blocks_hold_the_same_scans(self) -> None:
        with self.create() as scanner:
            blocks: list[ScanTable] = []
            for block in scanner.blocks():
                blocks.append(block)
                if sum(map(len, blocks)) >= self.count:
                    break
        assert blocks, "`blocks` gave nothing"
        if not scanner.live:
            first, again = self.read(), ScanTable.concat(blocks)[: self.count]
            np.testing.assert_equal(
                [(dict(scan.levels), scan.time, scan.device, scan.zone) for scan in again],
                [(dict(scan.levels), scan.time, scan.device, scan.zone) for scan in first],
                "a recording must give the same scans each time, also through `blocks`",
            )

    def test_close_is_safe_before_open_and_twice(self) -> None:
        self.create().close()
        with self.create() as scanner:
            next(iter(scanner))
        scanner.close()

    def test_lets_go_of_the_receiver(self) -> None:
        before = set(threading.enumerate())
        assert len(self.read()) == len(self.read()), "a second use gave fewer scans"
        left = [thread for thread in set(threading.enumerate()) - before if not thread.daemon]
        assert not left, "a thread outlives `close`, and would keep gsmloc from ending"

    def test_keeps_standard_output_clean(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            self.read()
        assert not printed.getvalue(), "data goes to stdout; use the `gsmloc` logger"

    def test_does_not_claim_foreign_files(self) -> None:
        scanner = self.entry.load()
        with tempfile.TemporaryDirectory() as folder:
            for name, content in FOREIGN_FILES.items():
                (path := Path(folder, name)).write_bytes(content)
                assert not scanner.claims(path) or scanner.fallback, f"it claims {name}"

    def test_lists_devices_whether_or_not_any_are_attached(self) -> None:
        assert all(isinstance(device, Device) for device in self.entry.load().devices())
