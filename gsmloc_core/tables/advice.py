"""Finds the options under which a refused table reads, so that one more try is enough."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from shlex import quote

import numpy as np
import polars as pl

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import matcher
from gsmloc_core.tables.columns import HINTS, hints_at
from gsmloc_core.tables.layout import REMARKS, Layout, LayoutError, NoHeaderError
from gsmloc_core.tables.levels import NEAR_ZERO, STRONGEST, WEAKEST, filler, level_of
from gsmloc_core.tables.rows import Rows, ScanReader
from gsmloc_core.tables.times import TimeReader

SAMPLED_BLOCKS = 2
MOST_MARKERS = 3
MOST_NUMBERS_A_READING = 4
"""Columns of the long form that look like levels, as coordinates may."""
UNIX_SECONDS = (5e8, 4e9)


def advice(rows_under: Callable[[Layout], Iterator[Rows]], given: Layout) -> str | None:
    """What to add to the given options, tried on the start of the file; None if nothing works."""
    given = layout = Layout(**{each.name: getattr(given, each.name) for each in fields(Layout)})

    def sample(layout: Layout) -> list[Rows]:
        return list(islice(rows_under(layout), SAMPLED_BLOCKS))

    try:
        try:
            start = sample(layout)
        except NoHeaderError:
            start = sample(layout := replace(layout, header=False))
        if not start or (layout.header == given.header and not _refusal(start, layout)):
            return None  # The fault is further on.
        layout = _proposal(start, layout)
        further = _refusal(sample(layout), layout)
    except InputError:
        return None
    if isinstance(further, LayoutError) or not (options := _options(layout, given)):
        return None
    parts = [f"give {options}"]
    doubtful = [m for m in layout.not_heard if m not in given.not_heard]
    if doubtful := [marker for marker in doubtful if WEAKEST <= float(marker) <= STRONGEST]:
        parts.append(f"if {doubtful[0]} is a real level, give --not-heard none in its place")
    return "; ".join([*parts, *([f"also, {further}"] if further else [])])


def _refusal(sample: list[Rows], layout: Layout) -> InputError | None:
    reader = ScanReader(layout, warn=lambda _: None)
    try:
        for rows in sample:
            reader.read(rows)
    except InputError as error:
        return error
    return None


@dataclass(eq=False)
class _Column:
    """A column that has no role yet."""

    name: str
    cells: pl.Series
    markers: list[str]

    @cached_property
    def numbers(self) -> Floats:
        """NaN for an empty cell, and infinity for text."""
        if self.cells.dtype.is_numeric():
            numbers = self.cells.cast(pl.Float64).to_numpy()
        else:
            text = self.cells.cast(pl.String).fill_null("")
            spellings = text.unique()
            read = [level_of(spelling, self.markers) for spelling in spellings]
            values = [np.inf if value is None else value for value in read]
            numbers = text.replace_strict(spellings, values, return_dtype=pl.Float64).to_numpy()
        given = pl.Series(self.markers, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isin(numbers, given) | (numbers == -np.inf), np.nan, numbers)

    @cached_property
    def odd(self) -> set[float]:
        """The numbers that are no level in dBm."""
        numbers = self.numbers[np.isfinite(self.numbers)]
        return set(np.unique(numbers[(numbers < WEAKEST) | (numbers >= 0)]).tolist())

    @property
    def is_text(self) -> bool:
        return bool(np.isinf(self.numbers).sum() > np.isfinite(self.numbers).sum())

    @property
    def has_levels(self) -> bool:
        real = (self.numbers >= WEAKEST) & (self.numbers <= NEAR_ZERO)
        few = len(self.odd) <= MOST_MARKERS and all(map(float.is_integer, self.odd))
        return bool(real.any()) and few and not self.is_text

    def is_silent(self, markers: set[float]) -> bool:
        return bool((np.isnan(self.numbers) | np.isin(self.numbers, list(markers))).all())

    @property
    def has_times(self) -> bool:
        if not self.is_text:
            first, last = min(self.odd, default=0), max(self.odd, default=0)
            low, high = UNIX_SECONDS
            dated = any(low < first / scale <= last / scale < high for scale in (1, 1e3, 1e6, 1e9))
            return dated or bool(hints_at("time", self.name))
        text = str(self.cells[int(np.isinf(self.numbers).argmax())])
        with suppress(InputError):
            TimeReader("dmy").read([text], str)
            return True
        return bool(re.search(r"\d[-/.]\d+[-/.]\d+[ T]\d\d?:\d\d", text))

    @property
    def has_names(self) -> bool:
        return self.is_text or all(map(float.is_integer, self.odd))

    @property
    def alternates(self) -> bool:
        """Whether it changes every few rows, as the channels of the long form do."""
        changes = self.cells.rle().len() - 1
        return 5 * changes > len(self.cells) and self.cells.n_unique() <= changes


def _proposal(sample: list[Rows], layout: Layout) -> Layout:
    columns = sample[0].columns
    blocks = [rows.cells for rows in sample if rows.columns.names == columns.names]
    cells = pl.concat(blocks, how="vertical_relaxed")
    taken = {*columns.time, *columns.device, *columns.zone, *columns.channel}
    free = {
        index: _Column(name, cells.to_series(index), list(layout.not_heard))
        for index, name in enumerate(columns.names)
        if index not in taken and name not in ("", "unnamed: 0", *REMARKS)
    }
    candidates = [free[index] for index in columns.levels]
    levels = [column for column in candidates if column.has_levels]
    markers = {marker for column in levels for marker in column.odd}
    heard = set(levels)
    levels = [each for each in candidates if each in heard or each.is_silent(markers)]
    others = sorted(set(free.values()) - set(levels), key=lambda c: columns.names.index(c.name))
    if not heard or len(markers) > MOST_MARKERS:
        return layout

    def take(role: str, fits: Callable[[_Column], bool], *, by_name: bool = False) -> str | None:
        """The column whose name hints at the role, or else the first that fits."""
        fitting = [column for column in others if fits(column)]
        ranks = {column: hints_at(role, column.name) for column in fitting}
        named = sorted((c for c in fitting if ranks[c]), key=lambda column: ranks[column] or 0)
        unclaimed = [c for c in fitting if not any(hints_at(each, c.name) for each in HINTS)]
        for column in named or ([] if by_name else unclaimed):
            others.remove(column)
            return column.name
        return None

    if not columns.time:
        layout = replace(layout, time_column=take("time", lambda column: column.has_times))
    named = [column for column in levels if hints_at("level", column.name)]
    has_one_level = len(named or heard) == 1 and len(heard) <= MOST_NUMBERS_A_READING
    if has_one_level and not columns.channel and (columns.time or layout.time_column):
        channel = take("channel", lambda column: column.has_names, by_name=True)
        if channel := channel or take("channel", lambda c: c.has_names and c.alternates):
            levels = named or list(heard)
            markers = levels[0].odd
            layout = replace(layout, channel_column=channel, level_column=levels[0].name)
    if not columns.device:
        device = take("device", lambda column: column.has_names, by_name=True)
        layout = replace(layout, device_column=device)
    if not columns.zone:
        sole = len(others) == 1 and others[0].cells.n_unique() > 1
        if zone := take("zone", lambda column: column.has_names, by_name=not sole):
            layout = replace(layout, zone_column=(zone,))
    if not layout.channel_column and set(others) & set(candidates):
        layout = replace(layout, channels=_patterns(levels, others))

    matrix = np.column_stack([column.numbers for column in levels])
    matrix[np.isin(matrix, list(markers)) | np.isinf(matrix)] = np.nan
    if "none" in layout.not_heard:
        markers = {marker for marker in markers if not WEAKEST <= marker <= STRONGEST}
    elif (found := filler(matrix, long_form=bool(layout.channel_column))) and found.likely:
        markers = markers | {found.level}
    return replace(layout, not_heard=(*layout.not_heard, *(f"{m:g}" for m in sorted(markers))))


def _patterns(levels: list[_Column], others: list[_Column]) -> tuple[str, ...]:
    """Few patterns that match the one kind of column and not the other."""
    families: dict[str, list[str]] = {}
    for column in levels:
        families.setdefault(column.name[:1], []).append(column.name)
    patterns = []
    for names in families.values():
        stem = os.path.commonprefix(names)  # noqa: RUF071, for these are no paths
        pattern = f"{stem.rstrip('0123456789') or stem}*"
        clashes = any(map(matcher([pattern]), (column.name for column in others)))
        patterns += names if clashes or len(names) == 1 else [pattern]
    return tuple(patterns)


def _options(layout: Layout, given: Layout) -> str:
    words = ["--no-header"] * (layout.header != given.header)
    for name in (each.name for each in fields(Layout) if each.name != "header"):
        if (value := getattr(layout, name)) != getattr(given, name):
            values = value if isinstance(value, tuple) else [value]
            words += (f"--{name.replace('_', '-')} {quote(each)}" for each in values)
    return " ".join(words)
