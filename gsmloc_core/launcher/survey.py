from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import matcher
from gsmloc_core.basics.redaction import redacted
from gsmloc_core.launcher import (
    CountOption,
    SiteArgument,
    SourcesArgument,
    counted,
    open_site,
    open_source,
    say,
)
from gsmloc_core.launcher.arguments import CalibrateOption, labelled, limited
from gsmloc_core.launcher.info import inventory
from gsmloc_core.launcher.output import live_view
from gsmloc_core.launcher.scan import SpectrumView

if TYPE_CHECKING:
    from rich.text import Text


def survey(
    site: SiteArgument,
    sources: SourcesArgument,
    zone: Annotated[
        str | None,
        typer.Option("--zone", metavar="ZONE", help="Where you are. Without it: unlabelled."),
    ] = None,
    device: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep only this device's scans. May be repeated."),
    ] = None,
    count: CountOption = None,
    calibrate: CalibrateOption = False,
) -> None:
    """Record one zone while you walk around in it.

    It stops by itself when it has enough, or after --count scans. An unlabelled survey runs until
    Ctrl-C. Each scan is on disk as it arrives.
    """
    from gsmloc_core.data.coverage import Walk
    from gsmloc_core.data.sparse import SparseScans

    opened = open_site(site)
    opened.files.writable()
    source = " + ".join(map(redacted, sources))
    view, walk, added = SpectrumView(), Walk(), None

    def draw() -> Text:
        done = walk.scans / count if count else walk.progress
        bar = "\N{FULL BLOCK}" * round(40 * done)
        line = f"\n{zone}: {bar:\N{LIGHT SHADE}<40} {done:.0%}" if zone else "\nCtrl-C stops."
        return view.draw().append(line, style="bold")

    with open_source(sources, zone=zone, count=None if device else count) as scanner:
        blocks = _with_receivers_on(scanner.blocks(), opened)
        if device:
            blocks = _of_devices(blocks, device)
        elif zone and scanner.live:
            blocks = _of_one_device(blocks, zone)
        arriving = (
            labelled(scans, zone, source) if zone is not None else scans.with_zones("")
            for scans in view.watching(limited(blocks, count))
        )
        if scanner.live:
            journal = opened.surveys.journal(source, scanner.unit, calibrates=calibrate)
            say(f"Walk slowly through all of {zone}." if zone else "Walk anywhere in the site.")
            try:
                with live_view(draw), suppress(KeyboardInterrupt):
                    for scans in arriving:
                        journal.append(scans)
                        walk.take(scans.times)
                        if zone and not count and walk.progress == 1:
                            break
            except _SeveralDevicesError:
                # The device that came first may be the one in another room.
                if mislabelled := _survey_of(opened, journal):
                    opened.surveys.remove(mislabelled.id)
                raise
            added = _survey_of(opened, journal)
        elif len(recorded := SparseScans.concat(arriving)):
            (added,) = opened.surveys.add([(source, recorded, scanner.unit)], calibrates=calibrate)
            if not added:
                print(f"{source}: the site has these scans already, skipped")
                return
    if not added:
        raise core.ScannerError(f"no scan came from {source}; try `gsmloc scan` on it first")
    # Report what is on disk: Ctrl-C may have come between storing a scan and counting it.
    walk = Walk()
    walk.take(opened.surveys.read(added).times)
    verdict = "enough for this visit" if walk.progress == 1 else f"{walk.progress:.0%} of a visit"
    stored = f"Stored {counted(walk.scans, 'scan')}"
    print(f"{stored} of {zone}: {verdict}." if zone else f"{stored}, unlabelled.")
    _advise(opened)


class _SeveralDevicesError(InputError):
    pass


def _of_one_device(blocks: Iterable[core.ScanTable], zone: str) -> Iterator[core.ScanTable]:
    """Room receivers hear devices in other rooms too, and those must not get the label."""
    names: dict[str, str] = {}
    for scans in blocks:
        names |= {
            toolkit.canonical(name): name for name in scans.devices[scans.zones == ""] if name
        }
        if len(names) > 1:
            first, second, *_ = names.values()
            raise _SeveralDevicesError(
                f"scans came from both {first} and {second}, so none is stored; "
                f"name the device that is in {zone}, as in --device {quote(first)}"
            )
        yield scans


def _of_devices(blocks: Iterable[core.ScanTable], names: list[str]) -> Iterator[core.ScanTable]:
    """The scans of these devices. A scan that names none is from the receiver at hand."""
    import numpy as np

    wanted, remarked = {"", *map(toolkit.canonical, names)}, False
    for scans in blocks:
        kept = np.array([toolkit.canonical(name) in wanted for name in scans.devices], dtype=bool)
        if not (remarked or kept.all()):
            remarked = True
            say(f"Leaving out other devices, such as {scans.devices[~kept][0]}.")
        yield scans[kept]


def _with_receivers_on(
    blocks: Iterable[core.ScanTable], site: core.Site
) -> Iterator[core.ScanTable]:
    """A survey would store an offline receiver as one that does not reach this zone.

    A retired receiver stays offline for ever, so only those that the site has heard are awaited.
    """
    surveyed = cache(lambda: frozenset(site.scans().channels))
    ignored, heard, awaited = matcher(site.config.ignore), set[str](), ""
    for scans in blocks:
        off = (name for name in scans.offline if name in heard or name in surveyed())
        before, awaited = awaited, ", ".join(sorted(filterfalse(ignored, off)))
        if not awaited:
            heard.update(scans.heard_channels())
            yield scans
        elif awaited != before:
            say(f"Paused while {awaited} is offline; if retired, add it to `ignore` in site.yaml.")


def _survey_of(site: core.Site, journal: toolkit.Journal) -> toolkit.Survey | None:
    return next((each for each in site.surveys if each.file == journal.path.name), None)


def _advise(site: core.Site) -> None:
    zones, _ = inventory(site)
    needs: dict[str, list[str]] = {}
    for record in zones:
        needs.setdefault(record["needs"], []).append(record["zone"])
    for need, names in needs.items():
        if need:
            print(f"Needs {need}: {', '.join(names[:20])}" + ", ..." * (len(names) > 20))
    if sum(record["scans"] > 0 for record in zones) < 2:
        say("Next: survey another zone.")
    else:
        say(f"Next: survey more, or gsmloc train {site.files.label}")
