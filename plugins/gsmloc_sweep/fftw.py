"""The output of rtl_power_fftw, which has a line for each bin, as rows like soapy_power's."""

import re
from collections.abc import Iterable, Iterator

from gsmloc_sweep.rows import MAX_BINS

START = "# Acquisition start:"

_STAMP = re.compile(rf"{START}\s*([^\s,]+)\s+([\d:.]+)")
_DAMAGED = "a damaged hop"
"""Stands where the row would, so that it is reported as any other bad row is."""


def as_rows(blocks: Iterable[str]) -> Iterator[str]:
    """Other text passes unchanged. Blank lines fill each hop's place, to keep line numbers true."""
    hops = None
    for block in blocks:
        if hops is None and START in block:
            hops = _Hops()
        yield hops.rows(block) if hops else block
    if hops:
        yield hops.finish(ended=False)


class _Hops:
    def __init__(self) -> None:
        self._stamp = ""
        self._bins: list[list[str]] = []
        self._sizes: dict[str, int] = {}
        """The number of bins, by a hop's first frequency."""
        self._last_size = 0

    def rows(self, block: str) -> str:
        *lines, unfinished = block.split("\n")
        rows = []
        for line in lines:
            if line.lstrip()[:1].isdecimal() and len(self._bins) <= MAX_BINS:
                self._bins.append(line.split())
                continue
            rows += [self.finish(ended=not line.strip()), "\n"]
            if found := _STAMP.search(line):
                self._stamp = f"{found[1]}, {found[2]}"
        # An editor may drop the last line's end. A level that was cut off has fewer digits.
        if (last := unfinished.split()) and self._bins:
            digits = min(len(each[-1]) for each in self._bins)
            self._bins.append(last if len(last[-1]) >= digits else [])
        return "".join(rows)

    def finish(self, *, ended: bool) -> str:
        """Without the blank line that ends it, a hop is whole if it is as long as the last one."""
        bins, self._bins = self._bins, []
        if not bins:
            return ""
        size = self._sizes.get(bins[0][0], 0 if ended else self._last_size)
        row = _DAMAGED
        if len(bins) >= max(size, 2) and all(len(each) == 2 for each in bins):
            self._sizes[bins[0][0]] = self._last_size = len(bins)
            row = self._row(bins)
        return row + "\n" * len(bins)

    def _row(self, bins: list[list[str]]) -> str:
        # Frequencies are printed rounded, so only the two ends give the step.
        try:
            low, last = (float(each[0].replace(",", ".")) for each in (bins[0], bins[-1]))
        except ValueError:
            return _DAMAGED
        step = (last - low) / (len(bins) - 1)
        levels = ",".join(level.replace(",", ".") for _, level in bins)
        return f"{self._stamp}, {low:f}, {last + step:f}, {step}, 1, {levels}"
