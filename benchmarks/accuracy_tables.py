"""The accuracy benchmark's columns, and its results as Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import geometric_mean

from peers import PEERS
from tasks import SURE, Score, Task

Results = dict[Task, dict[str, Score]]

PRESETS = ("tian2015", "oussar2011", "auto")
FILTERED = " + filter"
NO_TRACKER = ("--tracker", "none")
ALONE = "classifier alone"
STAGES: dict[str, tuple[str, ...]] = {
    ALONE: (*NO_TRACKER, "--adapter", "none"),
    "with adapter": NO_TRACKER,
    "with tracker": ("--adapter", "none"),
    "with both": (),
    "both, adapter only masks": ("--adapter", "selftrain?learn=false"),
    "both, `bayes` for `hmm`": ("--tracker", "bayes"),
    "both, smoothed": ("--smooth",),
}
"""Options of `gsmloc track` that switch parts of `auto` off or on."""
CLASSIFIERS = {
    "only `lda`": "auto?members=lda",
    "only `mixture`": "auto?members=mixture",
    "only `kernel`": "auto?members=kernel",
    "no perturbed copies": "auto?augment=no",
    "no unlabelled scans": "auto?unlabelled=no",
}
"""`auto`'s classifier with parts left out."""


def tables(results: Results) -> dict[str, str]:
    """Every table that the results can fill, by title."""
    blocks = {}
    for data, simulated in (("Real", False), ("Simulated", True)):
        part = {task: scores for task, scores in results.items() if task.is_simulated == simulated}
        blocks[f"{data} data"] = _comparison(part)
        blocks[f"{data} data by peer"] = _accuracies(part, _peer_columns())
        blocks[f"{data} data by stage"] = _accuracies(part, list(STAGES))
        blocks[f"{data} data by classifier"] = _accuracies(part, [ALONE, *CLASSIFIERS])
    blocks["Confidence"] = _confidence(results)
    return {title: block for title, block in blocks.items() if block}


def _peer_columns() -> list[str]:
    return [name + suffix for name in PEERS for suffix in ("", FILTERED)]


def _comparison(results: Results) -> str:
    rows, ratios = [], []
    for task, scores in results.items():
        row = {name: _cell(task, scores[name]) for name in PRESETS if name in scores}
        if peers := [name for name in _peer_columns() if name in scores]:
            best = max(peers, key=lambda name: scores[name].accuracy)
            row = {"Best peer": best, "Its score": _cell(task, scores[best])} | row
            if "auto" in scores and scores[best].accuracy < 100:
                ratios.append((100 - scores["auto"].accuracy) / (100 - scores[best].accuracy))
                row["Errors, auto / peer"] = f"{ratios[-1]:.2f}"
        rows.append((f"`{task.name}`", row))
    if len(ratios) > 1 and all(ratios):
        rows.append(("Geometric mean", {"Errors, auto / peer": f"{geometric_mean(ratios):.2f}"}))
    return _markdown(rows)


def _accuracies(results: Results, columns: Sequence[str]) -> str:
    return _markdown(
        [
            (f"`{task.name}`", {name: _cell(task, row[name]) for name in columns if name in row})
            for task, row in results.items()
        ]
    )


def _confidence(results: Results) -> str:
    rows = []
    for task, scores in results.items():
        if auto := scores.get("auto"):
            shares = {
                f"Confidence above {SURE}": auto.sure,
                "Of those, right": auto.right_when_sure,
                "Unknown": auto.unknown,
            }
            cells = {name: f"{share:.1f}" for name, share in shares.items() if share is not None}
            rows.append((f"`{task.name}`" + " (simulated)" * task.is_simulated, cells))
    return _markdown(rows)


def _cell(task: Task, score: Score) -> str:
    return f"{score.accuracy:.1f}" + f" ({score.switches})" * task.is_walk


def _markdown(rows: Sequence[tuple[str, dict[str, str]]]) -> str:
    columns = list(dict.fromkeys(column for _, cells in rows for column in cells))
    if not columns:
        return ""
    lines = [["Task", *columns], ["---"] * (len(columns) + 1)]
    lines += [[title, *(cells.get(column, "") for column in columns)] for title, cells in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
