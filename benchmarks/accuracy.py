"""Score gsmloc and five peer methods on a folder of tasks, and print Markdown tables.

See docs/benchmarks.md for the method.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from accuracy_tables import ALONE, CLASSIFIERS, FILTERED, PRESETS, STAGES, Results, tables
from peers import PEERS, Answers, answer, paper_filter
from reporting import Arguments, publish, run_all
from tasks import Score, Task

GSMLOC = Path(sysconfig.get_path("scripts"), "gsmloc")


def score_peer(task: Task, name: str, cache: Path | None = None) -> dict[str, Score]:
    """Score a peer, alone and behind the 2015 paper's filter."""
    kept = cache and cache / f"{task.name}.{name}.npz"
    if kept and kept.exists():
        with np.load(kept) as arrays:
            answers = Answers(**arrays)
    else:
        answers = answer(name, task.train, task.test)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            np.savez(kept, **answers._asdict())
    filtered = paper_filter(answers, task.devices, task.edges)
    return {name: task.score(answers.test), name + FILTERED: task.score(filtered)}


def score_preset(task: Task, preset: str, ablation: bool) -> dict[str, Score]:
    """Score a preset through the launcher, which never sees the test file's zones."""
    with tempfile.TemporaryDirectory() as scratch:
        site, test, output = (Path(scratch, name) for name in ("site", "test.csv", "out.csv"))
        site.mkdir()
        shutil.copyfile(task.folder / "site.yaml", site / "site.yaml")
        read_text(task.test).drop(columns="zone").to_csv(test, index=False)

        def track(options: Sequence[str]) -> Score:
            gsmloc("track", site, test, "--output", output, *options)
            answers = read_text(output)
            confidence = pd.to_numeric(answers["confidence"]).to_numpy()
            return task.score(answers["zone"].to_numpy(str), confidence)

        gsmloc("import", site, task.train)
        gsmloc("train", site, *(() if preset == "auto" else ("--preset", preset)))
        scores = {preset: track(())}
        if ablation and preset == "auto":
            scores |= {name: track(options) for name, options in STAGES.items()}
            for name, classifier in CLASSIFIERS.items():
                gsmloc("train", site, "--classifier", classifier)
                scores[name] = track(STAGES[ALONE])
    return scores


def read_text(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, na_filter=False)


def gsmloc(*arguments: str | Path) -> None:
    done = subprocess.run([GSMLOC, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"gsmloc {arguments[0]} failed: {done.stderr.strip()}")


def run(task: Task, method: str, ablation: bool, cache: Path | None) -> dict[str, Score]:
    started = time.perf_counter()
    if method in PRESETS:
        try:
            scores = score_preset(task, method, ablation)
        except RuntimeError as failure:  # the other runs are still worth having
            print(f"{task.name} {method}: {failure}", file=sys.stderr)
            return {}
    else:
        scores = score_peer(task, method, cache)
    seconds = time.perf_counter() - started
    print(
        f"{task.name} {method}: {scores[method].accuracy:.1f}% ({seconds:.0f} s)", file=sys.stderr
    )
    return scores


def main(arguments: Sequence[str] | None = None) -> None:
    every_method = [*PEERS, *PRESETS]
    parser = Arguments(__doc__, peers=True)
    parser.add_argument("--method", nargs="+", choices=every_method, default=every_method)
    parser.add_argument("--ablation", action="store_true", help="also run auto with parts left out")
    options = parser.parse_args(arguments)
    tasks = parser.tasks(options, simulated=True)

    # The presets and the largest surveys go first, so that no long run is left for the end.
    by_size = sorted(tasks, key=lambda task: -task.train.stat().st_size)
    methods = sorted(options.method, key=lambda method: method not in PRESETS)
    runs = [
        (task, method, options.ablation, options.cache) for method in methods for task in by_size
    ]
    scores = run_all(run, runs, options.jobs)
    results: Results = {task: {} for task in sorted(tasks, key=lambda task: task.is_simulated)}
    for (task, *_), new in zip(runs, scores, strict=True):
        results[task] |= new

    publish(tables(results), options.update if all(scores) else None)
    if not all(scores):
        sys.exit("some runs failed, so the tables have gaps and no page was updated")


if __name__ == "__main__":
    main()
