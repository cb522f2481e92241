from __future__ import annotations

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import (
    AdapterOption,
    CountOption,
    SiteArgument,
    SourcesArgument,
    ToOption,
    TrackerOption,
    counted,
    open_sinks,
    open_site,
    open_source,
    say,
)
from gsmloc_core.launcher.arguments import check_apart, first_scans
from gsmloc_core.launcher.output import live_view

if TYPE_CHECKING:
    from rich.text import Text

SHOWN = 12

log = logging.getLogger("gsmloc")


def track(
    site: SiteArgument,
    sources: SourcesArgument,
    tracker: TrackerOption = None,
    adapter: AdapterOption = None,
    smooth: Annotated[
        bool, typer.Option("--smooth", help="Use the whole recording, later scans too.")
    ] = False,
    count: CountOption = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A row a scan. A live log is continued."),
    ] = None,
    to: ToOption = None,
    mqtt: Annotated[
        str | None, typer.Option(metavar="URL", help="Publish zone changes to an MQTT broker.")
    ] = None,
) -> None:
    """Tell which zone each scan is from.

    It writes time,device,zone,confidence, a row a scan in input order. An empty zone is "unknown".
    """
    opened = open_site(site)
    engine = opened.engine(tracker, adapter)
    urls = [output, *(to or ())]
    if not (any(urls) or sys.stdout.isatty()):
        urls.append("-")
    view = _View()
    with ExitStack() as stack:
        scanner = stack.enter_context(open_source(sources, count=count))
        engine.model.check_unit(scanner.unit)
        check_apart(scanner, urls)
        blocks = checked(engine.model, first_scans(scanner, count))
        if smooth and scanner.live:
            blocks = _until_interrupted(blocks)
        offers = {"site": opened.name, "live": scanner.live}
        sinks = open_sinks("estimate_sink", urls, {"mqtt": mqtt}, **offers)
        sinks = [stack.enter_context(sink) for sink in sinks]
        stack.enter_context(live_view(view.draw, show="-" not in urls))
        for estimates in [engine.smooth(blocks)] if smooth else map(engine.track, blocks):
            for sink in sinks:
                sink.write(estimates)
            view.take(estimates, print_changes=not any(urls))
    say(f"Tracked {counted(view.scans, 'scan')}; {view.unknown:,} unknown.")


def checked(model: core.Model, blocks: Iterable[core.ScanTable]) -> Iterator[core.ScanTable]:
    """The same blocks, with a warning if the first scans are from another kind of receiver."""
    for number, scans in enumerate(blocks):
        if number == 0 and (reason := model.mismatch(scans)):
            log.warning("%s, so they are unknown; use the survey's kind of receiver", reason)
        yield scans


def _until_interrupted(blocks: Iterable[core.ScanTable]) -> Iterator[core.ScanTable]:
    """Ctrl-C is how a live recording ends."""
    with suppress(KeyboardInterrupt):
        yield from blocks


class _View:
    """Where each device is now."""

    def __init__(self) -> None:
        self.scans = self.unknown = 0
        self._latest: dict[str, core.Estimate] = {}

    def take(self, estimates: core.Estimates, *, print_changes: bool) -> None:
        self.scans += len(estimates)
        self.unknown += int((estimates.answers == toolkit.UNKNOWN).sum())
        if not (print_changes or sys.stderr.isatty()):
            return
        changes = []
        for estimate in estimates:
            before = self._latest.get(estimate.device)
            if before is None or before.zone != estimate.zone:
                when, zone = toolkit.format_time(estimate.time), estimate.zone or "unknown"
                changes.append("  ".join(filter(None, (when, estimate.device, zone))))
            self._latest[estimate.device] = estimate
        if print_changes and changes:
            say("\n".join(changes))  # the live view keeps these lines above itself

    def draw(self) -> Text:
        from rich.text import Text

        text = Text(counted(self.scans, "scan"), style="dim")
        for device, estimate in sorted(self._latest.copy().items())[:SHOWN]:
            bar = "\N{FULL BLOCK}" * round(20 * estimate.confidence)
            text.append(f"\n{device or 'receiver':<16} ", style="not dim")
            text.append(f"{estimate.zone or 'unknown':<20} ", style="not dim bold cyan")
            text.append(f"{bar:\N{LIGHT SHADE}<20} {estimate.confidence:.0%}", style="not dim")
        return text
