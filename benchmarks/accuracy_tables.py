"""The accuracy benchmark's columns, and its results as Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import geometric_mean

from peers import PEERS
from reporting import markdown
from tasks import SURE, Score, Task

Results = dict[Task, dict[str, Score]]

PRESETS = ("tian2015", "auto")
FILTERED = " + filter"
ALONE = "classifier alone"
STAGES = {
    "`--smooth`": ("--smooth",),
    "`--tracker none`": ("--tracker", "none"),
    "`--adapter none`": ("--adapter", "none"),
    "no `gain`": ("--adapter", "selftrain?gain=false"),
    "no `mask`": ("--adapter", "selftrain?mask=false"),
    "no `learn`": ("--adapter", "selftrain?learn=false"),
    ALONE: ("--tracker", "none", "--adapter", "none"),
}
"""Options of `gsmloc track` that switch parts of `auto` off or on."""
CLASSIFIERS = {
    "only `lda`": "auto?members=lda",
    "only `mixture`": "auto?members=mixture",
    "only `kernel`": "auto?members=kernel",
}
"""Each member of `auto`'s classifier on its own."""


def tables(results: Results) -> dict[str, str]:
    """Every table that the results can fill, by title."""
    real = {task: scores for task, scores in results.items() if not task.is_simulated}
    simulated = {task: scores for task, scores in results.items() if task.is_simulated}
    blocks = {
        "Real data": _comparison(real),
        "Simulated data": _comparison(simulated),
        "Stages": _accuracies(results, ["auto", *(name for name in STAGES if name != ALONE)]),
        "Members": _accuracies(results, [ALONE, *CLASSIFIERS]),
        "Confidence": _confidence(results),
        "Peers": _peers(results),
    }
    return {title: block for title, block in blocks.items() if block}


def _comparison(results: Results) -> str:
    rows, ratios = [], []
    for task, scores in results.items():
        row = {name: _cell(task, scores[name]) for name in PRESETS if name in scores}
        if peers := [name for name in scores if name.removesuffix(FILTERED) in PEERS]:
            best = max(peers, key=lambda name: scores[name].accuracy)
            row = {"Best peer": best, "Its score": _cell(task, scores[best])} | row
            if "auto" in scores and scores[best].accuracy < 100:
                ratios.append((100 - scores["auto"].accuracy) / (100 - scores[best].accuracy))
                row["Errors, auto / peer"] = f"{ratios[-1]:.2f}"
        rows.append((f"`{task.name}`", row))
    if len(ratios) > 1 and all(ratios):
        rows.append(("Geometric mean", {"Errors, auto / peer": f"{geometric_mean(ratios):.2f}"}))
    return markdown(rows)


def _accuracies(results: Results, columns: Sequence[str]) -> str:
    return markdown(
        [
            (task.title, {name: f"{row[name].accuracy:.1f}" for name in columns if name in row})
            for task, row in results.items()
            if columns[-1] in row
        ]
    )


def _peers(results: Results) -> str:
    rows = []
    for task, scores in results.items():
        pairs = {name: (scores[name], scores[name + FILTERED]) for name in PEERS if name in scores}
        cells = {name: f"{a.accuracy:.1f} / {b.accuracy:.1f}" for name, (a, b) in pairs.items()}
        rows.append((task.title, cells))
    return markdown(rows)


def _confidence(results: Results) -> str:
    rows = []
    for task, scores in results.items():
        if auto := scores.get("auto"):
            shares = {
                f"Confidence of {SURE} or more": auto.sure,
                "Of those, right": auto.right_when_sure,
                "Unknown": auto.unknown,
            }
            cells = {name: "" if s is None else f"{s:.1f}" for name, s in shares.items()}
            rows.append((task.title, cells))
    return markdown(rows)


def _cell(task: Task, score: Score) -> str:
    return f"{score.accuracy:.1f}" + f" ({score.switches})" * task.is_walk
