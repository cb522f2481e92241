"""A task through the Python API, for benchmarks that use one model many times."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gsmloc_core import ScanTable, Site, read_table, train
from tasks import Task


@contextmanager
def trained_site(task: Task) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copyfile(task.folder / "site.yaml", Path(scratch, "site.yaml"))
        site = Site.open(scratch)
        site.surveys.add([(task.train, read_table(task.train), None)])
        train(site)
        yield site


def recording(task: Task) -> ScanTable:
    """The test scans, without their zones."""
    return read_table(task.test).with_zones("")
