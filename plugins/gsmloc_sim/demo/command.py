from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from gsmloc_core import toolkit
from gsmloc_core.launcher import console, percent, print_table, registry, say

if TYPE_CHECKING:
    from gsmloc_sim.demo.view import TrackedWalk

FRAME_SECONDS = 1 / 15


def demo(
    site: Annotated[
        str, typer.Argument(metavar="[SITE]", help="office, station or a site with outlines.")
    ] = "",
    seconds: Annotated[
        int, typer.Option(min=0, max=600, help="How long the walk takes on a terminal.")
    ] = 20,
    seed: Annotated[int, typer.Option(min=0, help="Take another walk.")] = 0,
) -> None:
    """Watch a simulated walk being tracked. It needs no hardware."""
    from gsmloc_sim.demo.view import TrackedWalk
    from gsmloc_sim.samples import site_to_simulate

    walk = TrackedWalk(site_to_simulate(site, registry()), seed)
    if sys.stdout.isatty() and console().is_interactive:
        _play(walk, seconds)
    _print_figures(walk)
    station = walk.name == "station"
    other, what = (
        ("", "an office floor") if station else (" station", "three floors, other plugins")
    )
    say("\nWhat to type next:")
    for command, purpose in (
        (f"gsmloc demo{other}", what),
        ("gsmloc scan sim:office --output walk.csv", "record a simulated walk"),
        ("gsmloc evaluate office walk.csv", "score it zone by zone"),
        ("gsmloc init mysite", "start a site of your own"),
    ):
        say(f"  {command:<42}# {purpose}")


def _play(walk: TrackedWalk, seconds: float) -> None:
    """By the clock, so that a slow terminal drops frames and still ends on time."""
    from rich.live import Live

    screen, last, start = console(), len(walk.trace) - 1, time.monotonic()
    with Live(console=screen, auto_refresh=False) as live:
        while (elapsed := time.monotonic() - start) < seconds:
            live.update(walk.frame(int(last * elapsed / seconds), *screen.size), refresh=True)
            time.sleep(FRAME_SECONDS)
        live.update(walk.frame(last, *screen.size))
    print()


def _print_figures(walk: TrackedWalk) -> None:
    found = toolkit.Evaluation.of(walk.trace)
    both = found.raw, found.tracked
    minutes = (walk.trace.times[-1] - walk.trace.times[0]) / 60
    print(f"{walk.name}: {len(walk.trace):,} simulated scans, a walk of {minutes:.0f} minutes")
    print(f"{walk.recipe}\n")
    delays = (each.delay_seconds for each in both)
    print_table(
        ["", "one scan", "tracked"],
        [
            ["accuracy", percent(found.accuracy.raw), percent(found.accuracy.tracked)],
            ["false switches", *(each.false_switches for each in both)],
            ["delay to switch", *("-" if delay is None else f"{delay:.1f} s" for delay in delays)],
        ],
    )
