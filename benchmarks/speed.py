"""gsmloc's speed beside its peers', in one run.

    python benchmarks/speed.py [TASK] [--part NAME]...

TASK is a folder with site.yaml, train.csv.gz and test.csv.gz. Without one, the simulator's office
stands in. Long files repeat the test walk with later times. Run it on an idle machine (POSIX).
"""

from __future__ import annotations

import argparse
import pickle
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gsmloc_core import ScanTable, Site, read_table, write_table
from gsmloc_core.tables.write import TableWriter
from gsmloc_sim.simulator import Simulator
from gsmloc_sim.trip import Trip
from peers import forest, linear_svm, read_recording

GSMLOC = str(Path(sys.executable).with_name("gsmloc"))
DAY = 86_400

# Each peer process imports only what it needs, as a user's own script would.
PEER_TRAIN = """
import sys, pandas
from sklearn.svm import LinearSVC
table = pandas.read_csv(sys.argv[1]).dropna(subset="zone")
levels = table.drop(columns=["time", "device", "zone"])
above = (levels - (levels.min().min() - 1)).fillna(0)
LinearSVC(C=0.01, loss="hinge", random_state=0).fit(above, table["zone"])
"""
PEER_TRACK = """
import pickle, sys, numpy, pandas
floor, trees = pickle.load(open(sys.argv[1], "rb"))
table = pandas.read_csv(sys.argv[2])
levels = table.drop(columns=["time", "device", "zone"]).to_numpy("float32")
chances = trees.predict_proba(numpy.fmax(levels - floor, 0))
zones = trees.classes_[chances.argmax(1)]
table[["time", "device"]].assign(zone=zones, confidence=chances.max(1)).to_csv(sys.argv[3])
"""
# A child inherits its parent's peak memory, so a small process does the measuring.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6)
"""

Word = str | int | Path


def timed(work: Callable[[], object], repeats: int = 5) -> float:
    """The median seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run(*words: Word) -> str:
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


def process(*words: Word, repeats: int = 5) -> float:
    return timed(lambda: run(*words), repeats)


def shown(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def row(work: str, ours: float, peer: str, theirs: float) -> None:
    print(
        f"| {work} | {shown(ours)} | {peer} | {shown(theirs)} | {theirs / ours:.1f} |", flush=True
    )


def repeated(scans: ScanTable, count: int, *, noisy: bool = False) -> Iterator[ScanTable]:
    """The scans again and again, each time a day after the last one ended."""
    span = (np.ptp(scans.times) // DAY + 1) * DAY
    for turn, start in enumerate(range(0, count, len(scans))):
        noise = np.random.default_rng(turn).integers(-2, 3, scans.levels.shape) if noisy else 0
        levels = (scans.levels + noise).astype(np.float32)
        yield replace(scans, levels=levels, times=scans.times + turn * span)[: count - start]


class Bench:
    def __init__(self, folder: Path, task: Path | None) -> None:
        self.folder = folder
        if task:
            self.config = (task / "site.yaml").read_bytes()
            self.survey = read_table(task / "train.csv.gz")
            self.walk = read_table(task / "test.csv.gz").with_zones("")
        else:
            simulator = Simulator.of("office")
            self.config = Site.open("office").files.read("site.yaml")
            self.survey = simulator.survey(count=400, days=2)
            self.walk = simulator.scans(Trip(count=7_200, day=5)).with_zones("")
        self.train_file = self.file("train.csv", [self.survey])
        self.site = self.trained("site", self.train_file)
        self.recording = read_recording(self.train_file).labelled()
        self.forest = forest().fit(self.recording.levels, self.recording.zones)

    def file(self, name: str, blocks: Iterator[ScanTable] | Sequence[ScanTable]) -> Path:
        with TableWriter(self.folder / name) as writer:
            for scans in blocks:
                writer.write(scans)
        return self.folder / name

    def imported(self, name: str, survey: Path) -> Path:
        site = self.folder / name
        shutil.rmtree(site, ignore_errors=True)
        site.mkdir()
        (site / "site.yaml").write_bytes(self.config)
        run(GSMLOC, "import", site, survey)
        return site

    def trained(self, name: str, survey: Path, *options: str) -> Path:
        run(GSMLOC, "train", site := self.imported(name, survey), *options)
        return site

    def update(self) -> None:
        """One scan at a time, against a bare predict on levels that are ready for it."""
        scans = list(self.walk)
        svm = linear_svm().fit(self.recording.levels, self.recording.zones)
        paper = self.trained("paper", self.train_file, "--preset", "tian2015")
        for title, site, name, peer, count in (
            ("`Engine.update`, refits included", self.site, "the forest", self.forest, 200),
            ("the same with `tian2015`", paper, "`LinearSVC.predict`", svm, len(scans)),
        ):
            ready = peer[0].transform(self.walk.aligned(tuple(self.recording.channels)))[:count]
            ours, theirs = [], []
            for _ in range(5):
                update, predict = Site.open(site).engine().update, peer[1].predict
                ours.append(timed(lambda update=update: list(map(update, scans)), 1))
                theirs.append(timed(lambda p=predict, x=ready: list(map(p, x[:, None])), 1))
            row(title, np.median(ours) / len(scans), name, np.median(theirs) / count)

    def track(self) -> None:
        model, out = self.folder / "forest.pickle", self.folder / "out.csv"
        model.write_bytes(pickle.dumps((self.forest[0].floor_, self.forest[1])))
        for count in (1_000, 100_000):
            file = self.file("walk.csv", repeated(self.walk, count))
            ours = process(GSMLOC, "track", self.site, file, "--output", out)
            theirs = process(
                sys.executable, "-c", PEER_TRACK, model, file, self.folder / "peer.csv"
            )
            row(f"`gsmloc track`, {count:,} scans", ours, "pandas and the forest", theirs)

    def train(self) -> None:
        theirs = process(sys.executable, "-c", PEER_TRAIN, self.train_file, repeats=3)
        ours = process(GSMLOC, "train", self.site)
        row(f"`gsmloc train`, {len(self.survey):,} scans", ours, "pandas and the SVM", theirs)

    def start(self) -> None:
        theirs = process(sys.executable, "-c", "import sklearn.svm", repeats=9)
        one = self.file("one.csv", [self.walk[:1]])
        for title, words in (
            ("`gsmloc --help`", ["--help"]),
            ("`gsmloc track`, first answer", ["track", self.site, one]),
        ):
            row(title, process(GSMLOC, *words, repeats=9), "`import sklearn.svm`", theirs)

    def commands(self) -> None:
        """The commands that no peer has, against pandas merely reading the same survey."""
        small = self.file("small.csv", [self.survey[:: len(self.survey) // 200]])
        reading = "import sys, pandas; pandas.read_csv(sys.argv[1])"
        for file, count in ((small, len(read_table(small))), (self.train_file, len(self.survey))):
            theirs = process(sys.executable, "-c", reading, file, repeats=3)
            ours = timed(lambda file=file: self.imported("other", file), 3)
            row(f"`gsmloc import`, {count:,} scans", ours, "pandas reading them", theirs)
            run(GSMLOC, "train", site := self.folder / "other")
            for name, *rest in (
                ["info", site],
                ["zones", site],
                ["scan", file],
                ["evaluate", site, file],
                ["drift", site, file],
                ["pack", site, "--output", self.folder / "packed"],
            ):
                ours = process(GSMLOC, name, *rest, repeats=3)
                row(f"`gsmloc {name}`, {count:,} scans", ours, "pandas reading them", theirs)

    def scale(self) -> None:
        print()
        out = self.folder / "out.csv"
        for count in (100_000, 1_000_000):
            file = self.file("walk.csv", repeated(self.walk, count))
            peak = run(
                sys.executable, "-c", PEAK, GSMLOC, "track", self.site, file, "--output", out
            )
            print(f"- `track` on {count:,} scans peaks at {float(peak):.0f} MB", flush=True)
        tenfold = self.file("more.csv", repeated(self.survey, 10 * len(self.survey), noisy=True))
        more = process(GSMLOC, "train", self.imported("more", tenfold), repeats=3)
        ratio = more / process(GSMLOC, "train", self.site, repeats=3)
        print(f"- `train` on ten times the scans takes {ratio:.1f} times as long", flush=True)
        self._thousand_zones()

    def _thousand_zones(self) -> None:
        """A simulated campus: a grid of 1,000 rooms among 600 access points."""
        random = np.random.default_rng(0)
        rooms = np.repeat(np.arange(1_000), 20)
        points = random.uniform(0, [200, 125], (600, 2))
        files = []
        for name, zones in (("campus.csv", rooms), ("campus-walk.csv", rooms[::4])):
            spots = 5 * (np.column_stack(divmod(zones, 25)) + random.random((len(zones), 2)))
            metres = np.linalg.norm(spots[:, None] - points, axis=2) + 1
            levels = np.round(-40 - 35 * np.log10(metres) + random.normal(0, 4, metres.shape))
            levels[levels < -92] = np.nan
            channels = [f"ap{number}" for number in range(len(points))]
            times, labels = np.arange(len(zones)) * 2.0, zones.astype(str)
            write_table(ScanTable.of(channels, levels, times, "", labels), self.folder / name)
            files.append(self.folder / name)
        site = Site.create(self.folder / "campus").folder
        run(GSMLOC, "import", site, files[0])
        training = process(GSMLOC, "train", site, repeats=1)
        tracking = process(GSMLOC, "track", site, files[1], repeats=1)
        print(
            f"- 1,000 simulated zones: `train` on {len(rooms):,} scans takes {shown(training)}, "
            f"`track` on {len(rooms) // 4:,} takes {shown(tracking)}"
        )


PARTS = ("update", "track", "train", "start", "commands", "scale")

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # liblinear stops at its iteration limit
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", type=Path)
    parser.add_argument("--part", action="append", choices=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.task)
        print("| Work | gsmloc | Peer | Its time | Times faster |\n|---|--:|---|--:|--:|")
        for part in arguments.part or PARTS:
            getattr(bench, part)()
