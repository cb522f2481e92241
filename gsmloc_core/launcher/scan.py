from __future__ import annotations

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import (
    CountOption,
    SourcesArgument,
    ToOption,
    counted,
    open_sinks,
    open_source,
    say,
)
from gsmloc_core.launcher.arguments import check_apart, first_scans
from gsmloc_core.launcher.output import live_view

if TYPE_CHECKING:
    from rich.text import Text


def scan(
    sources: SourcesArgument,
    count: CountOption = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv, .tsv, .gz or .parquet file.")
    ] = None,
    to: ToOption = None,
    send: Annotated[
        str | None, typer.Option(metavar="URL", help="Send the scans to a gsmloc server.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="The device name to give the scans.")
    ] = None,
) -> None:
    """Record scans, and show the spectrum.

    It runs until the source ends, --count is reached or you press Ctrl-C. A live source
    continues the recording in its file; no file is ever replaced.
    """
    urls = [output, *(to or ())]
    if not (any(urls) or send or sys.stdout.isatty()):
        urls.append("-")
    view = SpectrumView()
    with ExitStack() as stack:
        scanner = stack.enter_context(open_source(sources, count=count))
        check_apart(scanner, urls)
        sinks = open_sinks("scan_sink", urls, {"send": send}, unit=scanner.unit, live=scanner.live)
        sinks = [stack.enter_context(sink) for sink in sinks]
        stack.enter_context(live_view(view.draw, show="-" not in urls))
        with suppress(KeyboardInterrupt):
            for scans in view.watching(first_scans(scanner, count)):
                if device:
                    scans = replace(scans, devices=scans.devices.copy())
                    scans.devices[:] = toolkit.tidy(device)
                for sink in sinks:
                    sink.write(scans)
    kept = f" in {output}" if output else "" if sinks else "; give --output FILE to keep them"
    say(f"{counted(view.scans, 'scan')}{kept}.")


class SpectrumView:
    def __init__(self) -> None:
        self.scans = 0
        self._latest: core.ScanTable | None = None

    def watching(self, blocks: Iterable[core.ScanTable]) -> Iterator[core.ScanTable]:
        for scans in filter(len, blocks):
            self._latest = scans
            yield scans
            self.scans += len(scans)

    def draw(self) -> Text:
        from rich.text import Text

        from gsmloc_core.launcher.spectrum import draw_spectrum

        if self._latest is None:
            return Text("Waiting for the first scan...")
        text = draw_spectrum(self._latest, shutil.get_terminal_size().columns)
        return text.append(f"; {counted(self.scans, 'scan')}")
