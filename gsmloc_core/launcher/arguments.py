"""The arguments that several commands take, and what they stand for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.plugin.sinks import Sink, SinkKind, open_sink

SiteArgument = Annotated[
    str, typer.Argument(metavar="SITE", help="A folder, a packed bundle or an installed site.")
]
SourceArgument = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A file, - or scanner:target?option=value.")
]
SourcesArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="A file, - or scanner:target?option=value. Several are gathered into one scan.",
    ),
]
TrackerOption = Annotated[
    str | None, typer.Option(metavar="NAME|none", help="Another tracker than the model's.")
]
AdapterOption = Annotated[
    str | None, typer.Option(metavar="NAME|none", help="Another adapter than the model's.")
]
CountOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after N scans.")]
ToOption = Annotated[
    list[str] | None,
    typer.Option("--to", metavar="URL", help="Write to this sink, file or -. May be repeated."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CalibrateOption = Annotated[
    bool,
    typer.Option("--calibrate", help="Only calibrate the tracker with these scans; do not train."),
]


@cache
def registry() -> core.Registry:
    """The installed plugins, loaded once a run."""
    return core.Registry()


def open_site(site: str) -> core.Site:
    return core.Site.open(site, registry())


def open_source(source: str | Sequence[str], **offers: Any) -> core.Scanner:
    """A scanner, to be entered. It gets those of the offers that it has options for."""
    given = {name: value for name, value in offers.items() if value is not None}
    return core.open_scanner(source, registry(), offers=given)


def open_sinks(
    kind: SinkKind,
    urls: Iterable[str | Path | None],
    named: Mapping[str, str | None] | None = None,
    **offers: Any,
) -> list[Sink[Any]]:
    """Sinks, to be entered: one for each of `urls` by its scheme, and of `named` by its name."""
    chosen = [*((None, url) for url in urls), *(named or {}).items()]
    return [
        open_sink(kind, url, registry(), name=name, offers=offers) for name, url in chosen if url
    ]


def check_apart(scanner: core.Scanner, urls: Iterable[str | Path | None]) -> None:
    """Refuse to write to a file that is being read: a live run would never end."""
    from gsmloc_core.plugin.file_sinks import path_of
    from gsmloc_core.plugin.gathering import parts_of

    targets = [str(getattr(part, "target", "")) for part in parts_of(scanner)]
    read = [os.fstat(0)] * ("-" in targets) + [os.stat(t) for t in targets if os.path.isfile(t)]
    for path in (path_of(os.fspath(url)) for url in urls if url):
        if os.path.isfile(path) and any(os.path.samestat(os.stat(path), each) for each in read):
            raise core.InputError(f"that would overwrite the recording {path}; name a new file")


def first_scans(scanner: core.Scanner, count: int | None) -> Iterator[core.ScanTable]:
    """Blocks of `count` scans in all. It never waits for one scan too many."""
    return limited(scanner.blocks(), count)


def limited(blocks: Iterable[core.ScanTable], count: int | None) -> Iterator[core.ScanTable]:
    for scans in blocks:
        yield scans[:count]
        if count is not None and (count := count - len(scans)) <= 0:
            return


def labelled(scans: core.ScanTable, zone: str | None, origin: str) -> core.ScanTable:
    """Scans under the zone that the user named, unless they carry another."""
    if zone is None:
        return scans
    if not toolkit.tidy(zone):
        raise core.InputError("--zone is empty; name a zone, or leave the option out")
    if others := [
        name
        for name in set(scans.zones)
        if toolkit.canonical(name) not in ("", toolkit.canonical(zone))
    ]:
        raise core.InputError(
            f"{origin} has scans labelled {min(others)!r}, not {zone!r}; "
            "leave out --zone to keep its own labels"
        )
    return scans.with_zones(toolkit.tidy(zone))
