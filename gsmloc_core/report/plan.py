"""The site coloured by accuracy: outlines if it has them, else its graph, else tiles."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.data.layout import grid_layout
from gsmloc_core.data.zones import Zone, ZoneGraph
from gsmloc_core.evaluation import Accuracy
from gsmloc_core.report.markup import accuracy_colour, label, note, percent, picture, tag

WIDTH, HEIGHT = 960, 420
NODE_WIDTH, NODE_HEIGHT = 96, 38
CELL_WIDTH, CELL_HEIGHT = 136, 72
MAX_NODES = 150
"""A larger graph is a tangle, and is shown as tiles."""

Scores = dict[str, Accuracy]


def site_plan(graph: ZoneGraph, scores: Scores) -> Iterator[Element]:
    drawn = [zone for zone in graph if zone.outline]
    linked = list(dict.fromkeys(name for edge in graph.edges for name in edge))
    if drawn:
        yield from _floors(drawn, scores)
    elif 1 < len(linked) <= MAX_NODES:
        drawn = [graph[name] for name in linked]
        yield _graph(ZoneGraph(drawn, graph.edges), scores)
    shown = {zone.name for zone in drawn}
    if rest := [zone for zone in graph if zone.name not in shown]:
        yield tag("div", (_tile(zone, scores) for zone in rest), class_="tiles")
    key = ((share, f"{share:.0%}") for share in (0.0, 0.5, 0.8, 0.9, 1.0))
    yield note(
        "Tracked accuracy: ",
        *(
            tag("span", text, class_="key", style=_paint(share, "background"))
            for share, text in (*key, (None, "not tested"))
        ),
    )


def _floors(zones: list[Zone], scores: Scores) -> Iterator[Element]:
    """Every floor to one scale, the highest first and with y upwards."""
    corners = np.concatenate([zone.outline for zone in zones])
    floors = sorted({zone.floor for zone in zones}, reverse=True)
    span = np.maximum(np.ptp(corners, axis=0), 1e-9)
    scale = min((WIDTH - 4) / span[0], (HEIGHT if len(floors) == 1 else HEIGHT / 2) / span[1])
    origin = corners[:, 0].min(), corners[:, 1].max()
    for floor in floors:
        shapes = [
            _shape(zone, 2 + (np.array(zone.outline) - origin) * (scale, -scale), scores)
            for zone in zones
            if zone.floor == floor
        ]
        if len(floors) > 1:
            yield tag("h3", f"Floor {floor}")
        width, height = span * scale + 4
        yield picture(width, height, f"Accuracy on floor {floor}", shapes)


def _graph(graph: ZoneGraph, scores: Scores) -> Element:
    cells = grid_layout(graph, WIDTH // CELL_WIDTH)
    node = np.array([NODE_WIDTH, NODE_HEIGHT])
    places = np.array([cells[name] for name in graph.names]) * (CELL_WIDTH, CELL_HEIGHT)
    places = places + node / 2 + 2
    ends = (places[[graph.index(a), graph.index(b)]].ravel() for a, b in graph.edges)
    lines = tag("path", d="".join("M{:.0f} {:.0f}L{:.0f} {:.0f}".format(*end) for end in ends))
    box = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * node / 2
    nodes = (_shape(zone, place + box, scores) for zone, place in zip(graph, places, strict=True))
    width, height = places.max(axis=0) + node / 2 + 2
    return picture(width, height, "Accuracy by zone", tag("g", lines, class_="edges"), nodes)


def _shape(zone: Zone, corners: Floats, scores: Scores) -> Element:
    share, hint = _scored(zone, scores)
    x, y = ((corners.min(axis=0) + corners.max(axis=0)) / 2).tolist()
    width, height = np.ptp(corners, axis=0)
    lines = [zone.title or zone.name, *([] if share is None else [percent(share)])]
    lines = lines[: int(height // 14) if width >= 36 else 0]
    return tag(
        "g",
        tag("title", hint),
        tag("polygon", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in corners)),
        (
            label(line, x, y + 14 * row - 7 * (len(lines) - 1), "middle", max(6, int(width // 7)))
            for row, line in enumerate(lines)
        ),
        class_="zone",
        style=_paint(share, "fill"),
    )


def _tile(zone: Zone, scores: Scores) -> Element:
    share, hint = _scored(zone, scores)
    figure = tag("b", "-" if share is None else f"{share:.0%}")
    name = tag("span", zone.title or zone.name)
    return tag("div", name, figure, title=hint, class_="zone", style=_paint(share, "background"))


def _scored(zone: Zone, scores: Scores) -> tuple[float | None, str]:
    if not (score := scores.get(zone.name)):
        return None, f"{zone.name}: not tested"
    return score.tracked, f"{zone.name}: {percent(score.tracked)} of {score.scans:,} scans"


def _paint(share: float | None, surface: str) -> str:
    ink = "#fff" if share is not None and share < 0.22 else "#111"
    return f"{surface}:{accuracy_colour(share)};color:{ink}"
