"""An evaluation task, and how answers to it are scored."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray

SURE = 0.9


@dataclass(frozen=True)
class Score:
    """Percentages of the labelled test scans, and the changes of answer between them."""

    accuracy: float
    switches: int
    unknown: float
    sure: float | None = None  # answers with a confidence of SURE or more
    right_when_sure: float | None = None


@dataclass(frozen=True)
class Task:
    """A folder with site.yaml, train.csv.gz and test.csv.gz."""

    folder: Path

    @classmethod
    def find(cls, folder: Path) -> list[Task]:
        return [cls(site.parent) for site in sorted(folder.glob("*/site.yaml"))]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def train(self) -> Path:
        return self.folder / "train.csv.gz"

    @property
    def test(self) -> Path:
        return self.folder / "test.csv.gz"

    @property
    def source(self) -> str:
        """Tasks from one data set share the first word of their names."""
        return self.name.partition("-")[0]

    @property
    def is_simulated(self) -> bool:
        return self.source == "sim"

    @property
    def title(self) -> str:
        return f"`{self.name}`" + " (simulated)" * self.is_simulated

    @property
    def is_walk(self) -> bool:
        """Walks come with a zone graph, and their switches are worth counting."""
        return bool(self.edges)

    @cached_property
    def edges(self) -> list[list[str]]:
        site = yaml.load((self.folder / "site.yaml").read_bytes(), yaml.BaseLoader)
        return list(site.get("edges", []))

    @cached_property
    def truth(self) -> NDArray[Any]:
        return self._column("zone")

    @cached_property
    def devices(self) -> NDArray[Any]:
        return self._column("device")

    def accuracy(self, answers: NDArray[Any], counted: NDArray[Any] | bool = True) -> float:
        """Over the labelled test scans that are `counted`."""
        return _percent((answers == self.truth)[(self.truth != "") & counted])

    def score(self, answers: NDArray[Any], confidence: NDArray[Any] | None = None) -> Score:
        """Score one answer per test scan; "" is "unknown" and counts as wrong."""
        labelled = self.truth != ""
        answers = answers[labelled]
        right = answers == self.truth[labelled]
        switches = int((answers[1:] != answers[:-1]).sum())
        basics = _percent(right), switches, _percent(answers == "")
        if confidence is None:
            return Score(*basics)
        sure = confidence[labelled] >= SURE
        return Score(*basics, _percent(sure), _percent(right[sure]) if sure.any() else None)

    def _column(self, name: str) -> NDArray[Any]:
        table = pd.read_csv(
            self.test, usecols=lambda column: column in (name, "zone"), dtype=str, na_filter=False
        )
        return np.asarray(table.reindex(columns=[name], fill_value="")[name], str)


def later_halves(zones: NDArray[Any]) -> NDArray[Any]:
    """Whether each scan is in the later half of its zone's scans."""
    late = np.zeros(len(zones), bool)
    for zone in np.unique(zones):
        rows = np.flatnonzero(zones == zone)
        late[rows[len(rows) // 2 :]] = True
    return late


def _percent(flags: NDArray[Any]) -> float:
    return float(100 * flags.mean())
