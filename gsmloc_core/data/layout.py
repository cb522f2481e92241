"""Where to draw zones that have no outline: a cell each on a grid, with neighbours close by."""

import math
from typing import Any

import numpy as np

from gsmloc_core.basics.arrays import Ints
from gsmloc_core.data.zones import ZoneGraph

MAX_ARRANGED = 300
"""More linked zones than this keep their order, since arranging takes cubic time."""


def grid_layout(graph: ZoneGraph, max_columns: int) -> dict[str, tuple[int, int]]:
    """Each zone's column and row. Zones without edges follow the others, in their order."""
    columns = max(1, min(max_columns, math.ceil(math.sqrt(1.4 * len(graph)))))
    ends = {name for a, b in graph.edges if a != b for name in (a, b)}
    linked = [name for name in graph.names if name in ends]
    cells: dict[str, tuple[int, int]] = {}
    if 0 < len(linked) <= MAX_ARRANGED:
        edges = [(a, b) for a, b in graph.edges if a != b]
        places = _arranged(ZoneGraph(linked, edges), columns).tolist()
        cells = {name: (column, row) for name, (column, row) in zip(linked, places, strict=True)}
    first_row = 1 + max((row for _, row in cells.values()), default=-1)
    rest = [name for name in graph.names if name not in cells]
    return cells | {name: (n % columns, first_row + n // columns) for n, name in enumerate(rest)}


def _arranged(graph: ZoneGraph, columns: int) -> Ints:
    """The cells that make the edges short: a quadratic assignment, the best of several starts."""
    from scipy.optimize import quadratic_assignment
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    size = columns * (math.ceil(len(graph) / columns) + 1)
    cells = np.column_stack(np.divmod(np.arange(size), columns)[::-1])
    lengths = np.linalg.norm(cells[:, None] - cells, axis=2)
    costs = lengths + 2 * (lengths > 1.5)  # an edge past the next cell runs under another zone
    links = np.pad(graph.adjacency().astype(float), (0, size - len(graph)))
    # From a random start a long corridor ends up in pieces, so one start has it in order.
    order = reverse_cuthill_mckee(csr_array(links), symmetric_mode=True)
    starts: list[Any] = [np.eye(size)[np.argsort(order)], *["randomized"] * min(40, 600 // size)]
    rng = np.random.default_rng(0)
    tries = (quadratic_assignment(links, costs, options={"P0": p, "rng": rng}) for p in starts)
    # Squared, since one edge across the whole plan misleads more than several short detours.
    best = min(
        (found.col_ind for found in tries), key=lambda at: np.sum(links * costs[at][:, at] ** 2)
    )
    places = cells[best[: len(graph)]]
    return np.asarray(places - places.min(axis=0))
