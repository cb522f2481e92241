"""Decides what each column of a table is."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical, matcher, suggestion
from gsmloc_core.data.scans import MAX_CHANNELS
from gsmloc_core.tables.formulas import unguarded
from gsmloc_core.tables.layout import REMARKS, ROLE_NAMES, Layout

HINTS = {
    "time": "time timestamp ts t epoch date datetime seconds",
    "level": "rssi rss level signal dbm rxlev rsrp power strength",
    "channel": "bssid gateway receiver anchor mac address ap node sensor beacon cell arfcn channel",
    "device": "device phone phoneid user userid tag watch wearable",
    "zone": "zone room location localisation localization place area label class",
}
"""Words that suggest a column's role. They serve only for advice: none is assumed from them."""


def hints_at(role: str, name: str) -> int:
    """0 if no word of a column's name suggests the role; otherwise 1 for the best word, and on."""
    words = re.findall("[a-z]+", name)
    return next((rank for rank, hint in enumerate(HINTS[role].split(), 1) if hint in words), 0)


@dataclass(frozen=True)
class Columns:
    """Positions by role. A time or a zone may be spread over several columns."""

    names: list[str]
    time: list[int]
    device: list[int]
    zone: list[int]
    levels: list[int]
    channel: list[int]
    """The long form's column of channel names."""
    unnamed: list[int]

    @classmethod
    def of(cls, header: list[str], layout: Layout, where: str) -> Columns:
        if len(header) > MAX_CHANNELS:
            raise InputError(f"{where}: more than the limit of {MAX_CHANNELS:,} columns")
        names = [canonical(unguarded(name)) for name in header]

        def find(role: str, *given: str | None) -> list[int]:
            standard = [name for name in ROLE_NAMES.get(role, ()) if name in names][:1]
            wanted = [canonical(name) for name in given if name] or standard
            for name in wanted:
                if name not in names:
                    raise InputError(f"{where}: no column {name!r}; {suggestion(name, names)}")
            return [names.index(name) for name in wanted]

        if bool(layout.channel_column) != bool(layout.level_column):
            raise InputError("the long form needs both options, channel-column and level-column")
        time = find("time", layout.time_column)
        if "date" in names and time and names[time[0]] == "time":
            time.insert(0, names.index("date"))
        device, zone = find("device", layout.device_column), find("zone", *layout.zone_column)
        channel = find("channel", layout.channel_column)
        taken = {*time, *device, *zone, *channel}
        if names[0] in ("", "unnamed: 0"):  # the row numbers of pandas and R
            taken.add(0)
        rest = [index for index in range(len(names)) if index not in taken]
        levels = find("level", layout.level_column) or _channels(names, rest, layout, where)

        if names == ["time", "device", "zone", "confidence"]:
            raise InputError(
                f"{where}: these are the answers of `track`, not scans; name its input"
            )
        first: dict[str, int] = {}
        for index in sorted({*taken, *levels}):
            if first.setdefault(names[index], index) != index:
                raise InputError(f"{where}: two columns are called {names[index]!r}; rename one")
        unnamed = [] if layout.channels or channel else [i for i in rest if not names[i]]
        return cls(names, time, device, zone, levels, channel, unnamed)


def _channels(names: list[str], rest: list[int], layout: Layout, where: str) -> list[int]:
    patterns = [canonical(pattern) for pattern in layout.channels]
    wanted = matcher(patterns) if patterns else lambda name: name not in REMARKS
    levels = [index for index in rest if names[index] and wanted(names[index])]
    if patterns and not levels:
        raise InputError(f"{where}: no column matches {', '.join(patterns)}; check option channels")
    return levels
