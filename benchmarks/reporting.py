"""What the accuracy benchmarks share: their arguments, their processes and their tables."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

from tasks import Task

T = TypeVar("T")
Row = tuple[str, dict[str, str]]


class Arguments(argparse.ArgumentParser):
    def __init__(self, description: str | None, *, peers: bool = False) -> None:
        super().__init__(description=description)
        add = self.add_argument
        add("folder", type=Path, help="a folder of task folders")
        add("--task", nargs="+", metavar="NAME", help="run only these tasks")
        add("--jobs", type=int, default=-1, help="runs at a time (default: one for each core)")
        add("--update", type=Path, metavar="PAGE", help="write the tables into this Markdown page")
        if peers:
            add("--cache", type=Path, metavar="FOLDER", help="keep and reuse the peers' answers")

    def tasks(self, options: argparse.Namespace, *, simulated: bool = False) -> list[Task]:
        """Those named, or else all real ones and perhaps the simulated ones."""
        found = {task.name: task for task in Task.find(options.folder)}
        if not found:
            self.error(f"no folder in {options.folder} has a site.yaml")
        if missing := set(options.task or ()) - set(found):
            self.error(f"no task {', '.join(sorted(missing))}; there are {', '.join(found)}")
        if options.task:
            return [found[name] for name in options.task]
        return [task for task in found.values() if simulated or not task.is_simulated]


def run_all(function: Callable[..., T], runs: Iterable[Sequence[Any]], jobs: int) -> list[T]:
    with parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1):
        return list(Parallel(batch_size=1)(delayed(function)(*run) for run in runs))


def markdown(rows: Sequence[Row], heading: str = "Task") -> str:
    """A table of (title, cells by column); "" if there are no cells."""
    columns = list(dict.fromkeys(column for _, cells in rows for column in cells))
    if not columns:
        return ""
    lines = [[heading, *columns], ["---"] * (len(columns) + 1)]
    lines += [[title, *(cells.get(column, "") for column in columns)] for title, cells in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(tables: dict[str, str], page: Path | None) -> None:
    """Print the tables, and put each between the page's `<!-- NAME -->` and `<!-- end -->`."""

    def fill(found: re.Match[str]) -> str:
        name = found[1]
        return f"<!-- {name} -->\n{tables[name]}\n<!-- end -->" if name in tables else found[0]

    print("\n\n".join(f"## {name}\n\n{table}" for name, table in tables.items()))
    if page:
        text = re.sub(
            r"<!-- ([\w -]+) -->\n.*?<!-- end -->", fill, page.read_text("utf-8"), flags=re.S
        )
        page.write_text(text, "utf-8")
