"""Score gsmloc and five peer methods on a folder of tasks, and print Markdown tables.

See docs/benchmarks.md for the method.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from sklearn.exceptions import ConvergenceWarning

from accuracy_tables import (
    ALONE,
    CLASSIFIERS,
    FILTERED,
    NO_TRACKER,
    PRESETS,
    STAGES,
    Results,
    tables,
)
from peers import PEERS, held_out_answers, paper_filter, read_recording
from tasks import Score, Task

GSMLOC = Path(sysconfig.get_path("scripts"), "gsmloc")


def run_peer(task: Task, name: str) -> dict[str, Score]:
    """Score a peer; on a walk, both alone and behind the 2015 paper's filter."""
    survey = read_recording(task.train).labelled()
    levels = read_recording(task.test, survey.channels).levels
    # Balanced forests fail on zone names such as "01", so the peers see numbers.
    names, labels = np.unique(survey.zones, return_inverse=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        answers = names[PEERS[name]().fit(survey.levels, labels).predict(levels)]
        scores = {name: task.score(answers)}
        if task.is_walk:
            held_out = names[held_out_answers(PEERS[name], survey.levels, labels)]
            filtered = paper_filter(answers, survey.zones, held_out, task.edges)
            scores[name + FILTERED] = task.score(filtered)
    return scores


def recall_peer(task: Task, name: str, cache: Path) -> dict[str, Score]:
    """Run a peer unless `cache` has its scores, which no change to gsmloc can alter."""
    path = cache / f"{task.name}.{name}.json"
    if not path.exists():
        scores = {key: asdict(score) for key, score in run_peer(task, name).items()}
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(scores))
    return {key: Score(**score) for key, score in json.loads(path.read_text()).items()}


def run_preset(task: Task, preset: str, ablation: bool) -> dict[str, Score]:
    """Score a preset through the launcher, which never sees the test file's zones."""
    variants: dict[str, tuple[str, ...]] = {preset: () if task.is_walk else NO_TRACKER}
    classifiers = {}
    if ablation and preset == "auto":
        classifiers = CLASSIFIERS
        variants |= {
            name: options
            for name, options in STAGES.items()
            if task.is_walk or options[:2] == NO_TRACKER
        }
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
        gsmloc("train", site, "--preset", preset)
        tracked = {options: track(options) for options in set(variants.values())}
        scores = {name: tracked[options] for name, options in variants.items()}
        for name, classifier in classifiers.items():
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
            scores = run_preset(task, method, ablation)
        except RuntimeError as failure:  # the other runs are still worth having
            print(f"{task.name} {method}: {failure}", file=sys.stderr)
            return {}
    else:
        scores = recall_peer(task, method, cache) if cache else run_peer(task, method)
    seconds = time.perf_counter() - started
    print(
        f"{task.name} {method}: {scores[method].accuracy:.1f}% ({seconds:.0f} s)", file=sys.stderr
    )
    return scores


def update(page: Path, blocks: dict[str, str]) -> None:
    """Replace the text between `<!-- NAME -->` and `<!-- end -->` with the block of that name."""

    def fill(found: re.Match[str]) -> str:
        name = found[1]
        return f"<!-- {name} -->\n{blocks[name]}\n<!-- end -->" if name in blocks else found[0]

    text = page.read_text("utf-8")
    page.write_text(re.sub(r"<!-- ([\w -]+) -->\n.*?<!-- end -->", fill, text, flags=re.S), "utf-8")


def main(arguments: Sequence[str] | None = None) -> None:
    every_method = [*PEERS, *PRESETS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="a folder of task folders")
    add("--task", nargs="+", metavar="NAME", help="run only these tasks")
    add("--method", nargs="+", choices=every_method, default=every_method)
    add("--ablation", action="store_true", help="also run auto with parts switched off or on")
    add("--jobs", type=int, default=-1, help="runs at a time (default: one for each core)")
    add("--cache", type=Path, metavar="FOLDER", help="keep the peers' scores here, and reuse them")
    add("--update", type=Path, metavar="PAGE", help="write the tables into this Markdown page")
    options = parser.parse_args(arguments)

    found = {task.name: task for task in Task.find(options.folder)}
    if not found:
        parser.error(f"no folder in {options.folder} has a site.yaml")
    if missing := set(options.task or ()) - set(found):
        parser.error(f"no task {', '.join(sorted(missing))}; there are {', '.join(found)}")
    tasks = [found[name] for name in options.task or found]

    # The presets and the largest surveys go first, so that no long run is left for the end.
    by_size = sorted(tasks, key=lambda task: -task.train.stat().st_size)
    methods = sorted(options.method, key=lambda method: method not in PRESETS)
    runs = [(task, method) for method in methods for task in by_size]
    with parallel_config("loky", n_jobs=options.jobs, inner_max_num_threads=1):
        scores = Parallel(batch_size=1)(
            delayed(run)(task, method, options.ablation, options.cache) for task, method in runs
        )
    results: Results = {task: {} for task in sorted(tasks, key=lambda task: not task.is_walk)}
    for (task, _), new in zip(runs, scores, strict=True):
        results[task] |= new

    blocks = tables(results)
    print("\n\n".join(f"## {name}\n\n{block}" for name, block in blocks.items()))
    if not all(scores):
        sys.exit("some runs failed, so the tables have gaps and no page was updated")
    if options.update:
        update(options.update, blocks)


if __name__ == "__main__":
    main()
