"""Stored visits against the live answers: `python benchmarks/visits.py TASK_FOLDER...`."""

import shutil
import sys
import tempfile
from bisect import bisect_right
from itertools import pairwise
from pathlib import Path

from gsmloc_core import Site, read_table, train
from gsmloc_server.live.visits import Visits
from gsmloc_server.store import Store


def compare(task: Path, folder: Path) -> None:
    shutil.copy(task / "site.yaml", folder)
    site = Site.open(folder)
    site.surveys.add([("survey", read_table(task / "train.csv.gz"), None)])
    train(site)
    live = site.engine().track(walk := read_table(task / "test.csv.gz"))
    stored = live.zones
    with Store(f"sqlite:///{folder}/store.db", keep=100_000) as store:
        kept = store.site(task.name, folder)
        for number, rows in enumerate(devices := walk.rows_by_device().values()):
            visits = Visits(str(number), 120)
            for row in rows.tolist():
                visits.add(live[row], live.answers.item(row))
            kept.record(visits.take())
            store.flush()
            found = kept.history.visits(str(number))
            starts = [visit.start - 1e-5 for visit in found]
            stored[rows] = [found[bisect_right(starts, t) - 1].zone or "" for t in walk.times[rows]]
    labelled = walk.zones != ""
    scored = [rows[labelled[rows]] for rows in devices]
    for name, zones in (("live", live.zones), ("stored", stored), ("true", walk.zones)):
        moves = sum(a != b for rows in scored for a, b in pairwise(zones[rows]))
        right = (zones == walk.zones)[labelled].mean()
        print(f"{task.name} {name}: {right:.1%} right, {moves} moves")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(argument), Path(scratch))
