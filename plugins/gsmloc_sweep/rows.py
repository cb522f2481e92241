"""Rows of `date, time, low Hz, high Hz, step Hz, samples, dB, dB, ...`, gathered into sweeps."""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from gsmloc_core import InputError

Layout = Literal["rtl_power", "keenerd", "hackrf_sweep", "soapy_power"]
"""Which program wrote a row. `rtl_power` is Osmocom's, and `keenerd` a fork of it."""

HACKRF_ROW_HZ = 5_000_000
HIGHEST_HZ = 100e9
MAX_BINS = 4_000_000
"""In one sweep."""
MAX_PREAMBLE = 1_000
"""Lines of other text before the first row."""

_ROUNDED = re.compile(r"\.[0-9]{1,2}\s*$")
_WHOLE_LAST_VALUE = re.compile(
    r"(\.[0-9]{2},\s*-?[0-9]+\.[0-9]{2}"  # two decimals, like the one before
    r"|,\s*-[0-9]+\.[0-9]{3,}|e-[0-9]{2})\s*$"  # soapy_power's dB, and its linear power
)

log = logging.getLogger("gsmloc")


class Hop(NamedTuple):
    """One tuning of the receiver: where the bins of its row lie."""

    low: float
    high: float
    step: float
    values: int
    layout: Layout

    @property
    def bins(self) -> int:
        """rtl_power prints its last value twice."""
        return self.values - (self.layout == "rtl_power")

    @property
    def first_centre(self) -> float:
        if self.layout == "rtl_power":
            return (self.low + self.high) / 2 - (self.bins / 2 if self.bins > 1 else 0) * self.step
        return self.low + (self.step / 2 if self.layout == "hackrf_sweep" else 0)


@dataclass
class Sweep:
    """`rows` holds each hop's values as text, to be converted many sweeps at a time."""

    line: int
    stamp: str
    rows: dict[Hop, str] = field(default_factory=dict)


def parse_row(line: str) -> tuple[str, Hop, str] | None:
    """The time stamp, the hop and the values between commas; None for any other line."""
    if ";" in line or "\t" in line or '"' in line:
        line = _with_commas(line)
    fields = line.rstrip(", \n").split(",", 6)
    if len(fields) < 7:
        return None
    date, time, low, high, step, samples, values = fields
    hop = _hop(low, high, step, samples, values.count(",") + 1)
    return (f"{date.strip()} {time.strip()}", hop, values) if hop else None


class Sweeper:
    """Finds where sweeps end: when a hop comes round again, never when the time changes."""

    def __init__(self, where: str) -> None:
        self.where = where
        self._line = 0
        self._current: Sweep | None = None
        self._previous: Sweep | None = None
        self._opening: Hop | None = None
        self._usual: set[Hop] = set()
        self._partial: set[Hop] = set()
        self._widest: dict[tuple[float, float, float], int] = {}
        self._bins = 0
        self._told: set[str] = set()

    def sweeps(self, blocks: Iterable[str]) -> Iterator[list[Sweep]]:
        """The whole sweeps that each block of text completes."""
        for block in blocks:
            ended = list(self._ended_in(block))
            # The first sweep has none before it to show what it lacks.
            if not self._usual and len(ended) > 1 and ended[0].rows.keys() < ended[1].rows.keys():
                self._usual = set(ended[1].rows)
            whole = [sweep for sweep in ended if self._is_whole(sweep)]
            # A live sweep should not wait for the next one to begin.
            if self._current and self._current.rows.keys() == self._usual:
                whole.append(self._current)
                self._previous, self._current = self._current, None
            yield whole
        if not self._widest:
            raise self._not_a_sweep()
        if self._current and self._is_whole(self._current):
            yield [self._current]

    def warn_once(self, line: int, problem: str) -> None:
        if problem not in self._told:
            self._told.add(problem)
            log.warning("%s, line %d: %s; left out, as is any other", self.where, line, problem)

    def _ended_in(self, block: str) -> Iterator[Sweep]:
        *lines, unfinished = block.split("\n")
        if _WHOLE_LAST_VALUE.search(_with_commas(unfinished)[-40:]):
            lines.append(unfinished)
        elif unfinished.strip():
            self.warn_once(self._line + len(lines) + 1, "a cut-off row")
        for line in lines:
            self._line += 1
            row = parse_row(line)
            if row is None or self._is_short(row[1]):
                self._skip(line)
                continue
            stamp, hop, values = row
            if self._current and (hop == self._opening or hop in self._current.rows):
                yield from self._parted(self._current, hop, stamp)
                self._current = None
            if self._current is None:
                self._current, self._bins = Sweep(self._line, stamp), 0
                self._opening = self._opening or hop
            self._current.rows[hop] = values
            self._bins += hop.values
            if self._bins > MAX_BINS:
                raise InputError(
                    f"{self.where}, line {self._line}: a sweep is past the limit of "
                    f"{MAX_BINS:,} bins; record with wider bins"
                )

    def _parted(self, sweep: Sweep, again: Hop, stamp: str) -> Iterator[Sweep]:
        """The sweep or, where a run over another range was appended to the file, both parts."""
        previous, self._previous = self._previous, sweep
        if again == self._opening or not previous or again in previous.rows:
            yield sweep
            return
        rows = list(sweep.rows.items())
        cut = list(sweep.rows).index(again)
        if cut:
            yield Sweep(sweep.line, sweep.stamp, dict(rows[:cut]))
        self._opening = again
        self._previous = Sweep(sweep.line + cut, stamp if cut else sweep.stamp, dict(rows[cut:]))
        yield self._previous

    def _is_short(self, hop: Hop) -> bool:
        """Whether an earlier row of the same hop had more values."""
        if hop.values < self._widest.get(place := hop[:3], 0):
            return True
        self._widest[place] = hop.values
        return False

    def _skip(self, line: str) -> None:
        if not self._widest:
            if self._line > MAX_PREAMBLE:
                raise self._not_a_sweep()
        elif line.strip(',;\t" '):
            self.warn_once(self._line, "not a whole row of a sweep")

    def _is_whole(self, sweep: Sweep) -> bool:
        """Missing hops would read as silent channels. The same few hops twice is a new range."""
        hops = set(sweep.rows)
        if hops == self._usual:
            self._partial = set()
            return True
        # A row that lost just its last value passes for another program's, or another hop.
        layouts, places = {hop.layout for hop in hops}, {hop[:3] for hop in hops}
        damaged = len(layouts) > 1 or len(places) < len(hops)
        if (damaged or hops < self._usual) and hops != self._partial:
            self._partial = hops
            self.warn_once(sweep.line, "a sweep that lacks some of its rows")
            return False
        self._usual, self._partial = hops, set()
        return True

    def _not_a_sweep(self) -> InputError:
        return InputError(
            f"{self.where} has no whole row of `date, time, low, high, step, samples, dB...`; "
            "record it with rtl_power, rtl_power_fftw, hackrf_sweep or soapy_power"
        )


def _with_commas(line: str) -> str:
    """A row that went through a spreadsheet, as the programs write it."""
    separator = next((each for each in ";\t" if line.count(each) > 5), ",")
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return ""
    return ",".join(cell.replace(",", ".") for cell in cells)


@lru_cache(maxsize=16_384)
def _hop(low_text: str, high_text: str, step_text: str, samples: str, values: int) -> Hop | None:
    """Each program has its own place for a bin's centre; the row's shape tells which wrote it."""
    try:
        low, high, step, count = map(float, (low_text, high_text, step_text, samples))
    except ValueError:
        return None
    if not (0 <= low < high <= HIGHEST_HZ and high > 1e4 and 0.01 <= step <= 1e9):
        return None
    bins = round((high - low) / step)
    if values == bins and high - low == HACKRF_ROW_HZ and count == 4 * values:
        return Hop(low, high, step, values, "hackrf_sweep")
    whole_edges = "." not in low_text + high_text
    # rtl_power rounds its step to 0.01 Hz, which adds up over many narrow bins.
    slack = round(bins * 0.005 / step) if whole_edges and _ROUNDED.search(step_text) else 0
    # Cropping leaves it up to two more bins than its edges say.
    if 1 - slack <= values - bins <= 3 + slack and values > 1:
        return Hop(low, high, step, values, "rtl_power")
    if values != bins:
        return None
    is_keenerd = whole_edges and "." not in step_text
    return Hop(low, high, step, values, "keenerd" if is_keenerd else "soapy_power")
