"""Track the real tasks after ordinary upsets, which are simulated on their test scans.

See docs/benchmarks.md for the method.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

import numpy as np

from gsmloc_core import Estimates, Floats, ScanTable
from reporting import Arguments, markdown, publish, run_all
from tasks import Task
from trained import recording, trained_site

POCKET = -11.0
ONE_OFFS = 20
DAY = 86_400


def shifted(scans: ScanTable, decibels: Floats | float) -> ScanTable:
    """What falls below the recording's weakest level is not heard."""
    levels = (scans.levels + decibels).astype(np.float32)
    levels[levels < np.nanmin(scans.levels)] = np.nan
    return replace(scans, levels=levels)


def in_and_out(scans: ScanTable) -> ScanTable:
    minutes = (scans.times - scans.times[0]) // 60
    return shifted(scans, POCKET * (minutes[:, None] % 2))


def busiest_shifted(scans: ScanTable, decibels: float) -> ScanTable:
    """The busiest channel is the one heard most often and, among those, the loudest."""
    order = np.lexsort((np.nansum(scans.levels, axis=0), np.isfinite(scans.levels).sum(axis=0)))
    return shifted(scans, np.where(np.arange(len(order)) == order[-1], decibels, 0))


def with_one_offs(scans: ScanTable, block: int = 32) -> Iterator[ScanTable]:
    """In blocks, since all those channels would not fit one table. Levels are the recording's."""
    rng, heard = np.random.default_rng(0), scans.levels[np.isfinite(scans.levels)]
    for start in range(0, len(scans), block):
        part = scans[start : start + block]
        own = np.repeat(np.eye(len(part), dtype=bool), ONE_OFFS, axis=1)
        levels = np.full(own.shape, np.nan, np.float32)
        levels[own] = rng.choice(heard, own.sum())
        names = (f"one-off-{start * ONE_OFFS + column}" for column in range(own.shape[1]))
        yield replace(
            part, channels=(*part.channels, *names), levels=np.hstack([part.levels, levels])
        )


class Upset(NamedTuple):
    change: Callable[[ScanTable], ScanTable] = lambda scans: scans
    blocks: Callable[[ScanTable], Iterator[ScanTable]] = lambda scans: iter([scans])


UPSETS = {
    "None": Upset(),
    "11 dB lower": Upset(lambda scans: shifted(scans, POCKET)),
    "8 dB higher": Upset(lambda scans: shifted(scans, 8)),
    "In and out": Upset(in_and_out),
    "Busiest dead": Upset(lambda scans: busiest_shifted(scans, np.nan)),
    "Busiest 8 dB lower": Upset(lambda scans: busiest_shifted(scans, -8)),
    "One-off channels": Upset(blocks=with_one_offs),
    "Dates only": Upset(lambda scans: replace(scans, times=scans.times // DAY * DAY)),
}


class Outcome(NamedTuple):
    """Accuracies over the scans that still hear something."""

    default: float
    no_tracker: float
    no_adapter: float
    undisturbed: float

    @property
    def lead(self) -> float:
        """Of the default, over the better of leaving the tracker or the adapter out."""
        return self.default - max(self.no_tracker, self.no_adapter)


def run(task: Task) -> dict[str, Outcome]:
    logging.getLogger("gsmloc").setLevel(logging.ERROR)  # the adapter reports each upset
    with trained_site(task) as site:
        model, scans, outcomes = site.model(), recording(task), {}
        undisturbed = site.engine_for(model).track(scans).zones
        for name, upset in UPSETS.items():
            changed, answers = upset.change(scans), []
            for tracker, adapter in ((None, None), ("none", None), (None, "none")):
                engine = site.engine_for(model, tracker, adapter)
                answers.append(Estimates.concat(map(engine.track, upset.blocks(changed))).zones)
            hears = np.isfinite(changed.levels).any(axis=1)
            outcomes[name] = Outcome(*(task.accuracy(a, hears) for a in (*answers, undisturbed)))
    return outcomes


def tables(results: dict[Task, dict[str, Outcome]]) -> dict[str, str]:
    summary = []
    for name in UPSETS:
        outcomes = {task.name: each[name] for task, each in results.items()}
        means = Outcome(*map(mean, zip(*outcomes.values(), strict=True)))
        behind = [f"`{task}` {each.lead:.1f}" for task, each in outcomes.items() if each.lead < -1]
        cells = {
            "Default": f"{means.default:.1f}",
            "Cost": f"{means.undisturbed - means.default:.1f}",
            "No tracker": f"{means.no_tracker:.1f}",
            "No adapter": f"{means.no_adapter:.1f}",
            "Default over 1 point behind either": ", ".join(behind),
        }
        summary.append((name, cells))
    by_task = [
        (task.title, {name: "{:.1f} / {:.1f} / {:.1f}".format(*each) for name, each in row.items()})
        for task, row in results.items()
    ]
    return {"Upsets": markdown(summary, "Upset"), "Upsets by task": markdown(by_task)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = Arguments(__doc__)
    options = parser.parse_args(arguments)
    tasks = parser.tasks(options)
    outcomes = run_all(run, zip(tasks), options.jobs)
    publish(tables(dict(zip(tasks, outcomes, strict=True))), options.update)


if __name__ == "__main__":
    main()
