"""Choose the tracker's constants leaving one source of data out, and score them on that source.

See docs/benchmarks.md for the method.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import numpy as np

from accuracy import score_peer
from gsmloc_core import Calibration, Engine, Floats, ScanTable
from gsmloc_core.toolkit import Ints
from gsmloc_trackers.hmm import HiddenMarkov
from peers import PEERS
from reporting import Arguments, markdown, publish, run_all
from tasks import Task
from trained import recording, trained_site

Setting = dict[str, Any]

RANGES = {
    "stay": (3, 100),
    "escape": (1e-5, 0.1),
    "margin": (1, 3),
    "hmm.OBSERVATIONS": (10, 300),
    "hmm.MOST_WEIGHT": (1, 10),
    "hmm.FIRST_WEIGHT": (0.1, 2),
    "hmm.LONGEST_STAY": (30, 3000),
    "hmm.PERSISTENCE_POWER": (0.25, 2),
    "hmm.OUTLIERS": (1e-6, 0.03),
    "hmm.PASSAGE_LIKELIHOOD": (0.3, 1),
    "pace.PASSAGE_STAY": (1, 30),
    "pace.SURVEY_SHARE": (0.03, 1),
    "pace.PRIOR_MOVES": (1, 30),
    "pace.MEMORY": (60, 10_000),
    "pace.RETURN": (0.01, 1),
    "motion.FURTHER": (0.01, 1),
}
"""The tracker's options and its modules' constants. Each is drawn evenly on a log scale."""


def draw(rng: np.random.Generator) -> Setting:
    setting = {name: float(np.exp(rng.uniform(*np.log(ends)))) for name, ends in RANGES.items()}
    return setting | {"hmm.PERSISTENCE_RANGE": (rng.uniform(0, 0.5), rng.uniform(0.5, 0.95))}


@dataclass
class Replay:
    """Stands in for a model. Its scans hold a classifier's probabilities, then the loudest level,
    by which the engine tells a silence."""

    calibration: Calibration
    channels: tuple[str, ...]

    def probabilities(self, scans: ScanTable) -> Floats:
        return scans.levels[:, :-1]

    def elsewhere(self, scans: ScanTable) -> None:
        return None


def accuracies(task: Task, settings: Sequence[Setting]) -> list[float]:
    """The classifier and the adapter run once, with no tracker, so no setting bears on them."""
    with trained_site(task) as site:
        scans, model = recording(task), site.model()
        alone = site.engine_for(model, tracker="none").track(scans)
    levels = np.column_stack([alone.beliefs, np.fmax.reduce(scans.levels, axis=1)])
    replay: Any = Replay(model.calibration, tuple(map(str, range(levels.shape[1]))))
    classified = replace(scans, channels=replay.channels, levels=levels)

    def accuracy(setting: Setting) -> float:
        options = {}
        with ExitStack() as patches:
            for name, value in setting.items():
                module, _, constant = name.rpartition(".")
                if module:
                    owner = import_module(f"gsmloc_trackers.{module}")
                    patches.enter_context(patch.object(owner, constant, value))
                else:
                    options[name] = value
            engine = Engine(replay, site.graph, HiddenMarkov(**options))
            return task.accuracy(engine.track(classified).zones)

    return [accuracy(setting) for setting in settings]


def best_setting(errors: Floats) -> int:
    """The column with the least geometric mean."""
    return int(errors.prod(axis=0).argmin())


def chosen_elsewhere(errors: Floats, sources: Sequence[str]) -> Ints:
    """For each task (row), the best setting (column) on the tasks of the other sources."""
    return np.array([best_setting(errors[np.array(sources) != source]) for source in sources])


def table(tasks: Sequence[Task], peers: Floats, shipped: Floats, pool: Floats) -> str:
    chosen = chosen_elsewhere(100 - pool, [task.source for task in tasks])
    columns = {
        "Shipped": shipped,
        "Chosen on all sources": pool[:, best_setting(100 - pool)],
        "Chosen on the other sources": pool[np.arange(len(tasks)), chosen],
        "Median candidate": np.median(pool, axis=1),
    }
    rows = [
        (task.title, {name: f"{column[row]:.1f}" for name, column in columns.items()})
        for row, task in enumerate(tasks)
    ]
    ratios = {name: geometric_mean((100 - each) / (100 - peers)) for name, each in columns.items()}
    rows.append(("Errors / best peer's", {name: f"{ratio:.2f}" for name, ratio in ratios.items()}))
    return markdown(rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = Arguments(__doc__, peers=True)
    parser.add_argument("--candidates", type=int, default=200, help="the settings to draw")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    tasks = parser.tasks(options)
    if len({task.source for task in tasks}) < 2:
        parser.error("leaving a source out takes tasks from two sources or more")
    rng = np.random.default_rng(options.seed)
    settings = [{}, *(draw(rng) for _ in range(options.candidates))]
    scores = np.array(run_all(accuracies, [(task, settings) for task in tasks], options.jobs))
    runs = [(task, name, options.cache) for task in tasks for name in PEERS]
    peers = [
        [s.accuracy for s in each.values()] for each in run_all(score_peer, runs, options.jobs)
    ]
    best = np.reshape(peers, (len(tasks), -1)).max(axis=1)
    publish({"Constants": table(tasks, best, scores[:, 0], scores[:, 1:])}, options.update)


if __name__ == "__main__":
    main()
