"""The picture that `gsmloc ageing` draws."""

from pathlib import Path

import numpy as np

from gsmloc_core import InputError
from gsmloc_core.launcher import counted
from gsmloc_core.toolkit import replacing
from gsmloc_papers.windows import Curve

MARK = "Accuracy against time, by gsmloc ageing"
"""The title in the file's metadata, which all three formats store as plain text."""


def draw(curves: list[Curve], title: str, path: Path) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for curve in curves:
        days = np.array(list(curve.by_day), dtype="datetime64[D]")
        accuracy = [100 * day.accuracy for day in curve.by_day.values()]
        axes.plot(days, accuracy, marker="o", clip_on=False, label=counted(curve.days, "day"))
    axes.set_title(title, parse_math=False)
    axes.set(ylabel="Single scans right (%)", ylim=(0, 100))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
    axes.grid(alpha=0.3)
    axes.legend(title="Trained on")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150, metadata={"Title": MARK})


def check_replaceable(path: Path) -> None:
    """Refuse a file that holds anything but an earlier plot."""
    if path.is_file() and (content := path.read_bytes()) and MARK.encode() not in content:
        raise InputError(f"{path} exists, and is not a plot of `gsmloc ageing`; name a new file")
