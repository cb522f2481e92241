"""One frame of the demo: the floor plan, and the answers so far beside the truth."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from gsmloc_core import InputError, Site
from gsmloc_core.toolkit import UNKNOWN, Trace
from gsmloc_sim.demo import floor_plan
from gsmloc_sim.demo.floor_plan import FloorPlan
from gsmloc_sim.simulator import Simulator
from gsmloc_sim.trip import Trip

TRIP = Trip(count=1000, day=14)
"""Five minutes, well after the days on which the sample sites were surveyed."""
LINES_BESIDE_PLAN = 5
_COLOURS = ("blue", "green", "yellow", "magenta", "cyan", "bright_black", "bright_green")
_plan = lru_cache(maxsize=1)(FloorPlan)


class TrackedWalk:
    """A simulated walk with the engine's answers."""

    def __init__(self, site: Site, seed: int = 0) -> None:
        simulator, engine = Simulator(site.graph), site.engine()
        blocks, points = zip(*simulator.stretches(replace(TRIP, seed=seed)), strict=True)
        if mismatch := engine.model.mismatch(blocks[0]):
            raise InputError(
                f"{site.name} was not surveyed with the simulator: {mismatch}; try `gsmloc demo`"
            )
        self.name, self.graph, self.recipe = site.name, site.graph, engine.model.provenance.recipe
        self.trace = trace = Trace.of(engine, blocks)
        self._points = np.concatenate(points)
        self._truth, self._raw, self._tracked = (
            np.array([self.graph.index(zone) if zone in self.graph else UNKNOWN for zone in zones])
            for zones in (trace.truth, trace.raw, trace.tracked)
        )

    def frame(self, scan: int, width: int, height: int) -> Group:
        """The view after this scan."""
        minutes, seconds = divmod(int(self.trace.times[scan] - self.trace.times[0]), 60)
        heading = Text.assemble(
            (self.name, "bold"),
            f": a simulated walk, sped up   {minutes}:{seconds:02}   scan {scan + 1}",
            no_wrap=True,
            overflow="ellipsis",
        )
        plan = _plan(self.graph, width, height - LINES_BESIDE_PLAN).draw(
            self._truth[scan], self._points[scan], self._raw[scan], self._tracked[scan]
        )
        return Group(heading, *plan, self._answers(scan, width))

    def _answers(self, scan: int, width: int) -> Table:
        titles = [zone.title or zone.name for zone in self.graph] + ["unknown"]
        title_width = min(max(map(len, titles)), 20)
        strip_width = max(width - title_width - 26, 0)
        table = Table.grid(padding=(0, 1))
        for column_width in (11, title_width, 11, strip_width):
            table.add_column(width=column_width, no_wrap=True)
        rows = (
            (f"{floor_plan.WALKER} truth", floor_plan.WALKER_STYLE, self._truth),
            (f"{floor_plan.RAW} one scan", floor_plan.RAW_STYLE, self._raw),
            (f"{floor_plan.TRACKED} tracked", floor_plan.TRACKED_STYLE, self._tracked),
        )
        truth = self._truth[: scan + 1]
        for caption, style, zones in rows:
            right = zones[: scan + 1] == truth
            strip = Text()
            for past in range(max(scan + 1 - strip_width, 0), scan + 1):
                colour = _COLOURS[zones[past] % len(_COLOURS)]
                strip.append(*(("■", colour) if right[past] else ("x", "bold red")))
            score = "" if zones is self._truth else f"{right.mean():4.0%} right"
            table.add_row(Text(caption, style), Text(titles[zones[scan]]), score, strip)
        return table
