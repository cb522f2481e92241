from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core.launcher import (
    CountOption,
    SourceArgument,
    ToOption,
    counted,
    open_sinks,
    open_source,
    say,
)
from gsmloc_core.launcher.arguments import first_scans
from gsmloc_core.launcher.output import live_view

if TYPE_CHECKING:
    from rich.text import Text


def scan(
    source: SourceArgument,
    count: CountOption = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new .csv, .tsv, .gz or .parquet file.")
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

    It runs until the source ends, --count is reached or you press Ctrl-C.
    """
    if output and output.is_file() and output.stat().st_size:
        raise core.InputError(f"{output} exists and may hold a recording; name a new file")
    urls = [output, *(to or ())]
    if not (any(urls) or send or sys.stdout.isatty()):
        urls.append("-")
    view = SpectrumView()
    with ExitStack() as stack:
        scanner = stack.enter_context(open_source(source, count=count))
        sinks = open_sinks("scan_sink", urls, {"send": send}, unit=scanner.unit, live=scanner.live)
        sinks = [stack.enter_context(sink) for sink in sinks]
        stack.enter_context(live_view(view.draw, show="-" not in urls))
        with suppress(KeyboardInterrupt):
            for scans in view.watching(scanner, count, device):
                for sink in sinks:
                    sink.write(scans)
    kept = f" in {output}" if output else "" if sinks else "; give --output FILE to keep them"
    say(f"{counted(view.scans, 'scan')}{kept}.")
    if output and scanner.unit == "dB":
        say(f"Its levels are relative, which a table cannot say: read it as '{output}?unit=dB'.")


class SpectrumView:
    def __init__(self) -> None:
        self.scans = 0
        self._latest: core.ScanTable | None = None

    def watching(
        self, scanner: core.Scanner, count: int | None, device: str | None
    ) -> Iterator[core.ScanTable]:
        for scans in filter(len, first_scans(scanner, count)):
            if device:
                scans.devices = scans.devices.copy()
                scans.devices[:] = core.tidy(device)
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
