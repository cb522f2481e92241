"""A site's outlines in characters, one floor above another."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from gsmloc_core import ZoneGraph
from gsmloc_core.toolkit import Floats, Ints
from gsmloc_sim.geometry import inside, sides_of

WALKER, RAW, TRACKED = "●", "◆", "░"
WALKER_STYLE, RAW_STYLE, TRACKED_STYLE = "bold green", "bold yellow", "cyan"

CELL_ASPECT = 2.0
"""A character is about twice as tall as it is wide."""
MAX_SQUASH = 2.0
MIN_ROWS = 6

_UP, _RIGHT, _DOWN, _LEFT = 1, 2, 4, 8
_WALLS = " │─└││┌├─┘─┴┐┤┬┼"
"""Indexed by the directions in which a wall leaves the character."""


class FloorPlan:
    """Fits `width` by `height` characters. If not all floors fit, it shows the walker's."""

    def __init__(self, graph: ZoneGraph, width: int, height: int) -> None:
        self._graph = graph
        floors = sorted({zone.floor for zone in graph}, reverse=True)
        self._stacked = height // len(floors) >= MIN_ROWS
        self._captions = {floor: f"floor {floor}" if len(floors) > 1 else "" for floor in floors}
        self._margin = max(len(caption) for caption in self._captions.values()) + 1
        corners = np.concatenate([zone.outline for zone in graph])
        self._top_left = np.array([corners[:, 0].min(), corners[:, 1].max()])
        size = np.ptp(corners, axis=0)
        room = width - self._margin - 1, (height // len(floors) if self._stacked else height) - 1
        across, down = np.maximum(room, 2) / size
        down = min(down, across / CELL_ASPECT)
        self._scale = np.array([min(across, down * CELL_ASPECT * MAX_SQUASH), -down])
        columns, rows = np.rint(size * np.abs(self._scale)).astype(int) + 1
        self._walls = {floor: np.zeros((rows, columns), dtype=np.intp) for floor in floors}
        self._owners = {floor: np.full((rows, columns), -1) for floor in floors}
        self._labels = [self._add(zone) for zone in range(len(graph))]

    def draw(self, truth: int, point: Floats, raw: int, tracked: int) -> Iterator[Text]:
        """The lines of the plan. Zones are indices into the graph; -1 is none."""
        for floor in self._walls if self._stacked else [self._graph.zones[truth].floor]:
            walls, owners = self._walls[floor], self._owners[floor]
            glyphs = np.array(list(_WALLS), dtype=object)[walls]
            styles = np.full(walls.shape, "dim", dtype=object)
            if tracked >= 0:
                filled = (owners == tracked) & (walls == 0)
                glyphs[filled], styles[filled] = TRACKED, TRACKED_STYLE
            for zone, (row, column, label) in enumerate(self._labels):
                if self._graph.zones[zone].floor == floor:
                    text = RAW + label if zone == raw else label
                    span = slice(column - (zone == raw), column + cell_len(label))
                    # A wide character takes two places, the second of them empty.
                    glyphs[row, span] = [s for c in text for s in (c, "")[: cell_len(c)]]
                    styles[row, span] = RAW_STYLE if zone == raw else ""
            if self._graph.zones[truth].floor == floor:
                place = self._walker(truth, point)
                glyphs[place], styles[place] = WALKER, WALKER_STYLE
            for row, cells in enumerate(zip(glyphs, styles, strict=True)):
                caption = self._captions[floor] if row == len(walls) // 2 else ""
                line = Text(caption.ljust(self._margin), no_wrap=True, overflow="crop")
                for style, run in groupby(zip(*cells, strict=True), key=lambda cell: cell[1]):
                    line.append("".join(glyph for glyph, _ in run), style)
                yield line

    def _places(self, points: Floats) -> Ints:
        """Columns and rows of points in metres."""
        places: Ints = np.rint((points - self._top_left) * self._scale).astype(np.intp)
        return places

    def _walker(self, zone: int, point: Floats) -> tuple[int, int]:
        """The nearest free character in the zone, so that the walker hides no wall or label."""
        floor, place = self._graph.zones[zone].floor, self._places(point)[::-1]
        free = np.argwhere((self._owners[floor] == zone) & (self._walls[floor] == 0))
        row, column = free[np.abs(free - place).sum(axis=1).argmin()] if len(free) else place
        return row, column

    def _add(self, index: int) -> tuple[int, int, str]:
        """Draw a zone's walls and claim its inside. Returns its label's row, column and text."""
        zone = self._graph.zones[index]
        walls, owners = self._walls[zone.floor], self._owners[zone.floor]
        sides = self._places(sides_of(zone))
        for start, end in sides.tolist():
            _draw_wall(walls, *start, *end)
        places = np.indices(walls.shape)[::-1].reshape(2, -1).T
        within = inside(sides * 1.0, places * 1.0).reshape(walls.shape) & (walls == 0)
        owners[within] = index
        if not within.any():
            return 0, 1, ""
        row = int(within.sum(axis=1).argmax())
        columns = np.flatnonzero(within[row])
        run = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)[0]
        fitting = (text for text in (zone.title, zone.name) if 0 < cell_len(text) < len(run))
        label = next(fitting, set_cell_size(zone.name, len(run) - 1))
        column = int(run[0]) + (len(run) - cell_len(label) + 1) // 2
        owners[row, column : column + cell_len(label)] = -1
        return row, column, label


def _draw_wall(walls: Ints, x: int, y: int, to_x: int, to_y: int) -> None:
    """A slanting wall becomes a staircase."""
    across, down = abs(to_x - x), abs(to_y - y)
    while (x, y) != (to_x, to_y):
        if x != to_x and abs(to_x - x) * down >= abs(to_y - y) * across:
            left, x = (x, x + 1) if to_x > x else (x - 1, x - 1)
            walls[y, left] |= _RIGHT
            walls[y, left + 1] |= _LEFT
        else:
            top, y = (y, y + 1) if to_y > y else (y - 1, y - 1)
            walls[top, x] |= _DOWN
            walls[top + 1, x] |= _UP
