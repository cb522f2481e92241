"""Text of sweeps in, scans out."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, groupby
from typing import Literal

import numpy as np

from gsmloc_core import InputError, ScannerError, ScanTable
from gsmloc_core.toolkit import BANDS, CHANNEL_WIDTH_HZ, LocalTimeReader
from gsmloc_sweep import fftw
from gsmloc_sweep.bands import MHZ, Span, Tuner, out_of_reach
from gsmloc_sweep.rows import Hop, Sweep, Sweeper
from gsmloc_sweep.spectrum import (
    ChannelMap,
    in_decibels,
    linear_to_decibels,
    mean_power,
    parse_values,
    without_dead_hops,
)

CELLS_AT_ONCE = 1 << 20
MAX_DEAD_SCANS = 10
"""In a row, from a live receiver."""

_FINE_DECIBELS = re.compile(r"-\d+\.\d{3}")

log = logging.getLogger("gsmloc")


@dataclass(frozen=True)
class ReadOptions:
    """How to read sweeps."""

    where: str
    bands: tuple[Span, ...]
    rf_width: int
    average: int
    tuner: Tuner | None
    timezone: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    live: bool = False


class Recording:
    """One pass over the text."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self._sweeper = Sweeper(options.where)
        self._times: LocalTimeReader | None = None
        self._dead_scans = 0
        self._first_dead: Sweep | None = None
        self._any_alive = False
        self._hops: tuple[Hop, ...] = ()
        self._map: ChannelMap
        self._waiting: list[Sweep] = []
        self._told_coarse = False

    def tables(self, blocks: Iterable[str]) -> Iterator[ScanTable]:
        average, scans = self.options.average, 0
        for sweeps in self._sweeper.sweeps(fftw.as_rows(blocks)):
            for hops, run in groupby(sweeps, lambda sweep: tuple(sorted(sweep.rows))):
                if hops != self._hops:
                    self._retune(hops)
                self._waiting += run
                ready = len(self._waiting) // average * average
                size = max(sum(hop.values for hop in hops), len(self._map.columns))
                step = average * max(CELLS_AT_ONCE // (size * average), 1)
                for start in range(0, ready, step):
                    table = self._table(self._waiting[start : min(start + step, ready)])
                    scans += len(table)
                    if len(table):
                        yield table
                    if self.options.live and self._dead_scans >= MAX_DEAD_SCANS:
                        raise ScannerError(self._measured_nothing())
                del self._waiting[:ready]
        if not scans and self._dead_scans:
            raise InputError(self._measured_nothing())
        if not scans and average > 1:
            raise InputError(f"{self.options.where} has under {average} sweeps; average fewer")

    def _retune(self, hops: tuple[Hop, ...]) -> None:
        options = self.options
        try:
            self._map = ChannelMap.of(hops, options.bands, options.rf_width)
        except InputError as error:
            raise InputError(f"{options.where}: {error}") from None
        self._check_reach(hops)
        self._hops, self._waiting = hops, []
        step = max(hop.step for hop in hops)
        has_gsm = any(name.partition(":")[0] in BANDS for name in self._map.channels)
        if step > CHANNEL_WIDTH_HZ and has_gsm and not self._told_coarse:
            self._told_coarse = True
            log.warning(
                "%s: bins of %.0f kHz cannot tell GSM channels apart; record with 25 kHz bins",
                *(options.where, step / 1000),
            )

    def _check_reach(self, hops: tuple[Hop, ...]) -> None:
        """rtl_power prints plausible rows for frequencies that it failed to tune to."""
        bands = self.options.bands
        is_rtl_power = hops[0].layout in ("rtl_power", "keenerd")
        tuner = self.options.tuner or ("r820t" if is_rtl_power else "any")
        centres = [
            (hop.low + hop.high) / 2
            for hop in hops
            if not bands or any(low < hop.high and hop.low < high for low, high in bands)
        ]
        if beyond := [hz for hz in centres if out_of_reach([Span(hz, hz)], tuner)]:
            span = Span(min(beyond) // MHZ * MHZ, max(beyond) // MHZ * MHZ + MHZ)
            raise InputError(
                f"{self.options.where}: {out_of_reach([span], tuner)}; keep to its reach with the "
                "option band, or name the receiver's tuner (such as tuner=e4000)"
            )

    def _table(self, sweeps: list[Sweep]) -> ScanTable:
        options = self.options
        texts = [",".join(map(sweep.rows.__getitem__, self._hops)) for sweep in sweeps]
        values = parse_values(texts, lambda row: self._place(sweeps[row]))
        decibels = without_dead_hops(linear_to_decibels(values, self._hops), self._hops)
        power = mean_power(self._map.power(decibels), options.average)
        firsts = sweeps[:: options.average]
        alive = np.count_nonzero(~np.isnan(power), axis=1) > 0
        self._note_dead(firsts, alive.tolist())
        kept = list(compress(firsts, alive))
        self._times = self._times or self._time_reader(texts[0])
        times = self._times.read([s.stamp for s in kept], lambda row: self._place(kept[row]))
        return ScanTable.of(self._map.channels, in_decibels(power[alive]), times)

    def _note_dead(self, sweeps: list[Sweep], alive: list[bool]) -> None:
        for sweep, is_alive in zip(sweeps, alive, strict=True):
            self._dead_scans = 0 if is_alive else self._dead_scans + 1
            if not is_alive:
                self._first_dead = self._first_dead or sweep
        # If all are dead, the error will say so.
        self._any_alive = self._any_alive or any(alive)
        if self._any_alive and self._first_dead:
            self._sweeper.warn_once(self._first_dead.line, "a sweep that measured nothing")

    def _time_reader(self, values: str) -> LocalTimeReader:
        # A spreadsheet gives soapy_power's rows the look of keenerd's, but for the finer levels.
        layout, options = self._hops[0].layout, self.options
        in_utc = layout == "soapy_power" or (layout == "keenerd" and _FINE_DECIBELS.search(values))
        zone = options.timezone or ("UTC" if in_utc else None)
        return LocalTimeReader(options.where, options.date_order, zone)

    def _measured_nothing(self) -> str:
        return (
            f"{self.options.where}: the receiver measured nothing, as every level is missing; "
            "plug it in again, and check its driver and power supply"
        )

    def _place(self, sweep: Sweep) -> str:
        return f"{self.options.where}, line {sweep.line}"
