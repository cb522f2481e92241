from __future__ import annotations

from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import SiteArgument, counted, open_site, registry, say
from gsmloc_core.launcher.arguments import CalibrateOption, labelled

if TYPE_CHECKING:
    from gsmloc_core.data.sparse import SparseScans


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def import_files(
    site: SiteArgument,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Scan tables or other recordings.")
    ],
    zone: Annotated[str | None, _option("ZONE", "The zone of all their scans.")] = None,
    calibrate: CalibrateOption = False,
    time_column: Annotated[str | None, _option("NAME", "The column of times.")] = None,
    device_column: Annotated[str | None, _option("NAME", "The column of devices.")] = None,
    zone_column: Annotated[
        list[str] | None, _option("NAME", "The column of zones; several are joined.")
    ] = None,
    channels: Annotated[
        list[str] | None, _option("PATTERN", "The columns that are channels, such as 'WAP*'.")
    ] = None,
    not_heard: Annotated[
        list[str] | None, _option("VALUE", "What stands for not heard, such as 100.")
    ] = None,
    channel_column: Annotated[
        str | None, _option("NAME", "Long form: the column that names the channel.")
    ] = None,
    level_column: Annotated[str | None, _option("NAME", "Long form: the column of levels.")] = None,
    window: Annotated[
        float | None, _option("SECONDS", "Gather this much time into each scan.")
    ] = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="There is no header: name columns by number.")
    ] = False,
    date_order: Annotated[str | None, _option("dmy|mdy|ymd", "How to read 01/02/2026.")] = None,
    timezone: Annotated[
        str | None, _option("NAME", "For times that name none, such as Europe/Paris.")
    ] = None,
    encoding: Annotated[str | None, _option("NAME", "For text that is not UTF-8.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a spreadsheet.")] = None,
) -> None:
    """Add recorded scans to a site.

    Either every file is added or none is. A file that the site has already is skipped.
    """
    from gsmloc_core.data.sparse import SparseScans
    from gsmloc_core.tables.read import TableSource

    opened = open_site(site)
    opened.files.writable()
    layout = {
        "time-column": time_column,
        "device-column": device_column,
        "zone-column": zone_column and ",".join(zone_column),
        "channels": channels and ",".join(channels),
        "not-heard": not_heard,
        "channel-column": channel_column,
        "level-column": level_column,
        "window": window,
        "header": "no" if no_header else None,
        "date-order": date_order,
        "timezone": timezone,
        "encoding": encoding,
        "sheet": sheet,
    }
    options: dict[str, Any] = {name: value for name, value in layout.items() if value or value == 0}
    recordings, names = [], list(map(toolkit.redacted, files))
    for file, name in zip(files, names, strict=True):
        with core.open_scanner(file, registry(), **options) as scanner:
            blocks = scanner.blocks()
            if isinstance(scanner, toolkit.Layout):
                blocks = TableSource(getattr(scanner, "target", file), scanner).within_limit(blocks)
            scans = SparseScans.concat(labelled(block, zone, name) for block in blocks)
        if not len(scans):
            raise core.InputError(f"{name} has no scans; check that it is the right file")
        path = Path(getattr(scanner, "target", file))
        origin = path if path.is_file() else file
        recordings.append((origin, scans, scanner.unit))
    stored = opened.surveys.add(recordings, calibrates=calibrate)
    for name, (_, scans, _), survey in zip(names, recordings, stored, strict=True):
        print(f"{name}: {understood(scans)}" if survey else f"{name}: already imported, skipped")
    if any(stored):
        say(f"Next: gsmloc train {quote(site)}")


def understood(scans: SparseScans) -> str:
    """What was read, in enough detail to notice a misreading."""
    import numpy as np

    zones = sorted(set(scans.zones) - {""}, key=toolkit.natural_key)
    devices = sorted(set(scans.devices) - {""}, key=toolkit.natural_key)
    unlabelled = int(np.count_nonzero(scans.zones == ""))
    counts = [
        counted(len(scans), "scan") + (f" ({unlabelled:,} unlabelled)" if unlabelled else ""),
        counted(len(zones), "zone"),
        counted(len(scans.channels), "channel"),
        counted(len(devices) or 1, "device"),
    ]
    lines = [", ".join(counts)]
    for title, names in (("zones", zones), ("channels", scans.channels), ("devices", devices)):
        if names:
            lines.append(f"  {title}: {', '.join(names[:8])}" + ", ..." * (len(names) > 8))
    if len(scans.levels):
        lines.append(
            f"  levels: {scans.levels.min():g} to {scans.levels.max():g}, "
            f"{len(scans.levels) / len(scans):.1f} channels heard a scan"
        )
    if (times := scans.times[~np.isnan(scans.times)]).size:
        lines.append(
            f"  times: {toolkit.format_time(times.min())} to {toolkit.format_time(times.max())}"
        )
    else:
        lines.append("  times: none, so the scans count as evenly spaced")
    return "\n".join(lines)
