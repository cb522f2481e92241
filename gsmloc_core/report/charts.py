"""The confusion matrix, accuracy by day and mean spectra."""

from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.basics.names import natural_key
from gsmloc_core.evaluation import Accuracy
from gsmloc_core.model.model import Spectra
from gsmloc_core.report.markup import (
    UNKNOWN,
    label,
    label_width,
    note,
    percent,
    picture,
    scrolling,
    table,
    tag,
)

WIDTH = 960
NUMBERED_ZONES = 20
"""Up to here the matrix has room for counts."""
LISTED_MISTAKES = 15
SPECTRUM_COLUMNS = 600
SPECTRUM_POINTS = 150_000
"""For all zones together."""


def confusion_matrix(confusion: dict[str, dict[str, int]]) -> Iterator[Element]:
    others = {answer for row in confusion.values() for answer in row} - confusion.keys()
    answers = [*confusion, *sorted(others, key=lambda name: (not name, natural_key(name)))]
    columns = {answer: column for column, answer in enumerate(answers)}
    numbered = len(answers) <= NUMBERED_ZONES
    edge = label_width(answer or UNKNOWN for answer in answers)
    size = 42.0 if numbered else min(20, max((WIDTH - edge - 24) / len(answers), 1))
    parts = []
    for row, (zone, counts) in enumerate(confusion.items()):
        total = sum(counts.values())
        for answer, count in counts.items():
            x, y, share = edge + size * columns[answer], edge + size * row, count / total
            hint = f"{zone} tracked as {answer or UNKNOWN}: {count:,} ({percent(share)})"
            square = tag("rect", x=x, y=y, width=size, height=size, opacity=0.12 + 0.6 * share**0.5)
            if not numbered:
                square.set("opacity", f"{0.25 + 0.75 * share**0.5:.2f}")
            number = label(str(count), x + size / 2, y + size / 2, "middle") if numbered else None
            kind = "right" if answer == zone else "wrong"
            parts.append(tag("g", tag("title", hint), square, number, class_=kind))
    for place in range(0, len(answers), int(np.ceil(14 / size))):
        name, middle = answers[place] or UNKNOWN, edge + size * (place + 0.5)
        parts.append(tag("g", label(name, 6 - edge, middle, "start"), transform="rotate(-90)"))
        if place < len(confusion):
            parts.append(label(name, edge - 6, middle))
    width, height = size * len(answers), size * len(confusion)
    frame = tag("rect", x=edge, y=edge, width=width, height=height, class_="frame")
    yield note("A row is a true zone and a column the tracked answer. Hover for the figures.")
    yield picture(edge + width + 8, edge + height + 8, "Confusion matrix", frame, parts)
    if not numbered:
        mistakes = [(n, z, a) for z, row in confusion.items() for a, n in row.items() if a != z]
        commonest = sorted(mistakes, key=lambda mistake: -mistake[0])[:LISTED_MISTAKES]
        yield tag("h3", "The commonest mistakes")
        yield table(
            ["True zone", "Tracked as", "Scans"],
            ([zone, answer or UNKNOWN, f"{count:,}"] for count, zone, answer in commonest),
        )


def accuracy_table(heading: str, parts: dict[str, Accuracy]) -> Element:
    rows = ([k, f"{v.scans:,}", percent(v.raw), percent(v.tracked)] for k, v in parts.items())
    return table([heading, "Scans", "Single scans", "Tracked"], rows)


def accuracy_by_day(days: dict[str, Accuracy]) -> Iterator[Element]:
    if not days:
        yield note("The scans have no times.")
        return
    if len(days) > 1:
        yield note(
            tag("b", "Single scans", class_="raw"),
            " and ",
            tag("b", "tracked", class_="tracked"),
            ".",
        )
        yield _day_chart(days)
    yield accuracy_table("Day (UTC)", days)


def _day_chart(days: dict[str, Accuracy]) -> Element:
    dates = np.array(list(days), dtype="datetime64[D]").astype(float)
    xs = (80 + (dates - dates[0]) / np.ptp(dates) * (WIDTH - 130)).tolist()
    parts = []
    for tick in range(0, 101, 25):
        y = 210 - 2 * tick
        parts += [tag("path", d=f"M44 {y}H{WIDTH}", class_="frame"), label(f"{tick}%", 38, y)]
    free_from = 0.0
    for x, day in zip(xs, days, strict=True):
        if x >= free_from:
            parts.append(label(day, x, 226, "middle"))
            free_from = x + 90
    for kind in ("raw", "tracked"):
        shares = [getattr(each, kind) for each in days.values()]
        points = [(x, 210 - 200 * share) for x, share in zip(xs, shares, strict=True)]
        line = tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))
        dots = (
            tag("circle", tag("title", f"{day}: {percent(share)}"), cx=x, cy=y, r=3.5)
            for (x, y), day, share in zip(points, days, shares, strict=True)
        )
        parts.append(tag("g", line, dots, class_=kind))
    return picture(WIDTH, 238, "Accuracy by day", parts)


def mean_spectra(zones: tuple[str, ...], spectra: Spectra) -> Iterator[Element]:
    """Two strips a zone: its levels, and how they differ from the other zones'."""
    channels = spectra.channels
    count = min(len(channels), SPECTRUM_COLUMNS, SPECTRUM_POINTS // len(zones))
    starts = np.arange(count) * len(channels) // count
    raised = np.maximum.reduceat(spectra.mean - spectra.floor, starts, axis=1)
    differences = raised - raised.mean(axis=0)
    top, reach = float(raised.max()) or 1.0, float(np.abs(differences).max()) or 1.0
    edge, height = label_width(zones), 96 if len(zones) <= 12 else 48
    width = min(WIDTH - edge - 24, 110 * count)
    scale = f"scale({width / count:.4f} {-height / 210:.4f})"
    parts = []
    for row, zone in enumerate(zones):
        levels = tag("path", d=_bars(raised[row] * 100 / top), class_="levels")
        difference = differences[row] * 50 / reach
        signed = (
            tag("path", d=_bars(side), class_=kind, transform="translate(0 -52)")
            for kind, side in (("stronger", difference.clip(0)), ("weaker", difference.clip(max=0)))
        )
        baseline = 20 + height * (row + 0.5)
        parts.append(tag("g", levels, signed, transform=f"translate({edge} {baseline}) {scale}"))
        parts.append(label(zone, edge - 6, baseline))
    for column in range(0, int(count * (1 - 100 / width)) + 1, int(np.ceil(count * 105 / width))):
        x = edge + column * width / count
        parts += [
            tag("path", d=f"M{x:.1f} 2v16", class_="frame"),
            label(channels[starts[column]], x + 3, 10, "start", 14),
        ]
    yield note(
        f"Grey is the survey's mean level on each channel, from {spectra.floor:.0f} (not heard) "
        f"to {spectra.floor + top:.0f}. Below it is where the zone is ",
        tag("b", "stronger", class_="stronger"),
        " or ",
        tag("b", "weaker", class_="weaker"),
        f" than the mean of all zones, by up to {reach:.0f} dB.",
    )
    strips = picture(WIDTH - 20, 24 + height * len(zones), "Mean spectra by zone", parts)
    yield strips if len(zones) <= 12 else scrolling(strips)


def _bars(heights: Floats) -> str:
    runs = groupby(np.round(heights).astype(int).tolist())
    return "M0 0" + "".join(f"V{height}h{len(list(run))}" for height, run in runs) + "V0z"
