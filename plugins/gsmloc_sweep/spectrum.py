"""From the bins of a sweep to the levels of channels. Power is always averaged linearly."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gsmloc_core import InputError
from gsmloc_core.toolkit import BANDS, CHANNEL_WIDTH_HZ, Floats, Ints, channel_at
from gsmloc_sweep.bands import Span
from gsmloc_sweep.rows import Hop

COVERED = 0.75
"""The share of a channel that the bins must cover for it to count as measured."""
MAX_CHANNELS = 50_000
LOUDEST = 300
"""No receiver gives this many dB, either way."""
TINY_POWER = 0.01
"""dB can be positive too, but are never mostly between 0 and this."""

_GSM_CHANNELS = {
    band.frequency(arfcn): (name, CHANNEL_WIDTH_HZ)
    for band in BANDS.values()
    for arfcn, name in zip(band.arfcns, band.channels, strict=True)
}

# Windows prints an infinity as -1.#J, and NaN as -1.#IO or -nan(ind).
_GAP = r"(?i)^(-?1\.#\w*|-?nan\(\w*\)|#?n/?a|null|#name\?|-)?$"


@dataclass(frozen=True, eq=False)
class ChannelMap:
    """Which values of a sweep overlap each channel, and by how many Hz."""

    channels: tuple[str, ...]
    columns: Ints
    overlaps: Floats
    starts: Ints
    """Where each channel's run of `columns` and `overlaps` begins."""

    @classmethod
    def of(cls, hops: Sequence[Hop], bands: Sequence[Span], rf_width: int) -> ChannelMap:
        """For the hops' values laid end to end. With `bands`, only the channels inside them."""
        names, centres, widths = _channels_over(hops, bands, rf_width)
        lows, highs = centres - widths / 2, centres + widths / 2
        offsets = np.cumsum([0, *(hop.values for hop in hops)])
        columns = np.concatenate([offsets[i] + np.arange(hop.bins) for i, hop in enumerate(hops)])
        middles = np.concatenate([h.first_centre + np.arange(h.bins) * h.step for h in hops])
        half_steps = np.repeat([hop.step / 2 for hop in hops], [hop.bins for hop in hops])
        left, right = middles - half_steps, middles + half_steps

        # Pair each bin with the run of channels that it may touch.
        first = np.searchsorted(np.maximum.accumulate(highs), left, side="right")
        past = np.searchsorted(np.minimum.accumulate(lows[::-1])[::-1], right)
        counts = np.maximum(past - first, 0)
        if counts.sum() > 4 * (len(middles) + MAX_CHANNELS):
            raise InputError("its rows overlap many times over; record it again")
        bins = np.repeat(np.arange(len(middles)), counts)
        owners = first[bins] + np.arange(len(bins)) - (np.cumsum(counts) - counts)[bins]
        overlaps = np.minimum(right[bins], highs[owners]) - np.maximum(left[bins], lows[owners])
        overlaps = np.maximum(overlaps, 0)

        covered = np.bincount(owners, overlaps, len(names)) >= COVERED * widths
        if not covered.any():
            swept = Span(min(hop.low for hop in hops), max(hop.high for hop in hops))
            wanted = f" of {', '.join(map(str, bands))} MHz" if bands else ""
            raise InputError(f"a sweep of {swept} MHz covers no channel{wanted}; widen the band")
        pairs = np.flatnonzero(covered[owners] & (overlaps > 0))
        pairs = pairs[np.argsort(owners[pairs], kind="stable")]
        return cls(
            tuple(name for name, kept in zip(names, covered, strict=True) if kept),
            columns[bins[pairs]],
            overlaps[pairs],
            np.unique(owners[pairs], return_index=True)[1],
        )

    def power(self, decibels: Floats) -> Floats:
        """Each channel's mean power in each sweep (row); NaN if all its bins are gaps."""
        measured = np.abs(decibels) < LOUDEST
        power = np.exp(np.where(measured, decibels, -np.inf) * (np.log(10) / 10))
        total = np.add.reduceat(power[:, self.columns] * self.overlaps, self.starts, axis=1)
        measured = measured[:1] if measured.all() else measured
        width = np.add.reduceat(measured[:, self.columns] * self.overlaps, self.starts, axis=1)
        return _ratio(total, width)


def parse_values(sweeps: list[str], where: Callable[[int], str]) -> Floats:
    """A row of dB for each text of values between commas. `where(row)` names a text in errors."""
    import polars as pl

    cells = pl.Series(sweeps).str.split(",").explode().str.strip_chars()
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count():
        cells = cells.str.replace("\N{MINUS SIGN}", "-")
        numbers = cells.cast(pl.Float64, strict=False)
        for place in (numbers.is_null() & ~cells.str.contains(_GAP)).arg_true().head(1):
            raise InputError(
                f"{where(place * len(sweeps) // len(cells))}: {cells[place][:40]!r} in the sweep "
                "that starts here is not a number; correct or delete its row"
            )
    return numbers.to_numpy().reshape(len(sweeps), -1)


def linear_to_decibels(values: Floats, hops: Sequence[Hop]) -> Floats:
    """Converts the sweeps (rows) that hold linear power, which nothing but the values marks."""
    finite = np.isfinite(values)
    suspects = np.flatnonzero(finite.any(axis=1) & ~(finite & (values < 0)).any(axis=1))
    values = values.copy() if suspects.size else values
    for row in suspects:
        numbers = values[row, finite[row]]
        # keenerd's rtl_power gives dB to the hundredth, and powers that need not be tiny.
        finer = hops[0].layout == "keenerd" and (numbers != numbers.round(2)).any()
        if finer or np.median(numbers) < TINY_POWER:
            with np.errstate(divide="ignore", invalid="ignore"):
                values[row] = 10 * np.log10(values[row])
    return values


def without_dead_hops(decibels: Floats, hops: Sequence[Hop]) -> Floats:
    """A hop that measured nothing can still have a number in its first bin; make that a gap."""
    measured = np.abs(decibels) < LOUDEST
    if measured.all():
        return decibels
    sizes = np.array([hop.values for hop in hops])
    firsts = np.cumsum(sizes) - sizes
    alone = (np.add.reduceat(measured, firsts, axis=1, dtype=np.intp) == 1) & (sizes > 4)
    decibels = decibels.copy()
    decibels[:, firsts] = np.where(alone, np.nan, decibels[:, firsts])
    return decibels


def mean_power(power: Floats, size: int) -> Floats:
    """The mean of each `size` rows, over those that measured the channel."""
    if size == 1:
        return power
    groups = power.reshape(-1, size, power.shape[1])
    return _ratio(np.nansum(groups, axis=1), (~np.isnan(groups)).sum(axis=1))


def in_decibels(power: Floats) -> Floats:
    """To the hundredth, which is what the programs print."""
    levels: Floats = np.round(10 * np.log10(power), 2)
    return levels


def _ratio(total: Floats, weight: Floats) -> Floats:
    ratio: Floats = np.divide(total, weight, out=np.full(total.shape, np.nan), where=weight > 0)
    return ratio


def _channels_over(
    hops: Sequence[Hop], bands: Sequence[Span], rf_width: int
) -> tuple[list[str], Floats, Floats]:
    """Names, centres and widths, by frequency. The raster is fixed, so names outlast a setting."""
    found = dict(_GSM_CHANNELS)
    reached = 0
    for low, high in sorted(bands or [Span(hop.low, hop.high) for hop in hops]):
        steps = range(max(int(low // rf_width), reached), int(high // rf_width) + 2)
        if len(found) + len(steps) > MAX_CHANNELS:
            raise InputError(
                f"the sweep is past the limit of {MAX_CHANNELS:,} channels; "
                "give the option band, or a larger width"
            )
        reached = max(reached, steps.stop)
        for centre in (step * rf_width for step in steps):
            if channel_at(centre) is None:
                found[centre] = (f"rf:{centre // 1000}", rf_width)
    centres = [hz for hz in sorted(found) if not bands or any(a < hz < b for a, b in bands)]
    return (
        [found[hz][0] for hz in centres],
        np.array(centres, dtype=np.float64),
        np.array([found[hz][1] for hz in centres], dtype=np.float64),
    )
