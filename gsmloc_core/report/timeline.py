"""Truth, raw answers and tracked answers, scan by scan (figure 12 of the 2015 paper)."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from gsmloc_core.basics.arrays import Ints
from gsmloc_core.basics.names import natural_key
from gsmloc_core.data.scans import rows_by_name
from gsmloc_core.evaluation import Trace
from gsmloc_core.report.markup import UNKNOWN, label, label_width, note, picture, tag
from gsmloc_core.tables.times import format_time

WIDTH = 940
MARKS = {"truth": (0, 0.9), "raw": (-0.2, 0.25), "tracked": (0.17, 0.3)}
"""Each line's offset and thickness, as shares of a zone's band."""
THINNEST_BAND = 7
MAX_DEVICES = 8
PANEL_SCANS = 2_000
MAX_PANELS = 8
"""For all devices together. A longer recording gets more scans in each."""


def timelines(trace: Trace) -> Iterator[Element]:
    devices = rows_by_name(trace.devices)
    tested = [name for name, rows in devices.items() if (trace.truth[rows] != "").any()]
    shown = sorted(tested, key=lambda name: -len(devices[name]))[:MAX_DEVICES]
    yield note(
        tag("b", "Truth", class_="truth"),
        ", ",
        tag("b", "single scans", class_="raw"),
        " and ",
        tag("b", "tracked answers", class_="tracked"),
        ", in the order of the scans.",
        f" These are the {len(shown)} busiest of {len(tested):,} devices."
        * (len(tested) > len(shown)),
    )
    for name in shown:
        rows = devices[name]
        count = min(-(-len(rows) // PANEL_SCANS), MAX_PANELS // len(shown))
        if name:
            yield tag("h3", f"Device {name}")
        yield from (_panel(trace[part]) for part in np.array_split(rows, count))


def _panel(trace: Trace) -> Element:
    names = {*trace.truth[trace.truth != ""], *trace.raw, *trace.tracked}
    lanes = {name: lane for lane, name in enumerate(sorted(names, key=natural_key))}
    edge = label_width(name or UNKNOWN for name in lanes)
    height = min(20, max(600 / len(lanes), 1.0))
    width = min(WIDTH - edge, 12 * len(trace))
    columns = min(width, len(trace))
    places = np.arange(len(trace)) * columns // len(trace)
    marks = []
    band = max(height, THINNEST_BAND) / height
    for kind, (offset, thickness) in MARKS.items():
        zones = getattr(trace, kind)
        known = zones != "" if kind == "truth" else slice(None)
        lane = np.array([lanes[zone] for zone in zones[known]], dtype=np.intp)
        outline = _runs(lane, places[known], columns, 0.5 + offset * band)
        marks.append(tag("path", d=outline, class_=kind, stroke_width=thickness * band))
    scale = f"translate({edge} 0) scale({width / columns:.4f} {height:.4f})"
    every = int(np.ceil(14 / height))
    labels = [label(n or UNKNOWN, edge - 6, height * (i + 0.5)) for n, i in lanes.items()][::every]
    bottom = height * len(lanes)
    ticks = max(1, width // 200)
    for row in np.arange(ticks) * len(trace) // ticks:
        x, time = edge + places[row] * width / columns, float(trace.times[row])
        when = "" if np.isnan(time) else format_time(time)[:19].replace("T", " ")
        labels.append(tag("path", d=f"M{x:.1f} 0V{bottom + 18:.0f}", class_="frame"))
        labels.append(label(when, float(x) + 4, bottom + 11, "start", 19))
    frame = tag("rect", x=edge, y=0, width=width, height=bottom, class_="frame")
    marked = tag("g", marks, transform=scale, class_="trace")
    return picture(WIDTH, bottom + 30, "Zones over time", frame, labels, marked)


def _runs(lanes: Ints, places: Ints, columns: int, offset: float) -> str:
    """A path with one line for each run of columns in which a lane is used."""
    cells = np.unique(lanes * (columns + 1) + places)
    starts = np.flatnonzero(np.diff(cells, prepend=-2) != 1)
    lane, place = np.divmod(cells[starts], columns + 1)
    runs = zip(place, lane + offset, np.diff(starts, append=len(cells)), strict=True)
    return "".join(f"M{x} {y:.2f}h{length}" for x, y, length in runs)
