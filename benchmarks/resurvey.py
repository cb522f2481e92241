"""Survey each real task's two worst zones again, and score all zones before and after.

See docs/benchmarks.md for the method.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from statistics import mean
from typing import NamedTuple

import numpy as np

from gsmloc_core import WorseModelError, train
from gsmloc_core.toolkit import Flags, Names
from reporting import Arguments, markdown, publish, run_all
from tasks import Task, later_halves
from trained import recording, trained_site


class Resurvey(NamedTuple):
    zones: list[str]
    scans: int
    before: float
    after: float


def worst_zones(zones: Iterable[str], truth: Names, right: Flags) -> list[str]:
    """The two with the least share of right answers. In a tie, those with more scans."""
    marks = {zone: right[truth == zone] for zone in zones if zone in truth}
    return sorted(marks, key=lambda zone: (marks[zone].mean(), -len(marks[zone])))[:2]


def run(task: Task) -> Resurvey:
    scans, truth, late = recording(task), task.truth, later_halves(task.truth)
    with trained_site(task) as site:
        before = site.engine().track(scans).zones
        zones = worst_zones(site.model().zones, truth[~late], (before == truth)[~late])
        again = np.isin(truth, zones) & ~late
        site.surveys.add([("again", scans[again].with_zones(truth[again]), None)])
        with suppress(WorseModelError):  # then the site keeps its model, as a user's would
            train(site)
        after = site.engine().track(scans).zones
    return Resurvey(zones, again.sum(), task.accuracy(before, late), task.accuracy(after, late))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = Arguments(__doc__)
    options = parser.parse_args(arguments)
    tasks = parser.tasks(options)
    results = run_all(run, zip(tasks), options.jobs)
    rows = []
    for task, (zones, scans, before, after) in zip(tasks, results, strict=True):
        cells = {"Zones": ", ".join(zones), "Scans added": f"{scans:,}"}
        cells |= {"Before": f"{before:.1f}", "After": f"{after:.1f}"}
        rows.append((task.title, cells | {"Gain": f"{after - before:+.1f}"}))
    rows.append(("Mean", {"Gain": f"{mean(each.after - each.before for each in results):+.1f}"}))
    publish({"Resurvey": markdown(rows)}, options.update)


if __name__ == "__main__":
    main()
