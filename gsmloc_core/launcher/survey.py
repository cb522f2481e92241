from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core.launcher import (
    CountOption,
    SiteArgument,
    SourceArgument,
    counted,
    open_site,
    open_source,
    say,
)
from gsmloc_core.launcher.arguments import CalibrateOption, labelled
from gsmloc_core.launcher.info import inventory
from gsmloc_core.launcher.output import live_view
from gsmloc_core.launcher.scan import SpectrumView

if TYPE_CHECKING:
    from rich.text import Text


def survey(
    site: SiteArgument,
    source: SourceArgument,
    zone: Annotated[
        str | None,
        typer.Option("--zone", metavar="ZONE", help="Where you are. Without it: unlabelled."),
    ] = None,
    count: CountOption = None,
    calibrate: CalibrateOption = False,
) -> None:
    """Record one zone while you walk around in it.

    It stops by itself when it has enough, or after --count scans. An unlabelled survey runs until
    Ctrl-C. Each scan is on disk as it arrives.
    """
    from gsmloc_core.data.coverage import Walk

    opened = open_site(site)
    opened.files.writable()
    view, walk, added = SpectrumView(), Walk(), None

    def draw() -> Text:
        done = walk.scans / count if count else walk.progress
        bar = "\N{FULL BLOCK}" * round(40 * done)
        line = f"\n{zone}: {bar:\N{LIGHT SHADE}<40} {done:.0%}" if zone else "\nCtrl-C stops."
        return view.draw().append(line, style="bold")

    with open_source(source, zone=zone, count=count) as scanner:
        arriving = (
            labelled(scans, zone, source) if zone is not None else scans.with_zones("")
            for scans in view.watching(scanner, count, None)
        )
        if scanner.live:
            journal = opened.surveys.journal(source, scanner.unit, calibrates=calibrate)
            say(f"Walk slowly through all of {zone}." if zone else "Walk anywhere in the site.")
            with live_view(draw), suppress(KeyboardInterrupt):
                for scans in arriving:
                    journal.append(scans)
                    walk.take(scans.times)
                    if zone and not count and walk.progress == 1:
                        break
            added = next((each for each in opened.surveys if each.file == journal.path.name), None)
        elif len(scans := core.ScanTable.concat(arriving)):
            (added,) = opened.surveys.add([(source, scans, scanner.unit)], calibrates=calibrate)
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
